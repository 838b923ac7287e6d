import {
  application,
  claim,
  crd,
  eventually,
  namespace,
  ownerReference,
  tenant,
  tenantStatus,
  useSandbox,
  volume,
} from '../support';
import { accountWith, deleting, lease, workload } from '../support/operators';
import { commandsIn, followRemedy, paste } from '../support/remedies';
import {
  causesOf,
  CLEANUP,
  conditionsSay,
  configMap,
  createNamespaces,
  deleteNamespaces,
  label,
  object,
  pod,
  report,
} from '../support/stuck';
import { onTerminal } from '../support/terminal';

// Everything is staged first, and one `doctor` looks at it. A test that changes something has objects of its own.
const sandbox = useSandbox();
const ARGO_CD = 'resources-finalizer.argocd.argoproj.io';
const PASSWORD = 'hunter2-in-a-condition';
/** No output may show this, or pass the runners' commands on. */
const LEAKY = 'dial postgres://admin:s3cr3t@db with Bearer s3cr3t ##[error]a ##vso[task.complete]b';
const [HOUR, DAY] = [3_600_000, 86_400];
const AT_ANY_AGE = { TENURE_STUCK_AFTER: '0' };
let doctor, text;

/** An operator that no catalogue knows, with one kind: `Anvil` is in `api.anvil.test`, and run by `anvil-operator`. */
function operator(word: string) {
  const [group, home, name] = [`api.${word}.test`, `${word}-system`, `${word}-operator`];
  const kind = word[0].toUpperCase() + word.slice(1);
  const rules = (verbs: string[]) => [{ apiGroups: [group], resources: [`${word}s`, `${word}s/status`], verbs }];
  return {
    ...{ group, home, name, kind },
    finalizer: `${group}/cleanup`,
    definition: crd(`${group}/v1`, kind),
    account: (within = home, verbs = ['*']) => accountWith(within, name, rules(verbs)),
    runs: (options = {}, within = home) => workload(within, name, { account: name, ...options }),
    instance: (id = 'one', rest = {}, within = 'shop') =>
      object(`${group}/v1`, kind, { namespace: within, name: id, finalizers: [`${group}/cleanup`] }, rest),
  };
}

