// What Tenure says of the real temporal-operator as it is started, stopped and stripped of its rights. The operator is
// a process on this host, so the test plays the kubelet for its chart's Deployment.
import { eventually, namespace, temporalNamespace, useSandbox } from '../support';
import {
  CLUSTER,
  CLUSTER_HOMES,
  createCluster,
  startTemporalOperator,
  temporalOperatorChart,
  temporalOperatorCrds,
} from './support/temporal-operator';

const [HOME] = CLUSTER_HOMES;
const sandbox = useSandbox({ nats: false, temporal: true, crds: temporalOperatorCrds() });

async function controllerOf({ metadata: { name } }) {
  const { stdout } = await sandbox.cli(['explain', `temporalnamespace/${name}`, '-n', HOME, '-o', 'json']);
  const causes = JSON.parse(stdout).findings.flatMap((finding) => finding.causes);
  return causes.find(({ reason }) => reason === 'FinalizerPending').controller;
}

const gone = (object) => eventually(async () => expect(await sandbox.read(object)).toBeUndefined());
const hasCondition = (object, type: string) =>
  eventually(async () =>
    expect((await sandbox.read(object)).status.conditions).toContainEqual(
      expect.objectContaining({ type, status: 'True' }),
    ),
  );

it('follows the operator through every state, and does not call it Gone while it works from outside', async () => {
  const chart = await temporalOperatorChart();
  const deployment = chart.find(({ kind }) => kind === 'Deployment');
  const bindings = chart.filter(({ kind }) => kind === 'ClusterRoleBinding');
  const workload = { kind: 'Deployment', namespace: 'temporal-system', name: deployment.metadata.name };
  const setPods = (replicas: number, readyReplicas: number) =>
    sandbox.apply({ ...deployment, spec: { ...deployment.spec, replicas }, status: { replicas, readyReplicas } });

  let operator = await startTemporalOperator(sandbox);
  const cluster = await createCluster(sandbox, HOME);
  const objects = await sandbox.apply(
    ...['first', 'second', 'third'].map((name) =>
      temporalNamespace(HOME, name, { cluster: { name: CLUSTER }, finalizers: undefined }),
    ),
  );
  for (const object of objects) await hasCondition(object, 'Ready');
  const [first, second, third] = objects;

  // While its cluster is not ready, the operator leaves a deleted TemporalNamespace alone.
  await cluster.setReady(false);
  await sandbox.remove(first);
  expect(await controllerOf(first)).toEqual({ state: 'Unknown' });
  // An earlier installation has left its Lease. The operator has written the status since.
  await sandbox.apply({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { namespace: workload.namespace, name: '0cfcfa11.temporal.io' },
    spec: { holderIdentity: `${workload.name}-5d8f7c6b9-x2x7k_1`, renewTime: '2020-01-01T00:00:00.000000Z' },
  });
  expect(await controllerOf(first)).toEqual({ state: 'Unknown' });
  await setPods(1, 1);
  expect(await controllerOf(first)).toEqual({ state: 'Running', workload });

  for (const binding of bindings) await sandbox.remove(binding);
  await eventually(async () => expect(await controllerOf(first)).toEqual({ state: 'Forbidden', workload }));
  await sandbox.apply(...bindings);

  await operator.stop();
  await setPods(1, 0);
  await eventually(async () => expect(await controllerOf(first)).toEqual({ state: 'NotReady', workload }));
  await setPods(0, 0);
  expect(await controllerOf(first)).toEqual({ state: 'ScaledToZero', workload });
  await operator.start();
  await setPods(1, 1);
  await cluster.setReady(true);
  await gone(first);

  // It is uninstalled with its namespace, which leaves its cluster bindings.
  await operator.stop();
  const uninstall = async () => {
    await sandbox.remove(namespace(workload.namespace));
    await gone(namespace(workload.namespace));
  };
  await uninstall();
  await sandbox.remove(second);
  expect(await controllerOf(second)).toEqual({ state: 'Gone' });

  // Someone runs it as an administrator. With the Temporal server down, it reports its failure on the object.
  await sandbox.temporal.stop();
  operator = await startTemporalOperator(sandbox, sandbox.kubeconfig);
  await uninstall();
  await hasCondition(second, 'ReconcileError');
  expect(await controllerOf(second)).toEqual({ state: 'Unknown' });

  // Where it was never installed there are no bindings, and it need not write anything.
  await cluster.setReady(false);
  for (const binding of bindings) await sandbox.remove(binding);
  await sandbox.remove(third);
  expect(await controllerOf(third)).toEqual({ state: 'Unknown' });
  expect(operator.running).toBe(true);
}, 300_000);
