import {
  claim,
  clusterSecret,
  crd,
  eventually,
  namespace,
  ownerReference,
  temporalCluster,
  temporalNamespace,
  temporalSchedule,
  tenant,
  tenantStatus,
  testCrds,
  useSandbox,
  volume,
} from '../support';
import { followRemedy, paste } from '../support/remedies';
import {
  CLEANUP,
  conditionsSay,
  configMap,
  createNamespaces,
  deleteNamespaces,
  object,
  report,
  serviceWebhook,
  untilGone,
} from '../support/stuck';
import { onTerminal } from '../support/terminal';

const [USERS, TOPICS] = ['user.keycloak.m.crossplane.io/v1alpha1', 'kafka.strimzi.io/v1beta2'];
const [CROSSPLANE, STRIMZI] = ['finalizer.managedresource.crossplane.io', 'strimzi.io/topic-operator'];
const sandbox = useSandbox({
  nats: false,
  crds: [
    ...testCrds(),
    crd(USERS, 'User'),
    crd(TOPICS, 'KafkaTopic'),
    crd('backup.example.org/v1', 'Backup'),
    crd('argoproj.io/v1beta1', 'ArgoCD'),
  ],
});

const UNCHECKED = '--allow-unchecked';
const teardown = (args: string[], env = {}) => sandbox.cli(['teardown', ...args], { env });
async function outcomes(args: string[], env = {}) {
  const result = await report(sandbox, ['teardown', ...args], env);
  return { ...result, ...Object.fromEntries(result.namespaces.map((each) => [each.name, each])) };
}
const isLive = async (each) => {
  const live = await sandbox.read(each);
  return live !== undefined && !live.metadata.deletionTimestamp;
};
const untilDeleting = (each) => eventually(async () => !!(await sandbox.read(each)).metadata.deletionTimestamp);
const release = (each) => sandbox.patch(each, { metadata: { finalizers: null } });

/** Plays an object's controller, which lets it go once it is deleting, provided that `needed` are all still live. */
async function finalize(each, ...needed) {
  await untilDeleting(each);
  for (const other of [namespace(each.metadata.namespace), ...needed]) expect(await isLive(other)).toBe(true);
  await release(each);
}

function deployment(within: string, name: string, serviceAccountName = 'default') {
  const labels = { app: name };
  const spec = { serviceAccountName, containers: [{ name: 'main', image: 'sandbox.invalid/main' }] };
  const rest = { spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } } };
  return object(
    'apps/v1',
    'Deployment',
    { namespace: within, name },
    { ...rest, status: { replicas: 1, readyReplicas: 1 } },
  );
}

/** An account with the rights that Capsule gives a Tenant's owner. */
async function ownerOf(name: string, clusterWide = [{ resources: ['namespaces'], verbs: ['create', 'patch'] }]) {
  const owner = await sandbox.serviceAccount(clusterWide);
  const rules = [
    { resources: ['configmaps', 'secrets', 'rolebindings'], verbs: ['*'] },
    { resources: ['namespaces'], verbs: ['get', 'delete'] },
  ];
  await owner.grant(rules, name);
  return { KUBECONFIG: owner.kubeconfig };
}