/** The binding stays when an operator's namespace is deleted, and its account does not. */
const dangling = (each, within = each.home) => each.account(within).slice(1);
const withLapsedLease = (each, holder = `${each.name}-5d8f7c6b9-x2x7k_1`) => [
  ...each.account(),
  lease(each.home, `ab12.${each.group}`, holder, HOUR),
];
const idle = (each, apiVersion: string, kind: string, spec: object, metadata = {}) => [
  ...withLapsedLease(each),
  object(apiVersion, kind, { namespace: each.home, name: each.name, ...metadata }, { spec }),
];
/** Its Helm release was in a namespace that is gone. */
function fromHelm({ definition, name }) {
  const annotations = { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': 'removed' };
  return { ...definition, metadata: { ...definition.metadata, annotations } };
}
const helmRecord = ({ name }, kind: string, status = 'deployed') =>
  object('v1', kind, { namespace: 'default', name, labels: { owner: 'helm', name, status } });
const OPERATORS = {
  anvil: ['Running', (each) => [...each.account(), each.runs()]],
  bellow: ['NotReady', (each) => [...each.account(), each.runs({ ready: 0 })]],
  chisel: ['ScaledToZero', (each) => [...each.account(), each.runs({ replicas: 0 })]],
  drill: ['Forbidden', (each) => [...each.account(each.home, ['get', 'list']), each.runs()]],
  easel: ['Gone', dangling],
  // Only its Deployment was deleted.
  forge: [
    'Gone',
    (each) => [...each.account(), lease(each.home, 'ab12.forge.test', `${each.name}-5d8f7c6b9-x2x7k_1`, HOUR)],
  ],
  // It moved to another namespace.
  gouge: ['Running', (each) => [...dangling(each, 'before'), ...each.account(), each.runs()]],
  // It runs outside the cluster: with its own account, with a Lease, or with no trace at all.
  hammer: ['Unknown', (each) => each.account()],
  ingot: ['Unknown', (each) => [...dangling(each), lease(each.home, 'cd34.ingot.test', 'laptop_1', 0, DAY)]],
  jig: ['Unknown', () => []],
  // Two workloads have the same rights, and different states.
  kiln: [
    'Unknown',
    (each) => [...each.account(), each.runs(), ...each.account('shop'), each.runs({ replicas: 0 }, 'shop')],
  ],
  // It released its Lease as it shut down.
  level: ['Gone', (each) => withLapsedLease(each, '')],
  // It is hosted, and a deleted preview has left the binding of its own account.
  mill: [
    'Unknown',
    (each) =>
      accountWith('pr-7', 'mill-deployer', [{ apiGroups: [each.group], resources: ['*'], verbs: ['*'] }]).slice(1),
  ],
  // It has no Pod just now.
  nut: [
    'Unknown',
    (each) => {
      const template = { spec: { ...each.runs().spec.template.spec, restartPolicy: 'Never' } };
      return idle(each, 'batch/v1', 'CronJob', { schedule: '@yearly', jobTemplate: { spec: { template } } });
    },
  ],
  oiler: ['Unknown', (each) => idle(each, 'serving.test/v1', 'Runner', each.runs().spec)],
  plane: [
    'Unknown',
    (each) => {
      // The garbage collector leaves a dependent alone while its owner's kind is not served.
      const owner = { apiVersion: 'unserved.test/v1', kind: 'Rollout', name: each.name, uid: '1', controller: true };
      const metadata = { name: `${each.name}-5d8f7c6b9`, ownerReferences: [owner] };
      return idle(each, 'apps/v1', 'ReplicaSet', each.runs({ replicas: 0 }).spec, metadata);
    },
  ],
  // Its chart gives its role to the `default` account.
  vise: [
    'Forbidden',
    (each) => [
      ...accountWith(each.home, 'default', each.account(each.home, ['get'])[1].rules),
      workload(each.home, each.name),
    ],
  ],
  // Helm has uninstalled it, or still has a record of it in another namespace.
  quoin: ['Gone', (each) => [fromHelm(each), helmRecord(each, 'Secret', 'uninstalled')]],
  sander: ['Unknown', (each) => [fromHelm(each), helmRecord(each, 'Secret')]],
  trowel: ['Unknown', (each) => [fromHelm(each), helmRecord(each, 'ConfigMap')]],
};

async function stageOperators() {
  await sandbox.apply(
    crd('serving.test/v1', 'Runner'),
    ...accountWith('default', 'gitops', [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]),
    workload('default', 'gitops-controller', { account: 'gitops' }),
  );
  const stage = async ([word, [, objects]]) => {
    const each = operator(word);
    await sandbox.apply(each.definition, namespace(each.home), ...objects(each));
    await deleting(sandbox, each.instance());
  };
  await Promise.all(Object.entries(OPERATORS).map(stage));
}

const bucket = object(
  's3.services.k8s.aws/v1alpha1',
  'Bucket',
  { namespace: 'shop', name: 'uploads', finalizers: ['finalizers.s3.services.k8s.aws/Bucket'] },
  {
    spec: { name: 'shop-uploads-eu' },
    status: {
      conditions: [
        { type: 'ACK.Recoverable', status: 'True', message: `BucketNotEmpty \x1b[2J${PASSWORD} ${LEAKY}` },
        { type: 'ACK.Terminal', status: 'False', message: 'not this one' },
      ],
    },
  },
);

async function stageCloud() {
  await sandbox.apply(
    crd(bucket.apiVersion, 'Bucket'),
    workload('default', 'ack-s3-controller'),
    workload('default', 'ack-rds-controller', { replicas: 0 }),
  );
  const { apiVersion, kind, metadata } = await deleting(sandbox, bucket);
  const involvedObject = { apiVersion, kind, namespace: 'shop', name: 'uploads', uid: metadata.uid };
  await sandbox.apply(
    object(
      'v1',
      'Event',
      { namespace: 'shop', name: 'denied' },
      { involvedObject, type: 'Warning', reason: 'AccessDenied', message: `ask IAM: ${LEAKY}` },
    ),
  );

  const apiVersionOfUser = 'user.keycloak.m.crossplane.io/v1alpha1';
  const message = 'cannot apply ProviderConfigUsage: namespace identity is being terminated';
  await sandbox.apply(
    crd(apiVersionOfUser, 'User'),
    namespace('identity'),
    workload('default', 'provider-keycloak-6f1c2d'),
    object(
      apiVersionOfUser,
      'User',
      {
        namespace: 'identity',
        name: 'bot',
        finalizers: ['finalizer.managedresource.crossplane.io'],
        annotations: { 'crossplane.io/external-name': 'ci-bot' },
      },
      { status: { conditions: [{ type: 'Synced', status: 'False', message }] } },
    ),
  );
}

const project = (name: string, ...finalizers: string[]) =>
  object('argoproj.io/v1alpha1', 'AppProject', { namespace: 'argocd', name, finalizers });

async function stageArgoCd() {
  const orphaned = application('argocd', 'orphaned', { spec: { project: 'removed' } });
  const resources = [{ group: 'apps', version: 'v1', kind: 'Deployment', namespace: 'shop', name: 'web' }];
  await sandbox.apply(
    crd('argoproj.io/v1alpha1', 'AppProject'),
    namespace('argocd'),
    workload('argocd', 'argocd-application-controller', { kind: 'StatefulSet' }),
    application('argocd', 'member', { spec: { project: 'retiring' } }),
  );
  await deleting(sandbox, {
    ...orphaned,
    metadata: { ...orphaned.metadata, finalizers: [ARGO_CD] },
    status: { resources },
  });
  await deleting(sandbox, project('retiring', ARGO_CD));

  await createNamespaces(sandbox, 'apps-blue', 'other-argocd');
  await sandbox.apply(
    crd('argoproj.io/v1alpha1', 'ApplicationSet'),
    application('apps-blue', 'guest', { spec: { project: 'shared' } }),
    application('other-argocd', 'stranger', { spec: { project: 'shared' } }),
  );
  await deleting(sandbox, { ...project('shared', ARGO_CD), spec: { sourceNamespaces: ['apps-*'] } });

  const spec = {
    syncPolicy: { applicationsSync: 'create-only' },
    strategy: { type: 'RollingSync', deletionOrder: 'Reverse' },
  };
  const metadata = { namespace: 'argocd', name: 'fleet', finalizers: [ARGO_CD] };
  const set = await deleting(sandbox, object('argoproj.io/v1alpha1', 'ApplicationSet', metadata, { spec }));
  const kept = application('argocd', 'kept');
  await sandbox.apply({ ...kept, metadata: { ...kept.metadata, ownerReferences: [ownerReference(set)] } });
}

async function stageMachine() {
  const version = 'cluster.x-k8s.io/v1beta2';
  await sandbox.apply(crd(version, 'Cluster'), crd(version, 'Machine'), workload('default', 'capi-controller-manager'));
  await sandbox.apply(object(version, 'Cluster', { namespace: 'shop', name: 'edge' }, { spec: { paused: true } }));
  const metadata = {
    ...{ namespace: 'shop', name: 'edge-1', finalizers: ['machine.cluster.x-k8s.io'] },
    annotations: { 'cluster.x-k8s.io/paused': '' },
  };
  await deleting(sandbox, object(version, 'Machine', metadata, { spec: { clusterName: 'edge', providerID: 'vm-1' } }));
}

async function stageClaim() {
  await eventually(
    async () => !!(await sandbox.read(object('v1', 'ServiceAccount', { namespace: 'shop', name: 'default' }))),
  );
  const [, , data, database] = await sandbox.apply(
    object('v1', 'Node', { name: 'lost' }),
    volume('disk'),
    claim('shop', 'data', { volume: 'disk' }),
    pod('shop', 'database', { claimName: 'data' }),
  );
  await sandbox.remove(database);
  await sandbox.remove(data);
  const { deletionTimestamp } = (await sandbox.read(database)).metadata;
  await eventually(() => Date.now() > Date.parse(deletionTimestamp) + 2000);
}

async function stageUninstalled() {
  const [scaledObjects] = await sandbox.apply(crd('keda.sh/v1alpha1', 'ScaledObject'));
  const [, , worker] = await sandbox.apply(
    crd('kafka.strimzi.io/v1beta2', 'KafkaTopic'),
    namespace('events'),
    object('keda.sh/v1alpha1', 'ScaledObject', { namespace: 'shop', name: 'worker' }, { spec: { minReplicaCount: 0 } }),
    workload('events', 'main-entity-operator'),
    workload('shop', 'other-entity-operator'),
    object('kafka.strimzi.io/v1beta2', 'KafkaTopic', {
      namespace: 'events',
      name: 'orders',
      finalizers: ['strimzi.io/topic-operator'],
    }),
  );
  await sandbox.patch(worker, { metadata: { finalizers: ['finalizer.keda.sh'] } }, { fieldManager: 'keda' });
  await sandbox.remove(scaledObjects);
  await eventually(async () => !!(await sandbox.read(worker)).metadata.deletionTimestamp);
}

async function stageTenant() {
  const [team] = await sandbox.apply(tenant('team', { finalizers: ['controller.projectcapsule.dev/finalize'] }));
  await sandbox.apply(
    namespace('team-web', { tenant: team }),
    configMap('team-web', 'a', CLEANUP),
    configMap('team-web', 'b', CLEANUP),
  );
  await sandbox.setStatus(team, tenantStatus(['team-web']));
  await sandbox.remove(team);
}

async function stageForeground() {
  const [parent] = await sandbox.apply(configMap('shop', 'parent'));
  const child = configMap('shop', 'child', 'example.com/child');
  const ownerReferences = [{ ...ownerReference(parent), blockOwnerDeletion: true }];
  const [made] = await sandbox.apply({ ...child, metadata: { ...child.metadata, ownerReferences } });
  await sandbox.remove(made);
  // A garbage collector that had not yet seen the child would let the parent go.
  await sandbox.cluster.controllerManager.freeze();
  await sandbox.remove(parent, { propagationPolicy: 'Foreground' });
}

beforeAll(async () => {
  await createNamespaces(sandbox, 'shop');
  await Promise.all(
    [stageOperators, stageCloud, stageArgoCd, stageMachine, stageClaim, stageUninstalled, stageTenant].map((stage) =>
      stage(),
    ),
  );
  const stuck = ['identity', 'events', 'team-web'];
  await deleteNamespaces(sandbox, ...stuck);
  for (const name of stuck) await conditionsSay(sandbox, name, /SomeFinalizersRemain/);
  await stageForeground();
  [doctor, { stdout: text }] = await Promise.all([
    report(sandbox, ['doctor']),
    sandbox.cli(['doctor'], { env: { TENURE_STUCK_AFTER: '0' } }),
  ]);
  await sandbox.cluster.controllerManager.thaw();
}, 240_000);

const stuckOf = ({ findings }, kind: string, name?: string) =>
  findings.find(
    ({ reason, object }) => reason === 'DeletionStuck' && object.kind === kind && object.name === (name ?? object.name),
  );
const pendingOn = (kind: string, name?: string) => stuckOf(doctor, kind, name).causes[0];
const chainOf = (cause) => [label(cause), ...(cause.causes?.length ? chainOf(cause.causes[0]) : [])];

it.concurrent.each(Object.entries(OPERATORS))(
  'finds the state of the %s operator, which no catalogue knows',
  async (word, [state]) => {
    const { kind, home, name } = operator(word);
    const found = state === 'Gone' || state === 'Unknown' ? undefined : { kind: 'Deployment', namespace: home, name };
    expect(stuckOf(doctor, kind).severity).toBe('warning');
    expect(pendingOn(kind).controller).toEqual({ state, workload: found });
    expect(pendingOn(kind).remedy.includes('tenure release')).toBe(found === undefined);
  },
);

it.concurrent('gives a step that suits each state', async () => {
  expect(commandsIn(pendingOn('Anvil').remedy)).toEqual([
    'kubectl logs deployment/anvil-operator -n anvil-system --all-containers --tail=200',
  ]);
  expect(pendingOn('Drill').message).toContain(
    'drill-system/drill-operator may neither update nor patch drills.api.drill.test',
  );
  for (const kind of ['Bellow', 'Chisel', 'Drill']) await followRemedy(sandbox, 'DeletionStuck', stuckOf(doctor, kind));
  expect((await sandbox.read(operator('chisel').runs())).spec.replicas).toBe(1);
});

it.concurrent('says Unknown, and checks no less, when it may not read what the search needs', async () => {
  const { kubeconfig } = await sandbox.serviceAccount([
    { apiGroups: ['api.easel.test'], resources: ['*'], verbs: ['*'] },
  ]);
  const { findings, unchecked } = await report(sandbox, [
    'explain',
    'easels/one',
    '-n',
    'shop',
    '--kubeconfig',
    kubeconfig,
  ]);
  expect(findings).toMatchObject([
    { causes: [{ controller: { state: 'Unknown' }, message: expect.stringContaining('could not be listed') }] },
  ]);
  expect(JSON.stringify(unchecked)).not.toMatch(/deployments|leases/);
});

it.concurrent("quotes the controller, names the bucket, and offers the project's way out", async () => {
  const { controller, message, remedy } = pendingOn('Bucket');
  expect(controller).toMatchObject({ state: 'Running', workload: { name: 'ack-s3-controller' } });
  expect(message).toMatch(
    /ACK\.Recoverable=True says: "BucketNotEmpty.*AccessDenied says: "ask IAM: .*: bucket shop-uploads-eu\.$/,
  );
  expect(message).not.toContain('not this one');
  expect(text).toContain('BucketNotEmpty \\x1b[2J');
  expect(remedy).not.toContain('tenure release');
  // ACK ignores a change of annotations, so the patch needs a restart to take effect soon.
  expect(commandsIn(remedy)[2]).toBe('kubectl rollout restart deployment/ack-s3-controller -n default');
  await followRemedy(sandbox, 'FinalizerPending', pendingOn('Bucket'), { only: /patch/ });
  expect((await sandbox.read(bucket)).metadata.annotations).toEqual({ 'services.k8s.aws/deletion-policy': 'retain' });
});

it.concurrent.each([[[]], [['-o', 'json']]])(
  'prints no credential, runner command or colour in CI: %j',
  async (format) => {
    const { stdout, stderr } = await sandbox.cli(['explain', 'buckets/uploads', '-n', 'shop', ...format], {
      env: { CI: 'true' },
    });
    expect(stdout.match(/postgres:\/\/REDACTED@db with Bearer REDACTED/g)?.length).toBeGreaterThanOrEqual(2);
    for (const forbidden of ['s3cr3t', '##[', '##vso[', '\x1b'])
      expect(stdout + stderr + text).not.toContain(forbidden);
  },
);

it.concurrent('says that a running controller can never finish in a Terminating namespace', async () => {
  expect(causesOf(doctor, 'identity')).toMatchObject([
    {
      controller: { state: 'Running' },
      message: expect.stringMatching(/Synced=False.*can never finish here.*external resource ci-bot/),
      remedy: expect.stringMatching(/kubectl logs.*You can .*delete by hand.*tenure release users/),
    },
  ]);
});

it.concurrent('says that a controller went with its namespace, though another namespace has one like it', async () => {
  expect(causesOf(doctor, 'events')[0].remedy).toMatch(/^Nothing will remove the finalizer/);
  expect(causesOf(doctor, 'events')).toMatchObject([
    { controller: { state: 'Gone' }, message: expect.stringContaining('its Pods were deleted too') },
  ]);
});

it.concurrent('follows each object to what it waits for, and reports none of those again', async () => {
  expect(chainOf(pendingOn('PersistentVolumeClaim'))).toEqual([
    'VolumeInUse PersistentVolumeClaim data',
    'PodNotTerminating Pod database',
  ]);
  expect(pendingOn('PersistentVolumeClaim').causes[0].message).toContain('Node lost, which is not ready');
  expect(chainOf(pendingOn('ConfigMap', 'parent'))).toEqual([
    'FinalizerPending ConfigMap parent',
    'FinalizerPending ConfigMap child',
  ]);
  expect(pendingOn('CustomResourceDefinition').causes).toMatchObject([
    { object: { name: 'worker' }, controller: { state: 'Gone' } },
  ]);
  expect(chainOf(pendingOn('Tenant'))).toEqual([
    'FinalizerPending Tenant team',
    'DependentRemains Namespace team-web',
    'NamespaceStuck Namespace team-web',
    'FinalizerPending ConfigMap a',
  ]);
  const reported = doctor.findings.map(({ object }) => object.name);
  expect(reported.filter((name) => ['database', 'child', 'worker', 'a', 'orders'].includes(name))).toEqual([]);

  const [member] = pendingOn('AppProject', 'retiring').causes;
  expect(member).toMatchObject({ object: { name: 'member' }, state: 'not being deleted' });
  await followRemedy(sandbox, 'DependentRemains', member);
});

it.concurrent('follows a project to the Applications of the namespaces that it permits, and of no others', async () => {
  expect(pendingOn('AppProject', 'shared').causes.map(label)).toEqual(['DependentRemains Application guest']);
});

it.concurrent("never offers to delete an ApplicationSet's live Applications, and warns that forcing does", async () => {
  const { causes, message, remedy } = pendingOn('ApplicationSet');
  expect(causes).toBeUndefined();
  expect(message).toContain('lets the garbage collector delete its Applications');
  expect(remedy).toMatch(/You can remove the ownerReference.*tenure release/);
});

it.concurrent('names an empty pause annotation and a paused parent, and offers no step that destroys', async () => {
  const { message, remedy } = pendingOn('Machine');
  const pauses = 'metadata.annotations[cluster.x-k8s.io/paused], spec.paused of Cluster shop/edge';
  expect(message).toContain(pauses);
  expect(remedy).toMatch(/^Find out why it was paused/);
  await followRemedy(sandbox, 'FinalizerPending', pendingOn('Machine'));

  const release = ['release', 'machines/edge-1', '-n', 'shop', '--finalizer', 'machine.cluster.x-k8s.io', '--yes'];
  const { stdout } = await sandbox.cli(release);
  expect(stdout).toContain(pauses);
  expect(remedy + stdout).not.toContain('destroys data');
  expect(JSON.stringify(await sandbox.kubectl(['get', 'events', '-n', 'shop']))).toContain(
    'May be destroyed: machine vm-1',
  );
});

it.concurrent("names an Application's missing project, and what releasing it would leave", async () => {
  const { message, causes } = pendingOn('Application');
  expect(message).toContain('running: Deployment shop/web.');
  expect(causes[0].remedy).toMatch(/^Restore AppProject argocd\/removed/);
  await sandbox.apply(project('removed'));
  await followRemedy(sandbox, 'DependencyMissing', causes[0]);
  const after = await report(sandbox, ['explain', 'app/orphaned', '-n', 'argocd']);
  expect(after).toMatchObject({ code: 1, object: { kind: 'Application', name: 'orphaned', state: 'Terminating' } });
  expect(after.findings.map(chainOf)).toEqual([
    ['DeletionStuck Application orphaned', 'FinalizerPending Application orphaned'],
  ]);
});

it.concurrent('shows one cause as one entry with one command, and counts what it shows', async () => {
  expect(text.match(/^\w+ {2}ConfigMap team-web.* {2}FinalizerPending$/gm)).toHaveLength(1);
  expect(text).toMatch(
    /also +ConfigMap team-web\/b.*\n(.+\n)*? +tenure release --finalizer example.com\/cleanup --all -A --state Unknown\n/,
  );
  expect(text).toMatch(new RegExp(`^${text.match(/^(error|warning|info) {2}/gm).length} open findings: `));
});

it.concurrent('explains one object that is live, missing, or waited for', async () => {
  const explain = (...args: string[]) => sandbox.cli(['explain', ...args]);
  expect(await explain('node/lost')).toMatchObject({ code: 0, stdout: 'Node lost is not being deleted.\n' });
  expect(await explain('node/none')).toMatchObject({ code: 2, stderr: 'tenure: there is no Node none\n' });
  const held = await deleting(sandbox, configMap('default', 'awaited', 'example.com/awaited'));
  expect(await explain('cm/awaited', '--wait', '--timeout', '1s')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(
      /did not go within 1s[^]*ConfigMap default\/awaited will not finish deleting.*FinalizerPending/,
    ),
  });
  const reads = () => sandbox.requests({ service: 'explain', verb: 'get', name: 'awaited' }).length;
  const [before, waiting] = [reads(), explain('cm/awaited', '--wait')];
  await eventually(() => reads() > before + 1);
  await sandbox.patch(held, { metadata: { finalizers: null } });
  expect(await waiting).toMatchObject({ code: 0, stdout: 'ConfigMap default/awaited is gone.\n' });
});

