// Faults that hold no deletion yet, and that `doctor` must not pass over. The tests run one after another. Each asks
// about its own objects, or removes what would reach the next test.
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import {
  claim,
  closeServer,
  commandsIn,
  eventually,
  followRemedy,
  listen,
  LOOPBACK,
  namespace,
  ownerReference,
  paste,
  tenant,
  TENANT_LABEL,
  tenantStatus,
  useSandbox,
  volume,
} from '../support';
import { selfSigned, selfSignedUntil } from '../support/certificate';
import { helm } from '../support/helm';
import { accountWith, workload } from '../support/operators';
import {
  binding,
  CLEANUP,
  conditionsSay,
  configMap,
  createNamespaces,
  deleteNamespaces,
  label,
  object,
  report,
} from '../support/stuck';
import { tenantsIn } from '../support/tenants';

const sandbox = useSandbox({ nats: false });
const ADMISSION = 'admissionregistration.k8s.io/v1';
const RBAC = 'rbac.authorization.k8s.io/v1';

const doctor = (...args: string[]) => report(sandbox, ['doctor', ...args]);
const having = ({ findings }, reason: string) => findings.filter((each) => each.reason === reason);
const byName = (findings) => Object.fromEntries(findings.map((each) => [each.object.name, each]));
const commandsOf = ({ steps }, ...effects: string[]): string[] =>
  steps.filter(({ effect, command }) => command && effects.includes(effect)).map(({ command }) => command);

async function runAll(lines: string[]) {
  expect(lines).not.toEqual([]);
  for (const line of lines) expect({ line, ...(await paste(sandbox, line)) }).toMatchObject({ line, code: 0 });
}

it('reports a claim that waits for a Released volume, and never offers the data of another Tenant', async () => {
  const [solar, wind] = await sandbox.apply(tenant('solar'), tenant('wind'));
  await sandbox.apply(
    namespace('library'),
    namespace('solar-db', { tenant: solar }),
    namespace('wind-db', { tenant: wind }),
    object('storage.k8s.io/v1', 'StorageClass', { name: 'dynamic' }, { provisioner: 'disks.example.com' }),
  );
  const released = async (name: string, from: string, claimName: string, labels = {}, storageClassName = name) => {
    const claimRef = { namespace: from, name: claimName, uid: '77777777-7777-4777-8777-777777777777' };
    const [made] = await sandbox.apply(volume(name, { labels, spec: { claimRef, storageClassName } }));
    await eventually(async () => (await sandbox.read(made)).status.phase === 'Released');
  };
  await Promise.all([
    released('named', 'library', 'named'),
    released('reserved', 'library', 'reserved'),
    released('selected', 'library', 'earlier', { shelf: 'top' }),
    released('unlabelled', 'solar-db', 'unlabelled'),
    released('foreign', 'wind-db', 'foreign', { [TENANT_LABEL]: 'solar' }),
    released('spare', 'library', 'spare'),
    released('replaced', 'library', 'replaced', {}, 'dynamic'),
  ]);
  const waiting = (within: string, name: string, spec = {}) =>
    claim(within, name, { spec: { storageClassName: name, ...spec } });
  const freed = [
    waiting('library', 'named', { volumeName: 'named' }),
    waiting('library', 'reserved'),
    waiting('library', 'selected', { selector: { matchLabels: { shelf: 'top' } } }),
    waiting('solar-db', 'unlabelled', { volumeName: 'unlabelled' }),
  ];
  await sandbox.apply(
    ...freed,
    waiting('wind-db', 'foreign', { volumeName: 'foreign' }),
    waiting('library', 'replaced', { storageClassName: 'dynamic' }),
    waiting('default', 'rival', { volumeName: 'named' }),
    waiting('default', 'untied', { storageClassName: 'spare' }),
  );

  const { foreign, rival, untied, ...others } = byName(having(await doctor(), 'ClaimStuck'));
  expect(Object.keys(others).sort()).toEqual(['named', 'reserved', 'selected', 'unlabelled']);
  expect(foreign.message).toMatch(/belongs to Tenant solar. The claim is in Tenant wind/);
  expect(rival.message).toContain('library/named, and a new claim of that name is Pending too');
  expect(untied.message).toContain('nothing ties it to this claim');
  for (const { remedy } of [foreign, rival, untied]) expect(remedy).not.toContain('patch');
  expect(others.named.remedy).toMatch(/hands the old data to the new claim.*"remove","path":"\/spec\/claimRef\/uid"/);
  expect(having(await report(sandbox, ['explain', 'library']), 'ClaimStuck')).toHaveLength(3);

  await Promise.all(Object.values(others).map((each) => followRemedy(sandbox, 'ClaimStuck', each)));
  for (const each of freed) {
    // The binder would otherwise look at the claim only at its next resync.
    await sandbox.patch(each, { metadata: { annotations: { 'example.com/poked': 'true' } } });
    await eventually(async () => (await sandbox.read(each)).spec.volumeName === each.metadata.name, {
      timeout: 60_000,
    });
    await eventually(async () => (await sandbox.read(each)).status.phase === 'Bound', { timeout: 60_000 });
  }
  expect((await sandbox.read(volume('unlabelled'))).metadata.labels).toEqual({ [TENANT_LABEL]: 'solar' });
  expect((await paste(sandbox, commandsIn(others.named.remedy)[1])).code).toBe(1);
});