it.concurrent(
  'deletes held objects in order while all that their controllers need is there, then the namespace',
  async () => {
    const [acme] = await sandbox.apply(tenant('acme'));
    await sandbox.apply(namespace('pr-1', { tenant: acme }), namespace('pr-empty'), namespace('argocd'));
    const inside = (name: string, rest = {}) => ({ namespace: 'pr-1', name, ...rest });
    const [stack] = await sandbox.apply(
      object('v1', 'ConfigMap', inside('stack', { ownerReferences: [ownerReference(acme)] })),
    );
    const ownerReferences = [ownerReference(stack)];
    const [login, user, operator, topic, cluster, orders, nightly, data] = await sandbox.apply(
      object('v1', 'Secret', inside('login', { ownerReferences })),
      object(USERS, 'User', inside('bot', { ownerReferences, finalizers: [CROSSPLANE] })),
      deployment('pr-1', 'events-entity-operator'),
      object(TOPICS, 'KafkaTopic', inside('orders', { finalizers: [STRIMZI] })),
      temporalCluster('pr-1', 'own'),
      temporalNamespace('pr-1', 'orders', { cluster: 'own' }),
      temporalSchedule('pr-1', 'nightly', { temporalNamespace: 'orders' }),
      claim('pr-1', 'data'),
      clusterSecret('argocd', 'pruned', {
        namespaces: ['default', 'pr-1'],
        annotations: { 'tenure.dev/prune': 'missing' },
      }),
    );

    const trial = await teardown(['pr-1', '--dry-run']);
    expect(trial).toMatchObject({ code: 0, stdout: expect.stringContaining('Nothing was changed') });
    for (const line of [
      /1\. +TemporalSchedule pr-1\/nightly[^]*2\. +TemporalNamespace pr-1\/orders[^]*3\. +Namespace pr-1/,
      /destroys +TemporalNamespace pr-1\/orders: .*Temporal namespace orders/,
      /warning +Secret argocd\/pruned: Argo CD's list includes namespace pr-1/,
    ])
      expect(trial.stdout).toMatch(line);
    expect(await Promise.all([stack, user, topic, nightly, namespace('pr-1')].map(isLive))).not.toContain(false);

    const [result] = await Promise.all([
      outcomes(['pr-1', 'pr-empty', 'pr-never', '--yes']),
      finalize(user, login).then(async () => expect(await sandbox.read(stack)).toBeUndefined()),
      finalize(topic, operator),
      finalize(nightly, orders),
      finalize(orders, cluster, data),
    ]);
    expect(result).toMatchObject({ code: 0, namespaces: Array(3).fill({ outcome: 'Gone' }), unchecked: [] });
    expect(result['pr-1'].deleted.map(({ kind }) => kind).sort()).toEqual([
      'ConfigMap',
      'KafkaTopic',
      'TemporalNamespace',
      'TemporalSchedule',
      'User',
    ]);
    expect([await sandbox.read(namespace('pr-1')), await isLive(acme)]).toEqual([undefined, true]);
    const writes = sandbox.writes({ service: 'teardown', namespace: 'pr-1' });
    expect(writes.filter(({ verb, resource }) => verb !== 'delete' || /secrets|claims/.test(resource))).toEqual([]);
  },
);

it.concurrent("stops at an object that hangs, and carries on when run again, with only an owner's rights", async () => {
  await createNamespaces(sandbox, 'pr-2');
  const [held] = await sandbox.apply(configMap('pr-2', 'held', CLEANUP));
  const owner = await ownerOf('pr-2');
  expect(await outcomes(['pr-2', '--yes', '--strict', UNCHECKED], owner)).toMatchObject({
    code: 1,
    'pr-2': { outcome: 'Refused', message: expect.stringContaining('--strict') },
    unchecked: expect.arrayContaining([{ what: 'pods in pr-2', why: expect.stringContaining('forbidden') }]),
  });
  expect(await isLive(held)).toBe(true);

  const { code, stdout } = await teardown(['pr-2', '--yes', UNCHECKED, '--timeout', '3s'], {
    ...owner,
    GITHUB_ACTIONS: 'true',
  });
  expect(code).toBe(1);
  expect(stdout.match(/Could not read/g)).toHaveLength(1);
  expect(stdout).toMatch(/pr-2 hangs.*It is still live[^]*ConfigMap pr-2\/held will not finish.*FinalizerPending/);
  expect(stdout).toMatch(/^::error title=tenure teardown::Namespace pr-2 hangs\. .*ConfigMap pr-2\/held/m);
  expect([await isLive(namespace('pr-2')), (await sandbox.read(held)).metadata.finalizers]).toEqual([true, [CLEANUP]]);

  await release(held);
  expect(await teardown(['pr-2', '--yes', UNCHECKED], owner)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('is gone'),
  });
  expect(await sandbox.read(namespace('pr-2'))).toBeUndefined();
});