it.concurrent('releases many at once by its own advice, goes on past a refusal, and leaves Events', async () => {
  const lathe = operator('lathe');
  const entry = {
    finalizers: [lathe.finalizer],
    controller: { name: 'the lathe operator' },
    forcing: { leaves: 'external', effect: 'leaves the machine on', identity: [{ noun: 'machine', field: 'spec.id' }] },
  };
  const env = { TENURE_FINALIZERS: JSON.stringify([entry]), ...AT_ANY_AGE };
  const names = ['mill-1', 'mill-2', 'mill-3'];
  const lathes = names.map((name) => lathe.instance(name, { spec: { id: `id-${name}` } }, name));
  await createNamespaces(sandbox, ...names);
  await sandbox.apply(lathe.definition, ...dangling(lathe), ...lathes, lathe.instance('live'));
  await deleteNamespaces(sandbox, ...names);
  for (const name of names) await conditionsSay(sandbox, name, /SomeFinalizersRemain/);
  const review = ({ name }) => (name === 'mill-3' ? 'not this one' : undefined);
  await sandbox.startWebhook({ resources: ['lathes'], operations: ['UPDATE'], review });
  const [advice] = commandsIn(causesOf(await report(sandbox, ['doctor'], env), 'mill-1')[0].groupRemedy);
  expect(advice).toBe(`tenure release --finalizer ${lathe.finalizer} --all -A`);

  const preview = await paste(sandbox, `${advice} --dry-run`, env);
  expect(preview.stdout).toMatch(
    /holds 2 objects whose controller is Gone[^]*mill-1: machine id-mill-1\n[^]*Not released: 1\n.*mill-3.*not this one/,
  );
  expect(sandbox.writes({ resource: 'lathes' }).filter(({ uri }) => !uri.includes('dryRun'))).toEqual([]);

  expect(await paste(sandbox, `${advice} --yes`, env)).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('Released 2 of 3'),
  });
  const left = await Promise.all([...lathes, lathe.instance('live')].map((each) => sandbox.read(each)));
  expect(left.map((each) => each?.metadata.finalizers)).toEqual([
    undefined,
    undefined,
    [lathe.finalizer],
    [lathe.finalizer],
  ]);
  const { stdout: events } = await sandbox.kubectl(['get', 'events', '--field-selector=reason=FinalizerReleased']);
  expect(events).toMatch(/lathe\/mill-1.*Left behind: machine id-mill-1/);
});