describe('a webhook or policy on namespaces', () => {
  const staged: ReturnType<typeof object>[] = [];
  const asked: { name: string; dryRun: boolean }[] = [];
  const good = selfSigned(LOOPBACK);
  const bundle = ({ cert }) => Buffer.from(cert).toString('base64');
  const rules = (operations: string[]) => [
    { apiGroups: [''], apiVersions: ['v1'], resources: ['namespaces'], operations },
  ];

  /** The path says how it answers. */
  async function serve(certificate) {
    const server = createServer({ ...certificate, keepAliveTimeout: 120_000 }, async (incoming, response) => {
      const { apiVersion, kind, request } = (await json(incoming)) as { apiVersion; kind; request };
      asked.push(request);
      if (incoming.url!.startsWith('/hang')) return;
      const allowed = !incoming.url!.startsWith('/deny') || 'team' in request.object.metadata.labels;
      const answer = { uid: request.uid, allowed, status: { message: 'name a team' } };
      response.setHeader('content-type', 'application/json');
      response.end(JSON.stringify({ apiVersion, kind, response: answer }));
    });
    sandbox.defer(() => closeServer(server));
    return `https://${LOOPBACK}:${await listen(server)}`;
  }

  function hook(name: string, clientConfig: object, { kind = 'Validating', ...rest }: Record<string, unknown> = {}) {
    const webhook = {
      ...{ name: `${name}.example.com`, clientConfig, admissionReviewVersions: ['v1'], sideEffects: 'None' },
      rules: rules(['CREATE', 'DELETE']),
      timeoutSeconds: 30,
      objectSelector: { matchLabels: { gate: name } },
      ...rest,
    };
    return object(ADMISSION, `${kind}WebhookConfiguration`, { name }, { webhooks: [webhook] });
  }

  const tryToCreate = (labels: object) =>
    sandbox.kubectl(['create', '--dry-run=server', '-f', '-'], {
      stdin: JSON.stringify(object('v1', 'Namespace', { name: 'never-made', labels })),
    });

  /** The API server loads each kind of configuration in order, so the last of a kind shows that all are in force. */
  async function stage(objects, ...refused: string[]) {
    staged.push(...objects);
    await sandbox.apply(...objects);
    for (const gate of refused) await eventually(async () => (await tryToCreate({ gate })).code !== 0);
  }

  afterEach(async () => {
    asked.length = 0;
    for (const each of staged.splice(0)) await sandbox.remove(each);
  });

  it('is reported with its fault, whatever that is', async () => {
    const [expired, misnamed] = [selfSignedUntil(Date.now() - 60_000, LOOPBACK), selfSigned('other.example.com')];
    const url = await serve(good);
    const onDelete = { rules: rules(['DELETE']), objectSelector: { matchLabels: { guarded: 'true' } } };
    const [owner] = await sandbox.apply(tenant('guards'));
    await sandbox.apply(namespace('guarded', { tenant: owner, labels: { guarded: 'true', gate: 'stale' } }));
    await sandbox.apply(namespace('stranded', { labels: { gate: 'homeless' } }));
    const stale = { url, caBundle: bundle(selfSigned(LOOPBACK)) };
    const selective = {
      objectSelector: {},
      namespaceSelector: { matchExpressions: [{ key: 'gate', operator: 'In', values: ['expired'] }] },
    };
    await stage(
      [
        hook('stale', stale),
        hook('same-server', stale, onDelete),
        hook('old-bundle', { url, caBundle: bundle(expired) }, onDelete),
        hook('homeless', { service: { namespace: 'long-gone', name: 'gate' } }, { rules: onDelete.rules }),
        hook('open', stale, { failurePolicy: 'Ignore' }),
        hook('slow', { url: `${url}/hang`, caBundle: bundle(good) }, { timeoutSeconds: 1 }),
        hook('no-endpoints', { service: { namespace: 'default', name: 'nothing-behind' } }),
        object('v1', 'Service', { namespace: 'default', name: 'nothing-behind' }, { spec: { clusterIP: 'None' } }),
        hook(
          'conditional',
          { service: { namespace: 'default', name: 'nothing-behind' } },
          { matchConditions: [{ name: 'never', expression: 'false' }] },
        ),
        hook('misnamed', { url: await serve(misnamed), caBundle: bundle(misnamed) }),
        hook('expired', { url: await serve(expired), caBundle: bundle(expired) }, { kind: 'Mutating', ...selective }),
      ],
      'misnamed',
      'expired',
    );

    const before = sandbox.writes().length;
    const found = byName(having(await doctor(), 'AdmissionBlocking'));
    expect(Object.fromEntries(Object.entries(found).map(([name, { state }]) => [name, state]))).toEqual({
      stale: 'has a certificate that is not trusted',
      'same-server': 'has a certificate that is not trusted',
      'old-bundle': 'has an expired caBundle',
      slow: 'does not answer in time',
      'no-endpoints': 'does not answer',
      conditional: 'does not answer',
      misnamed: 'has a certificate for another name',
      expired: 'has an expired certificate',
    });
    expect(found.conditional.title).toContain('may block');
    await runAll([found.stale, found['no-endpoints']].flatMap((each) => commandsOf(each, 'reads')));
    for (const target of ['guarded', 'tenant/guards'])
      expect(having(await report(sandbox, ['explain', target]), 'AdmissionBlocking').map(label)).toEqual(
        ['old-bundle', 'same-server', 'stale'].map(
          (name) => `AdmissionBlocking ValidatingWebhookConfiguration ${name}`,
        ),
      );
    expect(byName(having(await doctor('-n', 'stranded'), 'AdmissionBlocking'))).toHaveProperty('homeless');

    const writes = sandbox.writes().slice(before);
    expect(writes.filter(({ verb, uri }) => verb !== 'create' || !uri.includes('dryRun=All'))).toEqual([]);
    const trials = asked.filter(({ name }) => name !== 'never-made');
    expect(trials).toContainEqual(expect.objectContaining({ name: expect.stringMatching(/^tenure-dry-run-/) }));
    expect(trials.filter(({ dryRun }) => !dryRun)).toEqual([]);
    expect((await sandbox.cli(['teardown', 'guarded', '--dry-run'])).stdout).toMatch(/not trusted[^]*caBundle/);
  });

  it('is not reported if it only refuses, and is called unchecked if nothing could call it', async () => {
    const url = await serve(good);
    const caBundle = bundle(good);
    const both = { objectSelector: { matchLabels: { gate: 'picky' } } };
    await sandbox.apply(namespace('admitted', { labels: { gate: 'picky', team: 'a' } }));
    await stage(
      [
        hook('behind', { url: await serve(good), caBundle }, both),
        hook('on-delete', { url: await serve(good), caBundle }, { ...both, rules: rules(['DELETE']) }),
        hook('picky', { url: `${url}/deny`, caBundle }, { kind: 'Mutating' }),
      ],
      'picky',
    );
    const seen = await doctor('-n', 'admitted');
    expect(seen).toMatchObject({ code: 3, findings: [] });
    expect(seen.unchecked).toMatchObject([{ what: expect.stringContaining('on-delete.example.com') }]);

    const silence = JSON.stringify([{ reason: 'AdmissionBlocking', object: 'on-delete' }]);
    expect((await report(sandbox, ['doctor', '-n', 'admitted'], { TENURE_SILENCE: silence })).code).toBe(0);

    const reader = await sandbox.serviceAccount([{ resources: ['*'], verbs: ['get', 'list'] }]);
    expect((await doctor('-n', 'admitted', '--kubeconfig', reader.kubeconfig)).unchecked).toHaveLength(3);

    // Even without its dry-run flag, a trial stores nothing.
    const proxy = await sandbox.startProxy();
    await doctor('-n', 'admitted', '--kubeconfig', proxy.kubeconfig);
    const { path, body } = proxy.requests.findLast(({ method }) => method === 'POST')!;
    const call = { action: 'repeat a trial', method: 'POST' as const, path, body: JSON.parse(body) };
    await expect(sandbox.client.request('create', call)).rejects.toThrow(/resourceVersion should not be set/);
    expect((await sandbox.kubectl(['get', 'namespaces'])).stdout).not.toContain('tenure-dry-run');
  });

  it('is reported if it is a policy that lacks its parameters or cannot be evaluated', async () => {
    const policy = (name: string, expression: string, operations: string[], paramRef?: object) => [
      object(
        ADMISSION,
        'ValidatingAdmissionPolicy',
        { name },
        {
          spec: {
            matchConstraints: { resourceRules: rules(operations) },
            paramKind: paramRef && { apiVersion: 'v1', kind: 'ConfigMap' },
            validations: [{ expression }],
          },
        },
      ),
      object(
        ADMISSION,
        'ValidatingAdmissionPolicyBinding',
        { name },
        {
          spec: {
            ...{ policyName: name, validationActions: ['Deny'], paramRef },
            matchResources: { objectSelector: { matchLabels: { gate: name } } },
          },
        },
      ),
    ];
    await sandbox.apply(namespace('ruled', { labels: { gate: 'unset' } }));
    await stage(
      [
        ...policy('unset', 'true', ['DELETE'], { namespace: 'default', name: 'lost', parameterNotFoundAction: 'Deny' }),
        ...policy('strict', 'false', ['CREATE']),
        ...policy('faulty', 'object.metadata.name > 1', ['CREATE']),
      ],
      'strict',
      'faulty',
    );
    const found = having(await doctor(), 'AdmissionBlocking');
    expect(found).toMatchObject([
      { object: { name: 'faulty' }, state: 'cannot be evaluated' },
      { object: { name: 'unset' }, message: expect.stringContaining('ConfigMap lost in namespace default') },
    ]);
    await runAll(commandsOf(found[0], 'reads'));
  });
});