it.concurrent(
  'does not exit 0 while a volume remains, also when it is run again after the namespace has gone',
  async () => {
    await createNamespaces(sandbox, 'pr-disk');
    const [data] = await sandbox.apply(claim('pr-disk', 'data', { volume: 'pr-disk' }));
    const disk = volume('pr-disk', { annotations: { 'pv.kubernetes.io/provisioned-by': 'sandbox.invalid' } });
    const claimRef = { namespace: 'pr-disk', name: 'data', uid: data.metadata.uid };
    await sandbox.apply({ ...disk, spec: { ...disk.spec, claimRef, persistentVolumeReclaimPolicy: 'Delete' } });
    await deleteNamespaces(sandbox, 'pr-disk');
    await untilGone(sandbox, 'pr-disk');

    expect(await outcomes(['pr-disk', '--yes', '--timeout', '1s'])).toMatchObject({
      code: 1,
      'pr-disk': { outcome: 'Stuck', state: 'Gone', hanging: [{ kind: 'PersistentVolume', name: 'pr-disk' }] },
    });
    await sandbox.remove(disk);
    expect(await outcomes(['pr-disk', '--yes'])).toMatchObject({ code: 0, 'pr-disk': { outcome: 'Gone' } });
  },
);

it.concurrent('refuses a namespace that owns another, which the garbage collector would delete', async () => {
  const [parent] = await sandbox.apply(namespace('pr-parent'));
  await sandbox.apply(object('v1', 'Namespace', { name: 'pr-child', ownerReferences: [ownerReference(parent)] }));
  expect(await outcomes(['pr-parent', '--yes'])).toMatchObject({
    code: 1,
    'pr-parent': {
      outcome: 'Refused',
      breaks: [expect.stringMatching(/^Namespace pr-child: .*pr-parent owns this object/)],
    },
  });
  expect(await isLive(parent)).toBe(true);

  const { findings } = await report(sandbox, ['explain', 'pr-parent']);
  await followRemedy(sandbox, 'DeletionRisk', findings[0]);
  expect(await outcomes(['pr-parent', '--dry-run'])).toMatchObject({ code: 0, 'pr-parent': { breaks: [] } });
});

it.concurrent("warns of the namespace's own finalizer, if its controller is scaled to zero", async () => {
  const finalizers = ['example.org/registered'];
  const entry = {
    finalizers,
    controller: { name: 'the registrar', workloads: ['registrar'] },
    forcing: { leaves: 'cluster', effect: 'leaves its record' },
  };
  await sandbox.apply(namespace('pr-marked', { finalizers }), namespace('registry'));
  const [registrar] = await sandbox.apply(deployment('registry', 'registrar'));
  await sandbox.patch(registrar, { spec: { replicas: 0 } });
  expect(await outcomes(['pr-marked', '--dry-run'], { TENURE_FINALIZERS: JSON.stringify([entry]) })).toMatchObject({
    code: 0,
    'pr-marked': { warnings: [expect.stringMatching(/controller is not working.*registered.*scaled to zero/)] },
  });
});

it.concurrent('waits for the end if someone else deletes the namespace while a step is held', async () => {
  await createNamespaces(sandbox, 'pr-raced');
  const [held] = await sandbox.apply(configMap('pr-raced', 'held', CLEANUP));
  const owner = await ownerOf('pr-raced');
  const running = outcomes(['pr-raced', '--yes', UNCHECKED], owner);
  await eventually(async () => !(await isLive(held)));
  await sandbox.remove(namespace('pr-raced'));
  await eventually(() => sandbox.requests({ service: 'teardown', name: 'pr-raced', verb: 'patch' }).length > 0);
  await release(held);
  expect(await running).toMatchObject({ code: 0, 'pr-raced': { outcome: 'Gone' } });
});

it.concurrent('never takes a refused probe for a namespace that is gone', async () => {
  await sandbox.apply(namespace('pr-3', { finalizers: [CLEANUP] }));
  expect(await outcomes(['pr-3', 'pr-never', '--yes', UNCHECKED], await ownerOf('pr-3', []))).toMatchObject({
    code: 1,
    namespaces: [{ outcome: 'Unknown' }, { outcome: 'Refused', state: 'Unknown' }],
  });
});

