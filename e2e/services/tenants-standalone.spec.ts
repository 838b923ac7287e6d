import { Notifier } from '@tenure/async';
import { Namespaces, Quotas, Tenants } from '@tenure/events';
import { resource } from '@tenure/kube';
import {
  commandsIn,
  eventually,
  followRemedy,
  paste,
  readRemedy,
  namespace,
  ownerReference,
  TENANT_LABEL,
  tenantCrdVariants,
  tenantStatus,
  uniqueName,
  useSandbox,
} from '../support';
import { Faults, forge, frozen, nameOf, tenantsIn, withTenantCrd } from '../support/tenants';

const sandbox = useSandbox();
const { join, lists, statusOf, tenantOf, vanish } = tenantsIn(sandbox);

const QUOTAS = resource('v1', 'ResourceQuota', 'resourcequotas', 'namespaced');
const PODS = resource('v1', 'Pod', 'pods', 'namespaced');
const RIGHTS = [
  { resources: ['namespaces', 'tenants'], verbs: ['get'] },
  { resources: ['tenants', 'tenants/status'], verbs: ['patch'] },
  { resources: ['resourcequotas'], verbs: ['get', 'list', 'create', 'patch', 'delete'] },
  { resources: ['events'], verbs: ['create'] },
  { resources: ['validatingwebhookconfigurations', 'mutatingwebhookconfigurations'], verbs: ['list'] },
  { resources: ['leases'], verbs: ['list'], resourceNames: ['42c733ea.clastix.capsule.io'] },
];

const faults = new Faults();
let tenure, account;
beforeAll(async () => {
  account = await sandbox.serviceAccount(RIGHTS);
  tenure = await sandbox.startTenure({
    services: ['watcher'],
    config: { tenants: { role: 'standalone', capsuleGrace: '0s' } },
  });
  const proxy = await sandbox.startProxy(faults.intercept);
  await tenure.add(['tenant-status'], { kubeconfig: await proxy.kubeconfigFor({ token: account.token }) });
});

const limited = (scope, ...items) => ({ spec: { resourceQuotas: { scope, items } } });
const pods = (count) => ({ hard: { pods: String(count) } });
const quota = (owner, home, index = 0) => ({
  apiVersion: 'v1',
  kind: 'ResourceQuota',
  metadata: { namespace: nameOf(home), name: `capsule-${nameOf(owner)}-${index}` },
});
const pod = (home) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { namespace: nameOf(home), name: uniqueName('pod') },
  spec: { containers: [{ name: 'main', image: 'sandbox.invalid/none' }] },
});
/** Admitting a Pod writes its quota's status. The API server answers 409 if others keep writing that quota first. */
async function createPod(home) {
  const isConflict = (error) => error.errorClass === 'Conflict';
  const attempt = () => sandbox.client.create(PODS, pod(home)).catch((error) => !isConflict(error) && error);
  const outcome = await eventually(attempt);
  if (outcome.errorClass) throw outcome;
  return outcome;
}
const quotasOf = (owner) =>
  sandbox.client.list(QUOTAS, { labelSelector: `projectcapsule.dev/tenant=${nameOf(owner)}` });
const hasSpec = (reference, spec) =>
  eventually(async () => expect((await sandbox.read(reference))?.spec).toEqual(spec));
const readyOf = ({ conditions }) => conditions.find(({ type }) => type === 'Ready');
const entryOf = (status, home) => status.spaces.find(({ name }) => name === nameOf(home));
const complaints = (lines, owner) =>
  lines.filter((line) => ['warn', 'error'].includes(line.level) && JSON.stringify(line).includes(nameOf(owner)));
const inTenant = (owner) => new RegExp(`^${nameOf(owner)}-`);

/** Waits until the quota controller enforces `hard` in exactly these namespaces. */
const enforced = (owner, homes, hard) =>
  eventually(
    async () =>
      expect(
        Object.fromEntries((await quotasOf(owner)).map(({ metadata, status }) => [metadata.namespace, status.hard])),
      ).toEqual(Object.fromEntries(homes.map((home) => [nameOf(home), hard]))),
    { timeout: 60_000, interval: 250 },
  );

const findingOn = (owner, reason) =>
  eventually(async () => {
    const [finding] = await tenure.findings({ reason, name: nameOf(owner) });
    expect(finding).toBeDefined();
    return finding;
  });