/** A kind, and an operator for it that is known only by its name and its rights. */
async function operatorOf(project: string, kind: string) {
  const [group, plural] = [`${project}.example.com`, `${kind.toLowerCase()}s`];
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1', served: true, storage: true, schema }];
  const spec = { group, scope: 'Namespaced', names: { kind, plural }, versions };
  const crd = object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', { name: `${plural}.${group}` }, { spec });
  await sandbox.cluster.installCrds(crd);
  const [home, name] = [`${project}-system`, `${project}-operator`];
  const rights = [{ apiGroups: [group], resources: [plural, `${plural}/status`], verbs: ['*'] }];
  const [account, ...roles] = accountWith(home, name, rights);
  const deployment = workload(home, name, { account: name });
  await sandbox.apply(namespace(home), account, ...roles, deployment);
  return {
    crd: `crd/${crd.metadata.name}`,
    held: (within: string, name: string) =>
      object(`${group}/v1`, kind, { namespace: within, name, finalizers: [`${group}/cleanup`] }),
    uninstall: () => Promise.all([sandbox.remove(deployment), sandbox.remove(account)]),
    stop: () => sandbox.remove(deployment),
    purge: () => Promise.all([account, ...roles].map((each) => sandbox.remove(each))),
  };
}

it('reports live objects whose operator has gone, and forecasts the deletion of their CRD', async () => {
  const requests = async () => {
    const before = sandbox.requests({ service: 'doctor' }).length;
    expect(having(await doctor(), 'FinalizerAbandoned')).toEqual([]);
    return sandbox.requests({ service: 'doctor' }).slice(before);
  };
  const [kilns, looms] = await Promise.all([operatorOf('kilnworks', 'Kiln'), operatorOf('loomery', 'Loom')]);
  const homes = ['mill-1', 'mill-2', 'mill-3'];
  await createNamespaces(sandbox, ...homes);
  expect(await sandbox.cli(['explain', kilns.crd])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Found nothing that deleting it'),
  });
  const [first] = await sandbox.apply(kilns.held('mill-1', 'a'), configMap('mill-1', 'untraced', CLEANUP));
  const few = await requests();
  await sandbox.apply(...homes.flatMap((home) => [kilns.held(home, 'b'), looms.held(home, 'b')]));
  expect(await requests()).toHaveLength(few.length);
  for (const plural of ['deployments', 'leases', 'roles', 'serviceaccounts', 'customresourcedefinitions'])
    expect(few.filter(({ uri }) => uri.includes(`/${plural}?`))).toHaveLength(1);

  await looms.stop();
  expect(having(await doctor(), 'FinalizerAbandoned')).toMatchObject([
    { severity: 'info', message: expect.stringContaining('no workload uses it') },
  ]);
  await Promise.all([kilns.uninstall(), looms.purge()]);
  const found = having(await doctor(), 'FinalizerAbandoned');
  expect(found).toMatchObject([
    { title: '4 Kiln objects have a finalizer whose controller is gone', namespaces: homes, severity: 'warning' },
    { title: '3 Loom objects have a finalizer whose controller was not found', severity: 'info' },
  ]);
  expect(found[0].message).toContain('may be left behind');
  expect(commandsOf(found[0], 'repairs', 'leaves', 'destroys')).toEqual([]);
  await followRemedy(sandbox, 'FinalizerAbandoned', found[0]);

  await sandbox.apply(claim('mill-1', 'clay', { ownerReferences: [ownerReference(first)] }));
  const { code, findings } = await report(sandbox, ['explain', kilns.crd]);
  expect(code).toBe(1);
  expect(findings).toMatchObject([
    { message: expect.stringMatching(/deletes 4 Kiln objects, and would hang.*mill-1\/clay.*controller is gone/) },
  ]);
  await runAll(commandsOf(findings[0], 'reads'));
});