it.concurrent('refuses before it deletes anything, and one refusal does not stop another namespace', async () => {
  const ignore = { annotations: { 'tenure.dev/ignore': 'true' } };
  const expected = {
    default: /belongs to Kubernetes/,
    'kube-public': /belongs to Kubernetes/,
    configured: /Tenure's own/,
    installed: /Tenure's own namespace: it holds Deployment installed\/watcher/,
    ignored: /Namespace ignored: It is annotated/,
    'has-ignored': /ConfigMap has-ignored\/kept: It is annotated/,
    hooks: /Webhook nowhere\.example\.com calls Service hooks\/hook.*--allow-breakage/,
    workflows: /TemporalCluster workflows\/prod: Other namespaces use it: TemporalNamespace shop\/billing/,
    twin: /same Temporal data as shop\/billing/,
    backups:
      /Deployment backups\/agent: This workload is the controller.* other namespaces, such as Backup shop\/nightly/,
    protected: /cannot delete namespaces protected.*not this one/,
    'has-protected': /cannot delete configmaps has-protected\/kept.*not this one/,
  };
  const names = Object.keys(expected);
  await createNamespaces(sandbox, ...names.slice(2), 'shop', 'pr-4');
  const held = await sandbox.apply(...names.slice(2).map((name) => configMap(name, 'held', CLEANUP)));
  const cluster = { namespace: 'workflows', name: 'prod' };
  const installed = deployment('installed', 'watcher');
  const labels = { protected: 'true' };
  const rules = [{ apiGroups: ['backup.example.org'], resources: ['backups', 'backups/status'], verbs: ['*'] }];
  await sandbox.serviceAccount(rules, { namespace: 'backups', name: 'agent' });
  await sandbox.apply(
    { ...installed, metadata: { ...installed.metadata, labels: { 'app.kubernetes.io/name': 'tenure' } } },
    namespace('ignored', ignore),
    object('v1', 'ConfigMap', { namespace: 'has-ignored', name: 'kept', finalizers: [CLEANUP], ...ignore }),
    serviceWebhook('nowhere', 'CREATE', { namespace: 'hooks', name: 'hook' }),
    temporalCluster('workflows', 'prod'),
    temporalNamespace('shop', 'billing', { cluster }),
    temporalNamespace('twin', 'billing', { cluster }),
    deployment('backups', 'agent', 'agent'),
    object('backup.example.org/v1', 'Backup', { namespace: 'shop', name: 'nightly' }),
    namespace('protected', { labels }),
    object('v1', 'ConfigMap', { namespace: 'has-protected', name: 'kept', finalizers: [CLEANUP], labels }),
  );
  await sandbox.startWebhook({
    ...{ resources: ['namespaces', 'configmaps'], operations: ['DELETE'], objectSelector: { matchLabels: labels } },
    review: () => 'not this one',
  });

  const result = await outcomes([...names, 'pr-4', '--yes'], { TENURE_NAMESPACE: 'configured' });
  for (const [name, words] of Object.entries(expected))
    expect(result[name]).toMatchObject({ name, outcome: 'Refused', message: expect.stringMatching(words) });
  expect(result).toMatchObject({ code: 1, 'pr-4': { outcome: 'Gone' } });
  expect(await Promise.all([...held, ...names.map((name) => namespace(name))].map(isLive))).not.toContain(false);

  expect((await outcomes(['hooks', 'ignored', '--allow-breakage', '--dry-run'])).namespaces).toMatchObject([
    { outcome: 'Planned', breaks: [expect.stringContaining('hooks/hook')] },
    { outcome: 'Refused' },
  ]);
});