const cleared = (owner) => eventually(async () => expect(await tenure.findings({ name: nameOf(owner) })).toEqual([]));

/** Once a later Tenant has its status, the earlier events have been handled. */
async function sentinel() {
  const { owner, names } = await tenantOf(1, limited('Namespace', pods(1)));
  await lists(owner, names);
}

it.each(tenantCrdVariants())('keeps the status and quotas that Capsule would, on the CRD of $name', ({ crd }) =>
  withTenantCrd(sandbox, crd, async () => {
    const compute = { 'limits.cpu': '8', 'limits.memory': '16Gi', 'requests.cpu': '8', 'requests.memory': '16Gi' };
    const items = [{ hard: compute, scopes: ['NotTerminating'] }, pods(10), { hard: { 'requests.storage': '100Gi' } }];
    const { owner, homes, names } = await tenantOf(1, limited('Tenant', ...items));
    await lists(owner, names);
    homes.push(await join(owner), await join(owner));

    const status = await lists(owner, homes.map(nameOf));
    const conditions = [
      { type: 'Ready', status: 'True', reason: 'Succeeded' },
      { type: 'Cordoned', status: 'False', reason: 'Active' },
    ];
    expect(status).toMatchObject({ state: 'Active', observedGeneration: 1, conditions });
    for (const home of homes) {
      expect(entryOf(status, home)).toMatchObject({ uid: home.metadata.uid, conditions });
      for (const [index, item] of items.entries())
        expect((await sandbox.read(quota(owner, home, index))).spec).toEqual(item);
    }
    expect((await sandbox.read(quota(owner, homes[0], 1))).metadata).toMatchObject({
      labels: {
        'projectcapsule.dev/tenant': nameOf(owner),
        'projectcapsule.dev/managed-by': 'controller',
        'capsule.clastix.io/resource-quota': '1',
      },
      annotations: { 'quota.capsule.clastix.io/hard-pods': '10', 'quota.capsule.clastix.io/used-pods': '0' },
      ownerReferences: [{ ...ownerReference(owner), controller: true, blockOwnerDeletion: true }],
    });

    await sandbox.patch(owner, { spec: { cordoned: true } });
    await eventually(async () =>
      expect(await statusOf(owner)).toMatchObject({ state: 'Cordoned', observedGeneration: 2 }),
    );
    for (let home; (home = homes.pop()); await lists(owner, homes.map(nameOf))) await vanish(home);
  }),
);