it('names what a Helm release left when its namespace went, and offers to delete only what nothing uses', async () => {
  const role = (name: string, metadata = {}) => object(RBAC, 'ClusterRole', { name, ...metadata }, { rules: [] });
  const account = { kind: 'ServiceAccount', namespace: 'ingress', name: 'door' };
  const templates = [
    role('door-own'),
    binding('door-binding', 'door-own', [account]),
    role('door-shared'),
    role('door-view', { labels: { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' } }),
    role('door-kept', { annotations: { 'helm.sh/resource-policy': 'keep' } }),
    object(
      'networking.k8s.io/v1',
      'IngressClass',
      { name: 'door-class' },
      { spec: { controller: 'example.com/door' } },
    ),
    object('v1', 'Secret', { namespace: 'default', name: 'door-key' }),
  ];
  const chart = sandbox.cluster.scratch.path('door');
  mkdirSync(`${chart}/templates`, { recursive: true });
  writeFileSync(`${chart}/Chart.yaml`, 'apiVersion: v2\nname: door\nversion: 1.0.0\n');
  writeFileSync(`${chart}/templates/all.yaml`, templates.map((each) => JSON.stringify(each)).join('\n---\n'));
  const install = () =>
    helm(
      ['install', 'door', chart, '-n', 'ingress', '--create-namespace', '--kubeconfig', sandbox.kubeconfig],
      undefined,
      {
        HOME: sandbox.cluster.scratch.dir,
      },
    );
  await install();
  await sandbox.apply(binding('borrower', 'door-shared', [{ kind: 'User', name: 'ada' }], 'default'));
  expect(having(await doctor(), 'HelmReleaseOrphaned')).toEqual([]);

  await deleteNamespaces(sandbox, 'ingress');
  await eventually(async () => !(await sandbox.read(namespace('ingress'))), { timeout: 60_000 });
  const [found, ...more] = having(await doctor(), 'HelmReleaseOrphaned');
  expect(more).toEqual([]);
  expect(Object.fromEntries(found.evidence.map(({ label, text }) => [label, text.match(/door-\w+/g)]))).toMatchObject({
    unused: ['door-binding', 'door-own'],
    'may be used': ['door-class'],
    'in use': ['door-shared', 'door-view'],
    data: ['door-key'],
    kept: ['door-kept'],
  });
  expect(having(await report(sandbox, ['explain', 'ingress']), 'HelmReleaseOrphaned')).toEqual([found]);
  const blind = await sandbox.serviceAccount([{ resources: ['clusterroles'], verbs: ['list'] }]);
  expect(await doctor('--kubeconfig', blind.kubeconfig)).toMatchObject({ code: 3, findings: [] });

  await followRemedy(sandbox, 'HelmReleaseOrphaned', found);
  const left = await Promise.all(templates.map((each) => sandbox.read(each)));
  expect(left.map(Boolean)).toEqual([false, false, true, true, true, true, true]);
  await install();
  expect(having(await doctor(), 'HelmReleaseOrphaned')).toEqual([]);
});

it("tells a Tenant's owner what the conditions of their stuck namespace say", async () => {
  await sandbox.apply(namespace('mine'), configMap('mine', 'settings', CLEANUP));
  await deleteNamespaces(sandbox, 'mine');
  const { kubeconfig } = await sandbox.serviceAccount([{ resources: ['namespaces'], verbs: ['create', 'patch'] }]);
  await conditionsSay(sandbox, 'mine', /SomeFinalizersRemain/);
  for (const args of [
    ['doctor', '-n', 'mine'],
    ['explain', 'mine'],
  ])
    expect(await report(sandbox, [...args, '--kubeconfig', kubeconfig])).toMatchObject({
      code: 1,
      findings: [{ reason: 'NamespaceStuck', severity: 'error', message: expect.stringContaining(CLEANUP) }],
    });
  expect(await sandbox.cli(['doctor', '--kubeconfig', kubeconfig])).toMatchObject({
    code: 3,
    stdout: expect.stringContaining('name it with -n'),
  });
});

it('forecasts the deletion of a Tenant, with a namespace that only its status names', async () => {
  const { owner, names } = await tenantsIn(sandbox).tenantOf(2);
  await sandbox.apply(namespace('bystander'), configMap(names[0], 'backup', 'backup.example.com/snapshot'));
  await sandbox.setStatus(owner, tenantStatus([...names, 'bystander']));
  const { code, findings } = await report(sandbox, ['explain', `tenant/${owner.metadata.name}`]);
  const found = byName(findings);
  expect(code).toBe(1);
  expect(Object.keys(found).sort()).toEqual(['backup', 'bystander', owner.metadata.name].sort());
  expect(found.bystander.title).toContain('not its own');
  const [teardown] = commandsOf(found[owner.metadata.name], 'reads');
  expect(teardown).toBe(`tenure teardown ${names.join(' ')} --dry-run`);
  await runAll([teardown]);
  expect((await paste(sandbox, commandsOf(found.bystander, 'reads')[0])).stdout).toContain('bystander');
});
