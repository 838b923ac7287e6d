import { Connection } from '@temporalio/client';
import { Namespaces } from '@tenure/events';
import { KubeReader } from '@tenure/kube';
import { eventually, namespace, temporalNamespace, temporalSchedule, tenant, useSandbox } from '../support';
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

beforeAll(async () => {
  capsule = await startCapsule(sandbox);
  await startTemporalOperator(sandbox);
  cluster = await createCluster(sandbox, HOME);
  server = Connection.lazy({ address: sandbox.temporal.address });
  sandbox.defer(() => server.close());
  // The operator's chart gives a namespace's admin no rights on its kinds, so an administrator has to.
  const labels = { 'rbac.authorization.k8s.io/aggregate-to-admin': 'true' };
  const rules = [{ apiGroups: ['temporal.io'], resources: ['temporalnamespaces', 'temporalschedules'], verbs: ['*'] }];
  await sandbox.apply(object('rbac.authorization.k8s.io/v1', 'ClusterRole', { name: 'temporal', labels }, { rules }));
  await sandbox.apply(tenant('acme'));
  const config = { temporal: { addresses: { [`${HOME}/${CLUSTER}`]: sandbox.temporal.address } } };
  await startFromChart(sandbox, { services: ['watcher', 'finalizer'], config });
}, 240_000);

const asOwner = () => ({ env: { KUBECONFIG: capsule.owner } });
const kubectl = (...args: string[]) =>
  eventually(async () => expect(await sandbox.kubectl(args, asOwner())).toMatchObject({ code: 0 }));

/** Resolves once Capsule has given the owner their rights in it. */
async function create(name: string) {
  const client = sandbox.clientFor(capsule.owner);
  await eventually(() => client.create(Namespaces, namespace(name)));
  const rights = [
    { group: '', resource: 'namespaces' },
    { group: 'temporal.io', resource: 'temporalschedules' },
  ];
  for (const right of rights)
    await eventually(
      async () => (await new KubeReader(client).accessReview({ ...right, verb: 'delete', namespace: name })).allowed,
      { timeout: 60_000, interval: 500 },
    );
}

async function provision(manifest) {
  await sandbox.apply(manifest);
  await eventually(async () => {
    const { conditions } = (await sandbox.read(manifest)).status;
    expect(conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' }));
  });
}

/** Makes a Tenant's namespace with a Temporal namespace of the same name, and a schedule. */
async function preview(name: string) {
  await create(name);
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

it("leaks nothing with an owner's rights while the Temporal cluster is not Ready, where a plain deletion can", async () => {
  const [plain, ordered] = ['plain', 'ordered'].map((kind) => Array.from({ length: 8 }, (_, at) => `${kind}-${at}`));
  await cluster.setReady(true);
  await Promise.all([...plain, ...ordered].map(preview));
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
  const args = ['teardown', 'hanging', HOME, '--yes', '--timeout', '3s', '-o', 'json'];
  const { code, stdout } = await sandbox.cli(args, asOwner());
  expect({ code, ...JSON.parse(stdout) }).toMatchObject({
    code: 1,
    namespaces: [
      { outcome: 'Stuck', state: 'Active', findings: [{ reason: 'DeletionStuck' }] },
      { outcome: 'Refused', state: 'Unknown' },
    ],
  });
  await kubectl('get', 'configmap/held', '-n', 'hanging');
});