describe('quotas', () => {
  it.concurrent('refuse the eleventh Pod when two namespaces share ten, and keep the other limits', async () => {
    const { owner, homes } = await tenantOf(2, limited('Tenant', { hard: { pods: 10, 'requests.storage': '1.5Gi' } }));
    await enforced(owner, homes, { pods: '10', 'requests.storage': '1536Mi' });
    await Promise.all(
      homes.map(async (home) => {
        for (let count = 0; count < 5; count++) await createPod(home);
      }),
    );

    await enforced(owner, homes, { pods: '5', 'requests.storage': '1536Mi' });
    for (const home of homes) await expect(createPod(home)).rejects.toThrow('exceeded quota');
    const late = await join(owner);
    await lists(owner, [...homes, late].map(nameOf));
    expect(await sandbox.read(quota(owner, late))).toMatchObject({
      metadata: { annotations: { 'quota.capsule.clastix.io/used-pods': '10' } },
      spec: { hard: { pods: '0', 'requests.storage': '1536Mi' } },
    });
    expect(sandbox.writes({ resource: 'resourcequotas', namespace: nameOf(late), code: /^2/ })).toMatchObject([
      { verb: 'create' },
    ]);
  });

  it.concurrent('report use beyond a lowered limit by namespace, and evict nothing', async () => {
    const { owner, homes, names } = await tenantOf(2, limited('Tenant', pods(5)));
    await enforced(owner, homes, { pods: '5' });
    const running = [await createPod(homes[0]), await createPod(homes[1]), await createPod(homes[1])];
    await sandbox.patch(owner, limited('Tenant', pods(2)));

    await eventually(async () =>
      expect((await findingOn(owner, 'QuotaExceeded')).causes.map(({ message }) => message)).toEqual([
        `${names[1]} uses pods 2.`,
        `${names[0]} uses pods 1.`,
      ]),
    );
    await hasSpec(quota(owner, homes[0]), pods(1));
    for (const each of running) expect((await sandbox.read(each)).metadata.deletionTimestamp).toBeUndefined();

    const finding = await findingOn(owner, 'QuotaExceeded');
    await followRemedy(sandbox, 'QuotaExceeded', finding);
    await cleared(owner);
    await sandbox.patch(owner, limited('Tenant', pods(9)));
    expect(await paste(sandbox, commandsIn(finding.remedy)[0])).toMatchObject({ code: 1 });
  });

  it.concurrent('settle on any spelling that the API server rewrites', async () => {
    const hard = { cpu: '0.1', memory: '1.5Gi', pods: '1e3', 'requests.storage': '300M', 'limits.cpu': '1500u' };
    const { owner, homes } = await tenantOf(1, limited('Namespace', { hard }));
    await enforced(owner, homes, { ...hard, cpu: '100m', memory: '1536Mi', 'limits.cpu': '2m' });
    await sentinel();
    expect(sandbox.writes({ resource: 'resourcequotas', namespace: inTenant(owner), code: /^2/ })).toHaveLength(1);
  });

  it.concurrent('are restored however often they are edited or deleted, even when marked as ignored', async () => {
    const { owner, homes } = await tenantOf(1, limited('Namespace', pods(3)));
    const reference = quota(owner, homes[0]);
    await hasSpec(reference, pods(3));
    const edits = [
      { metadata: { annotations: { 'tenure.dev/ignore': 'true' } }, spec: { hard: null } },
      ...Array(4).fill({ spec: pods(99) }),
      { spec: { hard: { secrets: '1' }, scopeSelector: null } },
      { metadata: { labels: null, ownerReferences: null }, spec: pods(99) },
    ];
    for (const edit of edits) {
      await sandbox.patch(reference, edit);
      await hasSpec(reference, pods(3));
    }
    expect(await quotasOf(owner)).toMatchObject([{ metadata: { ownerReferences: [ownerReference(owner)] } }]);
    await sandbox.remove(reference);
    await hasSpec(reference, pods(3));
  });

  it.concurrent(
    'follow a removed item and a namespace that leaves, and only those that the Tenant owns go',
    async () => {
      const scoped = { ...pods(2), scopes: ['BestEffort'] };
      const { owner, homes, names } = await tenantOf(2, limited('Namespace', pods(1), scoped));
      await lists(owner, names);
      const { labels } = (await sandbox.read(quota(owner, homes[0], 1))).metadata;
      const lookalikes = homes.map((home) => quota(owner, home, 7));
      await sandbox.apply(
        ...lookalikes.map((each) => ({ ...each, metadata: { ...each.metadata, labels }, spec: pods(7) })),
      );

      await sandbox.patch(owner, limited('Namespace', scoped));
      await hasSpec(quota(owner, homes[0], 0), scoped);
      await hasSpec(quota(owner, homes[0], 1), undefined);
      await sandbox.patch(homes[1], { metadata: { ownerReferences: null, labels: { [TENANT_LABEL]: null } } });
      await lists(owner, [names[0]]);
      await hasSpec(quota(owner, homes[1], 0), undefined);
      await sentinel();
      for (const each of lookalikes) expect((await sandbox.read(each)).spec).toEqual(pods(7));
    },
  );

  it.concurrent('go on in other namespaces while one refuses, which shows until it clears', async () => {
    const { owner, homes } = await tenantOf(1, limited('Namespace', pods(1)));
    const name = uniqueName('refusing');
    const webhook = await sandbox.startWebhook({
      resources: ['resourcequotas'],
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
      review: () => 'no quotas here',
    });
    const refusing = await join(owner, name);
    const failed = { status: 'False', reason: 'Failed', message: expect.stringContaining('no quotas here') };
    const first = await lists(owner, [...homes, refusing].map(nameOf));
    expect([readyOf(first), readyOf(entryOf(first, refusing))]).toMatchObject([failed, failed]);
    const finding = await findingOn(owner, 'QuotaSyncFailed');
    expect(finding.message).toContain('no quotas here');
    readRemedy('QuotaSyncFailed', finding, /whatever refused the write/);

    homes.push(await join(owner));
    const second = await lists(owner, [...homes, refusing].map(nameOf));
    await enforced(owner, homes, { pods: '1' });
    expect(homes.map((home) => readyOf(entryOf(second, home)).status)).toEqual(['True', 'True']);
    expect(readyOf(second)).toEqual(readyOf(first));

    await webhook.stop();
    homes.push(refusing, await join(owner));
    await enforced(owner, homes, { pods: '1' });
    await eventually(async () => expect(readyOf(await statusOf(owner)).status).toBe('True'));
    await cleared(owner);
  });

  it.concurrent('skip a namespace that vanishes just before its quota is made, with no error', async () => {
    const { owner, names } = await tenantOf(1, limited('Namespace', pods(1)));
    const name = `${nameOf(owner)}-fleeting`;
    faults.set(`POST ${name}/resourcequotas`, async () => {
      await vanish(namespace(name));
      // The API server's own cache of namespaces lags, and until it has caught up the quota would be let in.
      const probe = pod(namespace(name));
      await eventually(() => expect(sandbox.client.create(PODS, probe, { dryRun: true })).rejects.toThrow('not found'));
    });
    await join(owner, name);

    await eventually(() =>
      expect(sandbox.writes({ resource: 'resourcequotas', namespace: name })).toMatchObject([{ code: 404 }]),
    );
    await sentinel();
    expect(readyOf(await lists(owner, names)).status).toBe('True');
    expect(complaints(tenure.logs(), owner)).toEqual([]);
  });

  it.concurrent('are not made for a namespace that cannot be read, and an unreadable entry stays', async () => {
    const { owner, homes, names } = await tenantOf(1, limited('Namespace', pods(1)));
    await lists(owner, names);
    const [unlisted, listed] = [uniqueName('hidden'), uniqueName('hidden')];
    for (const name of [unlisted, listed])
      faults.set(`GET namespaces/${name}`, () => ({ status: 403, message: 'not for you' }));
    await join(owner, unlisted);
    await sandbox.setStatus(owner, tenantStatus([...names, listed, 'gone']));
    homes.push(await join(owner));

    await lists(owner, [...homes.map(nameOf), listed]);
    await enforced(owner, homes, { pods: '1' });
    await eventually(async () =>
      expect((await tenure.status()).unchecked).toContainEqual({
        what: expect.stringContaining(listed),
        why: expect.stringContaining('not for you'),
      }),
    );
  });

  it.concurrent('are not made from a limit that is no quantity, while the other items are', async () => {
    const { owner, homes, names } = await tenantOf(1, limited('Tenant', pods('1e1.5'), pods(1)));
    expect(readyOf(await lists(owner, names)).message).toContain('items[0] limits pods to "1e1.5"');
    await enforced(owner, homes, { pods: '1' });
  });

  it.concurrent('are left alone when the Tenant is marked as ignored', async () => {
    const annotations = { 'tenure.dev/ignore': 'true' };
    const { owner } = await tenantOf(1, { annotations, ...limited('Namespace', pods(1)) });
    expect((await findingOn(owner, 'QuotaOutdated')).severity).toBe('info');
    expect([await quotasOf(owner), await statusOf(owner)]).toEqual([[], undefined]);
  });

  it.concurrent('stay, as its entry does, when membership breaks; but a label alone earns no entry', async () => {
    const [{ owner, homes, names }, { owner: other }] = await Promise.all([
      tenantOf(2, limited('Namespace', pods(1))),
      tenantOf(0),
    ]);
    await lists(owner, names);
    const [claiming] = await sandbox.apply(namespace(uniqueName('ns'), { labels: { [TENANT_LABEL]: nameOf(owner) } }));
    await sandbox.patch(homes[1], { metadata: { ownerReferences: [owner, other].map(ownerReference) } });
    await sandbox.setStatus(owner, tenantStatus([...names, nameOf(claiming), 'default']));
    await lists(owner, names);
    await enforced(owner, homes, { pods: '1' });
  });

  it.concurrent('are not made again in a Terminating namespace, which stays listed until it is gone', async () => {
    const { owner, homes, names } = await tenantOf(1, limited('Namespace', pods(1)));
    await lists(owner, names);
    await sandbox.patch(homes[0], { metadata: { finalizers: ['example.com/hold'] } });
    await sandbox.remove(homes[0]);
    await hasSpec(quota(owner, homes[0]), undefined);
    await sentinel();
    const status = await lists(owner, names);
    expect([readyOf(status).status, readyOf(status.spaces[0]).reason]).toEqual(['True', 'Terminating']);
    expect(sandbox.writes({ resource: 'resourcequotas', namespace: names[0], code: 403 })).toEqual([]);

    await sandbox.patch(homes[0], { metadata: { finalizers: null } });
    await lists(owner, []);
  });
});