it.concurrent('stops at an object that is made again where Capsule would strip it, and names its maker', async () => {
  const [initech] = await sandbox.apply(tenant('initech'));
  await sandbox.apply(namespace('pr-5', { tenant: initech }));
  const annotations = { 'argocd.argoproj.io/tracking-id': 'preview:/ConfigMap:pr-5/synced' };
  const synced = object('v1', 'ConfigMap', { namespace: 'pr-5', name: 'synced', finalizers: [CLEANUP], annotations });
  // The second object holds the teardown until the first is back.
  await sandbox.apply(synced, configMap('pr-5', 'slow', CLEANUP));
  const running = outcomes(['pr-5', '--yes']);
  await finalize(synced);
  await sandbox.apply(synced);
  expect(await running).toMatchObject({
    code: 1,
    'pr-5': { outcome: 'Stuck', message: expect.stringContaining('pr-5/synced was made again by Argo CD (preview)') },
  });
  expect([await isLive(synced), await isLive(namespace('pr-5'))]).toEqual([true, true]);
});

it.concurrent('asks first, and deletes nothing that was replaced or protected while it asked', async () => {
  const names = ['pr-6', 'pr-7', 'pr-8'];
  await createNamespaces(sandbox, ...names);
  const replaced = configMap('pr-7', 'held', CLEANUP);
  await sandbox.apply(replaced);
  const ask = () => onTerminal(['teardown', ...names], { KUBECONFIG: sandbox.kubeconfig });
  expect(await teardown(names)).toMatchObject({ code: 2, stderr: expect.stringContaining('pass --yes') });
  expect(await ask().answer('n')).toMatchObject({ code: 1, output: expect.stringContaining('pr-6 was kept') });

  const { code, output } = await ask().answer('y', async () => {
    await deleteNamespaces(sandbox, 'pr-6');
    await eventually(async () => !(await sandbox.read(namespace('pr-6'))));
    await release(replaced);
    await sandbox.remove(replaced);
    await sandbox.apply(
      namespace('pr-6'),
      replaced,
      namespace('pr-8', { annotations: { 'tenure.dev/ignore': 'true' } }),
    );
  });
  expect(code).toBe(1);
  expect(output).toMatch(/pr-6 is refused[^]*It was deleted and made again[^]*held was made again[^]*pr-8 is refused/);
  expect(await Promise.all([replaced, ...names.map((name) => namespace(name))].map(isLive))).not.toContain(false);
});

it.concurrent('names the UID in each deletion, so one that arrives late misses a successor', async () => {
  await createNamespaces(sandbox, 'pr-9', 'pr-10');
  const held = configMap('pr-10', 'held', CLEANUP);
  await sandbox.apply(held);
  const replace = async (target) => {
    await release(target);
    await sandbox.remove(target);
    await eventually(async () => !(await sandbox.read(target)));
    await sandbox.apply(target);
  };
  // A request that is held for too long is sent again, and then waits for the same replacement.
  const replacing = {};
  const proxy = await sandbox.startProxy(async ({ method, path, body }) => {
    if (method === 'DELETE' && !body.includes('dryRun'))
      await (replacing[path] ??= replace(path.endsWith('held') ? held : namespace('pr-9')));
  });
  expect(await outcomes(['pr-9', 'pr-10', '--yes'], { KUBECONFIG: proxy.kubeconfig })).toMatchObject({ code: 1 });
  expect(await Promise.all([held, namespace('pr-9'), namespace('pr-10')].map(isLive))).toEqual([true, true, true]);
});

