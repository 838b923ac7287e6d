import { eventually, followRemedy, namespace, temporalNamespace, tenant, uniqueName, useSandbox } from '../support';
import { startCapsule } from './support/capsule';
import {
  CLUSTER,
  CLUSTER_HOMES,
  createCluster,
  startTemporalOperator,
  temporalOperatorCrds,
} from './support/temporal-operator';
import { refusedRequests, startFromChart } from './support/tenure';

const [HOME] = CLUSTER_HOMES;
const sandbox = useSandbox({ temporal: true, crds: temporalOperatorCrds() });

it('reports the data that Capsule leaves on the server when it strips finalizers, also after a restart', async () => {
  const capsule = await startCapsule(sandbox);
  await startTemporalOperator(sandbox);
  const cluster = await createCluster(sandbox, HOME);
  const config = { temporal: { addresses: { [`${HOME}/${CLUSTER}`]: sandbox.temporal.address } } };
  const tenure = await startFromChart(sandbox, { services: ['watcher', 'finalizer'], config });

  await sandbox.apply(tenant('acme'));
  const asOwner = (...args) => sandbox.kubectl(args, { env: { KUBECONFIG: capsule.owner } });
  await eventually(async () => expect(await asOwner('create', 'namespace', 'preview')).toMatchObject({ code: 0 }));
  const manifest = temporalNamespace('preview', 'orders', {
    cluster: { namespace: HOME, name: CLUSTER },
    finalizers: undefined,
  });
  await eventually(() => sandbox.apply(manifest));
  await eventually(async () => expect((await sandbox.read(manifest)).metadata.finalizers).toHaveLength(1));

  await cluster.setReady(false);
  await sandbox.temporal.kill();
  await sandbox.remove(namespace('preview'));
  // Capsule 0.14 strips only when something makes it reconcile the Tenant.
  await eventually(
    async () => {
      await sandbox.patch(tenant('acme'), { metadata: { annotations: { woken: uniqueName() } } });
      expect(await sandbox.read(namespace('preview'))).toBeUndefined();
    },
    { timeout: 90_000, interval: 2000 },
  );
  const left = (words) =>
    eventually(
      async () => {
        const findings = await tenure.findings();
        expect(findings).toMatchObject([{ reason: 'ExternalResourceLeft', message: expect.stringContaining(words) }]);
        return findings[0];
      },
      { timeout: 90_000 },
    );
  await left('has not confirmed');
  expect((await sandbox.kubectl(['get', 'events', '-A'])).stdout).toContain('ExternalResourceLeft');

  await tenure.service('finalizer').restart();
  await sandbox.temporal.start();
  await followRemedy(sandbox, 'ExternalResourceLeft', await left('still has'), { only: /^temporal/, answer: 'orders' });
  await eventually(async () => expect(await tenure.findings()).toEqual([]), { timeout: 90_000 });
  expect(refusedRequests(sandbox)).toEqual([]);
}, 400_000);