it('changes no quota and no status because of a forged message', async () => {
  const changed = (object, change) => {
    const copy = structuredClone(object);
    change(copy);
    return copy;
  };
  /** Each gives the arguments of one forged message. The first namespace runs two of the Tenant's five Pods. */
  const lies = {
    'a Tenant has other limits': ({ owner }) => [Tenants, { ...owner, ...limited('Tenant', pods(99)) }],
    'a Tenant has no limits': ({ owner }) => [Tenants, { ...owner, spec: {} }],
    'a quota is unused': ({ used }) => [Quotas, changed(used, ({ status }) => (status.used.pods = '0'))],
    'a quota is gone': ({ used }) => [Quotas, used, 'deleted'],
    'a quota has other scopes': ({ used }) => [Quotas, changed(used, ({ spec }) => (spec.scopes = ['BestEffort']))],
    "a quota has other scopes, and is not the Tenant's": ({ used }) => [
      Quotas,
      changed(used, ({ spec, metadata }) => ((spec.scopes = ['BestEffort']), (metadata.ownerReferences = []))),
    ],
    'a namespace is gone': ({ home }) => [Namespaces, home, 'deleted'],
    'a namespace has left': ({ home }) => [
      Namespaces,
      changed(home, ({ metadata }) => delete metadata.ownerReferences),
    ],
    'a namespace is Terminating': ({ home }) => [
      Namespaces,
      changed(home, ({ metadata }) => (metadata.deletionTimestamp = metadata.creationTimestamp)),
    ],
    'a namespace has joined': ({ home }) => [Namespaces, changed(home, ({ metadata }) => (metadata.name = outsider))],
  };
  const outsider = nameOf((await sandbox.apply(namespace(uniqueName('outsider'))))[0]);
  const staged = await Promise.all(
    Object.entries(lies).map(async ([lie, message]) => {
      const { owner, homes, names } = await tenantOf(2, limited('Tenant', pods(5)));
      await enforced(owner, homes, { pods: '5' });
      await createPod(homes[0]);
      await createPod(homes[0]);
      await eventually(async () => {
        const quotas = await quotasOf(owner);
        expect(quotas.map(({ status }) => status.hard.pods)).toEqual(['5', '3']);
        for (const { metadata } of quotas) expect(metadata.annotations['quota.capsule.clastix.io/used-pods']).toBe('2');
      });
      await lists(owner, names);
      const used = await sandbox.read(quota(owner, homes[0]));
      return { lie, message, owner: await sandbox.read(owner), home: homes[0], used };
    }),
  );
  await sentinel();
  const requests = ({ owner }, filter) =>
    sandbox.requests({ service: 'tenant-status', ...filter }).filter(({ uri }) => uri.includes(nameOf(owner))).length;
  const reads = (each) => requests(each, { verb: 'get' });
  const writes = () =>
    staged.map((each) => [
      each.lie,
      requests(each, { verb: /patch|create|delete/, code: /^2/, resource: /^(?!events)/ }),
    ]);
  const [before, readsBefore] = [writes(), staged.map(reads)];

  await frozen(tenure, async () => {
    for (const each of staged) await forge(sandbox, tenure.prefix, ...each.message(each));
    await eventually(() => expect(staged.filter((each, at) => reads(each) === readsBefore[at])).toEqual([]));
  });
  await sentinel();
  expect(writes()).toEqual(before);
  expect(sandbox.writes({ namespace: outsider })).toEqual([]);
});