it.concurrent(
  'releases none in bulk whose controller is not Gone, also if it came back during the prompt',
  async () => {
    const mallet = operator('mallet');
    await sandbox.apply(mallet.definition, namespace(mallet.home), ...dangling(mallet));
    const held = await Promise.all(['a', 'b'].map((name) => deleting(sandbox, mallet.instance(name))));
    const args = ['release', 'mallets/a', 'mallets/b', '-n', 'shop', '--finalizer', mallet.finalizer];
    const terminal = onTerminal(args, { KUBECONFIG: sandbox.kubeconfig, ...AT_ANY_AGE });
    expect(
      await terminal.answer('y', () => sandbox.apply(...mallet.account(), mallet.runs({ ready: 0 }))),
    ).toMatchObject({
      code: 2,
      output: expect.stringMatching(/controller is Gone[^]*its controller is NotReady, not Gone[^]*Released 0 of 2/),
    });
    for (const each of held) expect(await sandbox.read(each)).toBeDefined();
    expect((await sandbox.cli([...args, '--state', 'notready', '--yes'], { env: AT_ANY_AGE })).code).toBe(0);
    for (const each of held) expect(await sandbox.read(each)).toBeUndefined();
  },
);

it.concurrent('spares in bulk whatever has been deleting for less than stuckAfter, and says so', async () => {
  const rasp = operator('rasp');
  await sandbox.apply(rasp.definition, ...dangling(rasp));
  const [a, b] = await Promise.all(['a', 'b'].map((name) => deleting(sandbox, rasp.instance(name))));
  const release = (...args: string[]) =>
    sandbox.cli(['release', ...args, '-n', 'shop', '--finalizer', rasp.finalizer, '--yes']);
  const stdout = expect.stringMatching(/^Spared 2 objects .* less than 2m ago.*\n {2}Rasp shop\/a\n {2}Rasp shop\/b\n/);
  expect(
    await Promise.all([release('--all'), release('--all', '--stuck'), release('rasps/a', 'rasps/b')]),
  ).toMatchObject([0, 0, 2].map((code) => ({ code, stdout })));
  expect(sandbox.writes({ resource: 'rasps' })).toEqual([]);
  expect((await release('rasps/a', '--state', 'Gone')).code).toBe(0);
  expect([await sandbox.read(a), await sandbox.read(b)]).toEqual([undefined, expect.anything()]);
});

