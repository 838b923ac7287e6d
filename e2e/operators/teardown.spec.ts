import { Connection } from '@temporalio/client';
import { Namespaces, TENANT_LABEL } from '@tenure/events';
import { KubeReader } from '@tenure/kube';
import { eventually, namespace, paste, temporalNamespace, temporalSchedule, tenant, useSandbox } from '../support';
import { CLEANUP, configMap, object } from '../support/stuck';
import { startCapsule } from './support/capsule';
import {
  CLUSTER,
  CLUSTER_HOMES,
  createCluster,
  startTemporalOperator,
  temporalOperatorCrds,
} from './support/temporal-operator';
import { startFromChart } from './support/tenure';

const [HOME] = CLUSTER_HOMES;
const sandbox = useSandbox({ temporal: true, crds: temporalOperatorCrds() });
let capsule, cluster, server;

/** An owner with Capsule's default roles, and these. */
const ownersWith = (...roles: string[]) => [
  { kind: 'User', name: 'owner', clusterRoles: ['admin', 'capsule-namespace-deleter', ...roles] },
];

beforeAll(async () => {
  capsule = await startCapsule(sandbox);
  await startTemporalOperator(sandbox);
  cluster = await createCluster(sandbox, HOME);
  server = Connection.lazy({ address: sandbox.temporal.address });
  sandbox.defer(() => server.close());
  // The operator's chart gives a namespace's admin no rights on its kinds, so an administrator has to.
  const rules = [{ apiGroups: ['temporal.io'], resources: ['*'], verbs: ['get', 'list', 'delete'] }];
  await sandbox.apply(object('rbac.authorization.k8s.io/v1', 'ClusterRole', { name: 'temporal' }, { rules }));
  await sandbox.apply(tenant('acme', { spec: { owners: ownersWith('temporal') } }));
  const config = { temporal: { addresses: { [`${HOME}/${CLUSTER}`]: sandbox.temporal.address } } };
  await startFromChart(sandbox, { services: ['watcher', 'finalizer'], config });
}, 240_000);

const asOwner = () => ({ env: { KUBECONFIG: capsule.owner } });
const kubectl = (...args: string[]) =>
  eventually(async () => expect(await sandbox.kubectl(args, asOwner())).toMatchObject({ code: 0 }));

const teardown = async (names: string[], options = {}, timeout = '80s') => {
  const { code, stdout } = await sandbox.cli(
    ['teardown', ...names, '--yes', '--timeout', timeout, '-o', 'json'],
    options,
  );
  return { code, namespaces: JSON.parse(stdout).namespaces };
};

const untilOwnerMayDelete = (name: string, group: string, resource: string) =>
  eventually(
    async () => {
      const reader = new KubeReader(sandbox.clientFor(capsule.owner));
      return (await reader.accessReview({ group, resource, verb: 'delete', namespace: name })).allowed;
    },
    { timeout: 60_000, interval: 500 },
  );

/** Resolves once Capsule has given the owner their rights in it. Tenant `bare` has only the default rights. */
async function create(name: string, within = 'acme') {
  const manifest = namespace(name, { labels: { [TENANT_LABEL]: within } });
  await eventually(() => sandbox.clientFor(capsule.owner).create(Namespaces, manifest));
  await untilOwnerMayDelete(name, '', 'namespaces');
  await untilOwnerMayDelete(name, '', 'configmaps');
  if (within !== 'bare') await untilOwnerMayDelete(name, 'temporal.io', 'temporalschedules');
}