describe('a Tenant of 98 namespaces', () => {
  let owner, homes;
  /** The namespace of each Pod that these tests have made. */
  const podsIn = [];
  async function addPod(home) {
    podsIn.push(nameOf(home));
    await createPod(home);
  }
  /** Waits until exactly the present namespaces have a quota, each of its own Pods and all that is left of the 500. */
  function sharesSettle() {
    const names = homes.map(nameOf);
    const left = 500 - podsIn.filter((name) => names.includes(name)).length;
    const shares = names.map((name) => [name, String(left + podsIn.filter((each) => each === name).length)]);
    return eventually(
      async () => {
        const quotas = (await quotasOf(owner)).map(({ metadata, spec }) => [metadata.namespace, spec.hard.pods]);
        expect(Object.fromEntries(quotas)).toEqual(Object.fromEntries(shares));
      },
      { timeout: 60_000, interval: 250 },
    );
  }

  beforeAll(async () => {
    ({ owner, homes } = await tenantOf(98, limited('Tenant', pods(500))));
    await enforced(owner, homes, { pods: '500' });
  });

  it('asks as much for a new namespace as a Tenant of one does, and nothing when all is well', async () => {
    const small = await tenantOf(1, limited('Tenant', pods(500)));
    for (const each of [small, { owner, homes }]) {
      await lists(each.owner, each.homes.map(nameOf));
      await sentinel();
      const about = () =>
        sandbox
          .requests({ service: 'tenant-status', resource: /^(?!events)/ })
          .filter(({ uri }) => uri.includes(nameOf(each.owner)));
      const before = about().length;
      await sandbox.patch(each.homes[0], { metadata: { annotations: { 'tenure.dev/ignore': 'true' } } });
      await sentinel();
      expect(about()).toHaveLength(before);

      const home = await join(each.owner, `${nameOf(each.owner)}-new`);
      each.homes.push(home);
      await lists(each.owner, each.homes.map(nameOf));
      await sentinel();
      // A reconcile that comes before the watcher reports the write reads the Tenant once more, so those reads may vary.
      const asked = about()
        .slice(before)
        .map(({ verb, resource }) => `${verb} ${resource}`);
      expect(asked.filter((request) => request !== 'get tenants')).toEqual([
        'get namespaces',
        'list resourcequotas',
        'create resourcequotas',
        'get namespaces',
        'patch tenants',
      ]);
    }
  });

  it('shares its quota writes among a burst of about 100 changes in use', async () => {
    const writes = () => sandbox.writes({ resource: 'resourcequotas', namespace: inTenant(owner) }).length;
    const before = writes();
    await Promise.all([...homes, homes[0]].map(addPod));
    await sharesSettle();
    await sentinel();
    expect(writes() - before).toBeLessThanOrEqual(500);
  });

  it('logs no error while namespaces come and go throughout, and ends with every quota right', async () => {
    const before = tenure.logs().length;
    for (let round = 0; round < 10; round++) {
      const [fleeting, lasting] = await Promise.all([0, 1].map(() => join(owner, uniqueName(nameOf(owner)))));
      await Promise.all([sandbox.remove(fleeting), sandbox.remove(homes.shift()), addPod(homes[20])]);
      await hasSpec(quota(owner, lasting), { hard: { pods: expect.any(String) } });
      homes.push(lasting);
    }
    await sharesSettle();
    expect(readyOf(await lists(owner, homes.map(nameOf))).status).toBe('True');
    expect(complaints(tenure.logs().slice(before), owner)).toEqual([]);
  });
});