it.concurrent('deletes nothing after a bad name, or a list that the API server failed to serve', async () => {
  await createNamespaces(sandbox, 'pr-11');
  expect(await teardown(['pr-11', '*', '--yes'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"*" is not'),
  });
  const proxy = await sandbox.startProxy(({ path }) => (path.endsWith('/apiservices') ? { status: 500 } : undefined));
  expect(await outcomes(['pr-11', '--yes'], { KUBECONFIG: proxy.kubeconfig })).toMatchObject({ code: 2 });
  proxy.intercept = ({ path }) => (path.endsWith('/kafkatopics') ? { status: 500 } : undefined);
  expect(await outcomes(['pr-11', '--yes'], { KUBECONFIG: proxy.kubeconfig })).toMatchObject({
    code: 1,
    unchecked: [{ what: 'kafkatopics.kafka.strimzi.io in pr-11' }],
  });
  expect(await isLive(namespace('pr-11'))).toBe(true);
});

it.concurrent(
  'refuses an owner who may not list a kind that guards data, until the printed role is granted',
  async () => {
    await createNamespaces(sandbox, 'pr-12');
    const [orders] = await sandbox.apply(temporalNamespace('pr-12', 'pr-12', { cluster: 'none' }));
    const owner = await ownerOf('pr-12');
    const refused = (await outcomes(['pr-12', '--yes'], owner))['pr-12'];
    expect(refused).toMatchObject({
      outcome: 'Refused',
      message: expect.stringMatching(/temporalnamespaces.*--allow-unchecked/),
    });
    expect(await paste(sandbox, refused.remedies[0].command)).toMatchObject({ code: 0 });
    await eventually(async () => {
      const { code, stdout } = await teardown(['pr-12', '--dry-run'], owner);
      expect(stdout).toMatch(/^Plan for pr-12\n( {2}not checked .*\n)+ {2}1\. +TemporalNamespace/);
      expect(stdout).toMatch(/Argo CD stops deploying/);
      expect(stdout).toMatch(/workflows and their history are destroyed too/);
      expect(code).toBe(0);
    });
    expect(await isLive(orders)).toBe(true);
  },
);

it.concurrent.each(['Namespace', 'ConfigMap'])(
  'stops before the next step when a %s gets tenure.dev/ignore',
  async (kind) => {
    const name = `late-${kind.toLowerCase()}`;
    await createNamespaces(sandbox, name);
    const [first] = await sandbox.apply(configMap(name, 'first', CLEANUP));
    const metadata = {
      namespace: name,
      name: 'second',
      finalizers: [CLEANUP],
      ownerReferences: [ownerReference(first)],
    };
    const [secret, second] = await sandbox.apply(
      object('v1', 'Secret', { namespace: name, name: 'login', ownerReferences: metadata.ownerReferences }),
      object('v1', 'ConfigMap', metadata),
    );
    const running = outcomes([name, '--yes']);
    await untilDeleting(first);
    await sandbox.patch(kind === 'Namespace' ? namespace(name) : second, {
      metadata: { annotations: { 'tenure.dev/ignore': 'true' } },
    });
    await eventually(async () => expect((await sandbox.read(first)).metadata.finalizers).toEqual([CLEANUP]));
    await release(first);
    expect((await running)[name]).toMatchObject({
      outcome: 'Refused',
      message: expect.stringContaining('is annotated'),
    });
    expect(await Promise.all([secret, second, namespace(name)].map(isLive))).toEqual([true, true, true]);
  },
);

it.concurrent('explain tells a locked-out owner what to ask for, and follows the deletion to its end', async () => {
  await createNamespaces(sandbox, 'locked');
  const [held] = await sandbox.apply(configMap('locked', 'held', 'example.com/locked'));
  const env = await ownerOf('locked');
  await deleteNamespaces(sandbox, 'locked');
  await conditionsSay(sandbox, 'locked', /SomeFinalizersRemain/);
  await eventually(async () =>
    expect((await sandbox.cli(['explain', 'locked'], { env })).stdout).toMatch(
      /is Terminating[^]*example\.com\/locked[^]*RoleBindings[^]*Ask a cluster administrator.*\n +tenure explain locked/,
    ),
  );
  const probes = () => sandbox.requests({ service: 'explain', verb: 'patch', name: 'locked' }).length;
  const before = probes();
  const waiting = sandbox.cli(['explain', 'locked', '--wait'], { env });
  await eventually(() => probes() > before + 1);
  await release(held);
  await sandbox.patch(namespace('locked'), { metadata: { annotations: { poked: 'true' } } }).catch(() => undefined);
  expect(await waiting).toMatchObject({ code: 0, stdout: 'Namespace locked is gone.\n' });
});

it.concurrent('explain names an ArgoCD that takes Applications from a Terminating namespace', async () => {
  await createNamespaces(sandbox, 'gitops', 'team-a');
  const instance = (name: string, ...sourceNamespaces: string[]) =>
    object('argoproj.io/v1beta1', 'ArgoCD', { namespace: 'gitops', name }, { spec: { sourceNamespaces } });
  await sandbox.apply(instance('apps', 'team-*'), instance('other', 'team-b'), configMap('team-a', 'held', CLEANUP));
  await deleteNamespaces(sandbox, 'team-a');
  await conditionsSay(sandbox, 'team-a', /SomeFinalizersRemain/);
  const { findings } = await report(sandbox, ['explain', 'team-a']);
  expect(findings.filter(({ object }) => object.kind === 'ArgoCD')).toMatchObject([
    { object: { name: 'apps' }, causes: [{ reason: 'NamespaceStuck', causes: [{ object: { name: 'held' } }] }] },
  ]);
});

// This test runs alone. It scales Temporal's operator to zero, and would see the Temporal objects that others delete.
it('explain lists each finalizer of a live namespace, and warns of those that would hang', async () => {
  const [globex] = await sandbox.apply(tenant('globex', { status: tenantStatus(['calm']) }));
  await sandbox.apply(namespace('calm', { tenant: globex }));
  await createNamespaces(sandbox, 'risky', 'earlier', 'operators');
  const rules = (plural: string) => [
    { apiGroups: ['temporal.io'], resources: [plural, `${plural}/status`], verbs: ['*'] },
  ];
  await sandbox.serviceAccount([...rules('temporalnamespaces'), ...rules('temporalschedules')], {
    namespace: 'operators',
    name: 'temporal-operator',
  });
  const [operator, earlier] = await sandbox.apply(
    deployment('operators', 'temporal-operator', 'temporal-operator'),
    object('v1', 'Secret', { namespace: 'earlier', name: 'first', finalizers: ['example.org/never'] }),
    object('v1', 'Secret', { namespace: 'risky', name: 'next', finalizers: ['example.org/never'] }),
    temporalCluster('operators', 'shared'),
    temporalNamespace('calm', 'calm', { cluster: { namespace: 'operators', name: 'shared' } }),
    temporalSchedule('risky', 'nightly', { temporalNamespace: 'orders' }),
    object(
      'backup.example.org/v1',
      'Backup',
      { namespace: 'risky', name: 'archive', finalizers: ['example.org/archive'] },
      { spec: { login: 'next' } },
    ),
    deployment('risky', 'events-entity-operator'),
    object(TOPICS, 'KafkaTopic', { namespace: 'risky', name: 'topic', finalizers: [STRIMZI] }),
  );
  await sandbox.remove(earlier);
  const archiver = {
    finalizers: ['example.org/archive'],
    controller: { name: 'the archiver' },
    forcing: { leaves: 'data', effect: 'leaves the archive' },
    needs: [{ resource: 'secrets', name: 'spec.login' }],
  };
  const risks = async (name: string) => {
    const { code, findings } = await report(sandbox, ['explain', name], {
      TENURE_STUCK_AFTER: name === 'calm' ? '1h' : '0',
      TENURE_FINALIZERS: JSON.stringify([archiver]),
    });
    const own = findings.filter(({ reason }) => reason === 'DeletionRisk');
    return { code, ...Object.fromEntries(own.map((each) => [each.object.name, each])) };
  };
  const says = (severity: string, words: RegExp) => ({ severity, message: expect.stringMatching(words) });

  expect(await risks('risky')).toMatchObject({
    code: 1,
    next: says('warning', /already holds Secret earlier\/first/),
    nightly: says('info', /has finalizer/),
    archive: says('warning', /needs secrets\/next/),
    topic: says('warning', /runs inside it/),
  });
  const calm = await risks('calm');
  expect(calm).toMatchObject({
    code: 0,
    calm: says('info', /operators\/temporal-operator, is running.*Capsule will remove the finalizer/),
    globex: says('info', /no spec\.preventDeletion.*deletes namespace calm/),
  });
  await followRemedy(sandbox, 'DeletionRisk', calm.calm);
  await followRemedy(sandbox, 'DeletionRisk', calm.globex);
  await sandbox.patch(operator, { spec: { replicas: 0 } });
  expect(await risks('calm')).toEqual({ code: 1, calm: expect.objectContaining(says('warning', /scaled to zero/)) });
});