async function provision(manifest) {
  await sandbox.apply(manifest);
  await eventually(async () => {
    const { conditions } = (await sandbox.read(manifest)).status;
    expect(conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' }));
  });
}

/** Makes a Tenant's namespace with a Temporal namespace of the same name, and a schedule. */
async function preview(name: string, within?: string) {
  await create(name, within);
  await provision(
    temporalNamespace(name, name, { cluster: { namespace: HOME, name: CLUSTER }, finalizers: undefined }),
  );
  // For a second or two the server may remember that a name was missing.
  await eventually(() => server.workflowService.listSchedules({ namespace: name }));
  await provision(temporalSchedule(name, 'nightly', { temporalNamespace: name, finalizers: undefined }));
}

async function leftOnServer(names: string[]) {
  const { namespaces } = await server.workflowService.listNamespaces({ pageSize: 100 });
  return names.filter((name) => namespaces.some(({ namespaceInfo }) => namespaceInfo.name === name));
}

it("refuses an owner who has only Capsule's default rights, and leaks nothing once the printed role is granted", async () => {
  const names = ['bound', 'listed'];
  const [bare] = await sandbox.apply(tenant('bare'));
  await Promise.all(names.map((name) => preview(name, 'bare')));

  const refusal = {
    ...{ outcome: 'Refused', state: 'Active', deleted: [] },
    message: expect.stringMatching(/may not list .*temporalnamespaces\.temporal\.io.*temporalschedules\.temporal\.io/),
  };
  const refused = await teardown(names, asOwner());
  expect(refused).toMatchObject({ code: 1, namespaces: [refusal, refusal] });
  expect(await leftOnServer(names)).toEqual(names);

  // The printed commands grant the role in one namespace.
  const grant = refused.namespaces[0].remedies[0].command;
  expect(await paste(sandbox, grant)).toMatchObject({ code: 0 });
  await untilOwnerMayDelete('bound', 'temporal.io', 'temporalschedules');
  expect(await teardown(names, asOwner())).toMatchObject({ code: 1, namespaces: [{ outcome: 'Gone' }, refusal] });
  expect(await leftOnServer(names)).toEqual(['listed']);

  // The Tenant grants it in all of them.
  const [, role] = /--clusterrole=(\S+)/.exec(grant)!;
  await sandbox.patch(bare, { spec: { owners: ownersWith(role) } });
  await untilOwnerMayDelete('listed', 'temporal.io', 'temporalschedules');
  expect(await teardown(['listed'], asOwner())).toMatchObject({ code: 0, namespaces: [{ outcome: 'Gone' }] });
  expect(await leftOnServer(names)).toEqual([]);
}, 240_000);

it('is not stopped by the objects that Capsule puts into a namespace and lets nobody delete', async () => {
  const spec = {
    owners: ownersWith('temporal'),
    resourceQuotas: { items: [{ hard: { pods: '10' } }] },
    limitRanges: { items: [{ limits: [{ type: 'Pod', max: { cpu: '1' } }] }] },
    networkPolicies: { items: [{ podSelector: {}, policyTypes: ['Ingress'] }] },
    additionalRoleBindings: [{ clusterRoleName: 'view', subjects: [{ kind: 'Group', name: 'auditors' }] }],
  };
  await sandbox.apply(tenant('furnished', { spec }));
  const callers = Object.entries({
    'by-owner': asOwner(),
    'by-cluster-admin': {},
    'by-capsule-administrator': { env: { KUBECONFIG: capsule.administrator } },
  });
  await Promise.all(callers.map(([name]) => create(name, 'furnished')));
  for (const kind of ['rolebindings', 'resourcequotas', 'limitranges', 'networkpolicies'])
    for (const [name] of callers)
      await eventually(async () => {
        const { stderr } = await sandbox.kubectl(['delete', kind, '--all', '-n', name, '--dry-run=server']);
        expect(stderr).toMatch(/admission webhook ".*" denied/);
      });

  const gone = { code: 0, namespaces: [{ outcome: 'Gone', steps: [], breaks: [], warnings: [] }] };
  expect(await Promise.all(callers.map(([name, options]) => teardown([name], options)))).toMatchObject([
    gone,
    gone,
    gone,
  ]);
  for (const [name] of callers) expect(await sandbox.read(namespace(name))).toBeUndefined();
}, 240_000);

it('tears down a Tenant with its namespaces and Temporal data, and leaves those of others', async () => {
  const spec = {
    owners: ownersWith('temporal'),
    resourceQuotas: { items: [{ hard: { pods: '10' } }] },
    networkPolicies: { items: [{ podSelector: {}, policyTypes: ['Ingress'] }] },
  };
  const [leaving] = await sandbox.apply(tenant('leaving', { spec }));
  await cluster.setReady(true);
  await Promise.all([preview('leaving-data', 'leaving'), create('leaving-empty', 'leaving'), create('bystander')]);

  const { code, stdout } = await sandbox.cli(['teardown', 'tenant/leaving', '--yes', '--timeout=80s', '-o', 'json']);
  const gone = { outcome: 'Gone' };
  expect({ code, ...JSON.parse(stdout) }).toMatchObject({ code: 0, namespaces: [gone, gone], tenant: gone });
  expect([await sandbox.read(leaving), await leftOnServer(['leaving-data'])]).toEqual([undefined, []]);
  expect((await sandbox.read(namespace('bystander'))).metadata.deletionTimestamp).toBeUndefined();
}, 240_000);

it("leaks nothing with an owner's rights while the Temporal cluster is not Ready, where a plain deletion can", async () => {
  const [plain, ordered] = ['plain', 'ordered'].map((kind) => Array.from({ length: 8 }, (_, at) => `${kind}-${at}`));
  await cluster.setReady(true);
  await Promise.all([...plain, ...ordered].map((name) => preview(name)));
  await cluster.setReady(false);

  const { code, stdout } = await sandbox.cli(['teardown', ...ordered, '--yes', '--timeout', '80s'], asOwner());
  expect({ code, stdout }).toMatchObject({ code: 0 });
  expect(await Promise.all(ordered.map((name) => sandbox.read(namespace(name))))).toEqual(Array(8).fill(undefined));
  expect(await leftOnServer(ordered)).toEqual([]);
  expect(await sandbox.cli(['teardown', ordered[0], '--yes'], asOwner())).toMatchObject({ code: 0 });

  // Whether a plain deletion leaks is a race, so it is counted and not asserted.
  await kubectl('delete', 'namespace', ...plain, '--wait=false');
  const waited = await sandbox.cli(['explain', plain[0], '--wait', '--timeout', '80s'], asOwner());
  expect(waited).toMatchObject({ code: 0, stdout: `Namespace ${plain[0]} is gone.\n` });
  for (const name of plain) await eventually(async () => !(await sandbox.read(namespace(name))));
  process.stderr.write(
    `Capsule ${capsule.version}: ${(await leftOnServer(plain)).length} of 8 plain deletions leaked\n`,
  );
}, 400_000);

it("keeps the owner's rights when an object hangs, and refuses a namespace that is not theirs", async () => {
  await create('hanging');
  await sandbox.apply(configMap('hanging', 'held', CLEANUP));
  expect(await teardown(['hanging', HOME], asOwner(), '3s')).toMatchObject({
    code: 1,
    namespaces: [
      { outcome: 'Stuck', state: 'Active', findings: [{ reason: 'DeletionStuck' }] },
      { outcome: 'Refused', state: 'Unknown' },
    ],
  });
  await kubectl('get', 'configmap/held', '-n', 'hanging');
});