it.each([
  ['a new limit', 400, (owner, _, begun) => sandbox.patch(owner, limited('Tenant', pods(400))).then(begun)],
  [
    'a Pod that only the live list shows',
    499,
    (owner, homes, begun) =>
      frozen(tenure, async () => {
        await createPod(homes[0]);
        homes.push(await join(owner, `${nameOf(owner)}-early`));
        await forge(sandbox, tenure.prefix, Namespaces, homes.at(-1));
        await begun();
      }),
  ],
])("makes a new namespace's quota while a large Tenant is being rebalanced for %s", async (_, share, cause) => {
  const size = 105;
  const { owner, homes } = await tenantOf(size, limited('Tenant', pods(500)));
  await Promise.all([lists(owner, homes.map(nameOf)), enforced(owner, homes, { pods: '500' })]);
  await sentinel();
  const [joined, ended] = [new Notifier(), new Notifier()];
  let writes = 0;
  faults.set(`PATCH resourcequotas/${nameOf(quota(owner, homes[0]))}`, async () => {
    if (++writes === 1) await joined.wait(Infinity);
    else if (writes === size) await ended.wait(Infinity);
  });
  await cause(owner, homes, () => eventually(() => writes > 0));
  const home = await join(owner, `${nameOf(owner)}-new`);
  await sentinel();
  joined.notify();

  // Only the timeout of the held write would end that reconcile, and the write would then be logged as failed.
  await hasSpec(quota(owner, home), pods(share));
  ended.notify();
  expect(readyOf(await lists(owner, [...homes, home].map(nameOf))).status).toBe('True');
  await hasSpec(quota(owner, homes[size - 1]), pods(share));
  expect(complaints(tenure.service('tenant-status').logs(), owner)).toEqual([]);
});