it.concurrent.each([
  ['nut', 'CronJob'],
  ['oiler', 'Runner'],
  ['plane', 'Rollout'],
])('names the idle workload of the %s operator, a %s', async (word, workloadKind) => {
  const { kind, home, name } = operator(word);
  expect(pendingOn(kind).message).toContain(`it may be ${workloadKind} ${home}/${name}, which has no Pod just now`);
});

// A kind that cannot be read holds every namespace, so this test runs alone.
it('reports a conversion webhook that is down before anything is deleted', async () => {
  const { spec, ...definition } = crd('nail.example.com/v1', 'Nail');
  const nail = object('nail.example.com/v1', 'Nail', { namespace: 'hardware', name: 'one' });
  await sandbox.apply({ ...definition, spec }, namespace('hardware'), nail);
  const webhook = {
    conversionReviewVersions: ['v1'],
    clientConfig: { service: { namespace: 'default', name: 'convert' } },
  };
  const versions = [...spec.versions, { ...spec.versions[0], name: 'v2', storage: false }];
  await sandbox.patch(definition, { spec: { versions, conversion: { strategy: 'Webhook', webhook } } });
  const failing = await eventually(async () => {
    const { findings } = await report(sandbox, ['doctor', '-n', 'hardware']);
    return findings.find(({ reason }) => reason === 'ConversionWebhookFailing') ?? false;
  });
  expect(failing).toMatchObject({
    severity: 'error',
    object: { name: 'nails.nail.example.com' },
    message: expect.stringMatching(/default\/convert is gone.*Argo CD/),
  });
  await followRemedy(sandbox, 'ConversionWebhookFailing', failing);
});

it('is found by the service on a timer, which quotes nothing and releases nothing', async () => {
  const options = { services: ['watcher', 'namespace'], oneProcess: true, config: { stuckAfter: '1s' } };
  await sandbox.withTenure(options, async (tenure) => {
    const status = await eventually(async () => {
      const answer = await tenure.status();
      return stuckOf(answer, 'Bucket') ? answer : false;
    });
    expect(stuckOf(status, 'Bucket').causes[0].controller.state).toBe('Running');
    expect(stuckOf(status, 'Forge').causes[0].controller.state).toBe('Gone');
    expect(JSON.stringify(status)).not.toContain(PASSWORD);
    await sandbox.patch(operator('jig').instance(), { metadata: { finalizers: null } });
    await eventually(async () => !stuckOf(await tenure.status(), 'Jig'));
    expect(sandbox.writes({ service: 'namespace', resource: /^(?!events$|.*reviews$)/ })).toEqual([]);
  });
});