it('stops writing the quotas of a large Tenant once that is ignored, or its item is put back', async () => {
  const [size, mostLate] = [105, 32];
  const { owner, homes } = await tenantOf(size, limited('Namespace', pods(1)));
  await Promise.all([lists(owner, homes.map(nameOf)), enforced(owner, homes, { pods: '1' })]);
  const ignore = (value) => ({ metadata: { annotations: { 'tenure.dev/ignore': value } } });
  const logged = (msg) =>
    tenure.logs().filter((line) => line.msg === msg && inTenant(owner).test(line.object.namespace));
  /** Makes the second change to the Tenant while the first writes for the first change are held. */
  async function interrupt(method, first, second) {
    let changed;
    faults.set(`${method} resourcequotas/${nameOf(quota(owner, homes[0]))}`, async () => {
      await (changed ??= sandbox.patch(owner, second));
    });
    await sandbox.patch(owner, first);
    await eventually(() => changed !== undefined);
    await changed;
    return (await sandbox.read(owner)).metadata.generation;
  }

  await interrupt('PATCH', limited('Namespace', pods(2)), ignore('true'));
  await eventually(async () =>
    expect(await tenure.findings({ reason: 'QuotaOutdated', name: nameOf(owner) })).toMatchObject([
      { severity: 'info' },
    ]),
  );
  expect(logged('quota restored').length).toBeLessThanOrEqual(mostLate);
  await sandbox.patch(owner, ignore(null));
  await enforced(owner, homes, { pods: '2' });

  const generation = await interrupt('DELETE', limited('Namespace'), limited('Namespace', pods(2)));
  await eventually(async () => (await statusOf(owner)).observedGeneration === generation);
  await enforced(owner, homes, { pods: '2' });
  expect(logged('quota removed').length).toBeLessThanOrEqual(mostLate);
});

describe('when Capsule may be installed', () => {
  async function actsAsCompanion(sign) {
    const { owner } = await tenantOf(1, limited('Namespace', pods(1)));
    await sandbox.setStatus(owner, tenantStatus(['gone']));
    await lists(owner, []);
    const finding = await findingOn(owner, 'RoleConflict');
    expect(finding.message).toContain(sign);
    readRemedy('RoleConflict', finding, /uninstalling Capsule|Grant Tenure/);
    expect(await quotasOf(owner)).toEqual([]);
    return () => lists(owner, [`${nameOf(owner)}-0`]).then(() => cleared(owner));
  }

  it('acts as a companion while its webhook configuration exists', async () => {
    const [configuration] = await sandbox.apply({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'MutatingWebhookConfiguration',
      metadata: { name: 'capsule-dynamic-webhook' },
    });
    const resumes = await actsAsCompanion('capsule-dynamic-webhook');
    await sandbox.remove(configuration);
    await resumes();
  });

  it('acts as a companion until its Lease runs out, and watches no other Lease', async () => {
    const [lease] = await sandbox.apply({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { namespace: 'kube-public', name: '42c733ea.clastix.capsule.io' },
      spec: {
        holderIdentity: 'capsule',
        leaseDurationSeconds: 600,
        renewTime: new Date().toISOString().replace('Z', '000Z'),
      },
    });
    const resumes = await actsAsCompanion('was renewed recently');
    await sandbox.patch(lease, {
      spec: { leaseDurationSeconds: 1, renewTime: new Date().toISOString().replace('Z', '000Z') },
    });
    await resumes();
    const selections = sandbox.requests({ service: true, resource: 'leases', verb: ['list', 'watch'] });
    expect(new Set(selections.map(({ name }) => name))).toEqual(new Set([nameOf(lease)]));
  });

  it('acts as a companion when it cannot confirm that Capsule is absent', async () => {
    await account.grant(RIGHTS.slice(0, -1));
    await actsAsCompanion('cannot list leases').finally(() => account.grant(RIGHTS));
  });
});
