import { resource } from '@tenure/kube';
import {
  eventually,
  namespace,
  probe,
  stageIncidents,
  startJaeger,
  step,
  tenant,
  TENANT_LABEL,
  tenantStatus,
  volume,
  type Incident,
  type Jaeger,
} from '../support';
import { Churn, PROMPT } from './support/churn';
import { expectAllFourRepairs, expectKept } from './support/history';
import { strikeAndHeal } from './support/incidents';
import { useNode, type Pod } from './support/node';
import { CURRENT, HOME, imagesFor, ON_CALL, Release } from './support/release';

const VOLUMES = resource('v1', 'PersistentVolume', 'persistentvolumes', 'cluster');
const LEASE = {
  apiVersion: 'coordination.k8s.io/v1',
  kind: 'Lease',
  metadata: { namespace: HOME, name: 'tenure-watcher' },
};

const sandbox = useNode(() => imagesFor(CURRENT));
const release = new Release(sandbox);
let jaeger: Jaeger;
let incidents: Incident[];

beforeAll(
  sandbox.explained(async () => {
    await sandbox.apply(namespace('argocd'), namespace('tracing'));
    await sandbox.startTemporal();
    jaeger = await startJaeger(undefined, sandbox.node.network.host);
    sandbox.defer(() => jaeger.close());
    await sandbox.node.expose({ namespace: 'tracing', name: 'jaeger' }, 9411, Number(new URL(jaeger.zipkinUrl).port));
    const env = [
      { name: 'OTEL_EXPORTER_ZIPKIN_ENDPOINT', value: 'http://jaeger.tracing:9411/api/v2/spans' },
      { name: 'OTEL_BSP_SCHEDULE_DELAY', value: '500' },
    ];
    // At this rate, three replicas need 6 s for 90 volumes.
    const slow = [{ name: 'TENURE_LIMITS_REQUESTS_PER_SECOND', value: '5' }];
    const services = { 'pv-label': { replicas: 3, env: slow } };
    [incidents] = await Promise.all([
      stageIncidents(sandbox.client, sandbox.temporal),
      release.deploy(CURRENT, { mode: 'enforce', config: PROMPT, defaults: { env }, services, ...ON_CALL }),
    ]);
  }),
  300_000,
);

it(
  'starts with no restart, and heals the four incidents, reaching Temporal by its Service name',
  sandbox.explained(async () => {
    await release.expectNoRestart(10);
    await strikeAndHeal(incidents);
    await eventually(async () => expectAllFourRepairs(await release.exec('watcher', 'history')));
    expect(release.refusals()).toEqual([]);
  }),
);

it(
  "records one repair as one trace, across the watcher's pod and the service's",
  sandbox.explained(async () => {
    const { records } = await release.exec('watcher', 'history', 'orders');
    const { traceId } = records.find(({ outcome, reason }) => outcome === 'applied' && reason === 'DeletionPending');
    await eventually(async () => {
      const [{ spans, processes }] = JSON.parse((await probe(`${jaeger.url}/api/traces/${traceId}`)).body).data;
      const lineage = (span) => {
        const parent = spans.find(({ spanID }) => spanID === span.references[0]?.spanID);
        return [...(parent ? lineage(parent) : []), `${processes[span.processID].serviceName}: ${span.operationName}`];
      };
      const path = lineage(spans.find(({ operationName }) => operationName === 'delete Temporal namespace'));
      expect(path[0]).toMatch(/^tenure-watcher: TemporalNamespace /);
      expect(path).toContain('tenure-finalizer: repair DeletionPending');
      expect(spans.filter(({ references }) => references.length === 0)).toHaveLength(1);
    });
  }),
);

it(
  'shows status and history through a port-forward, to an account that has only the on-call Role',
  sandbox.explained(async () => {
    expectAllFourRepairs(await release.onCall('history'));
    // No Capsule runs here, so this finding stays open.
    const lagging = expect.objectContaining({ reason: 'TenantStatusLagging', tenant: 'globex' });
    await eventually(async () => expect((await release.onCall('status')).findings).toContainEqual(lagging));
    const user = 'system:serviceaccount:default:on-call';
    expect(sandbox.requests({ user, subresource: 'portforward', code: 101 })).not.toEqual([]);

    const env = { KUBECONFIG: await release.onCallKubeconfig() };
    for (const args of [
      ['exec', 'tenure-nats-0', '--', 'true'],
      ['get', 'secret', 'tenure-nats'],
    ])
      expect((await sandbox.kubectl([`--namespace=${HOME}`, ...args], { env })).stderr).toMatch(/forbidden/i);
  }),
);

it(
  "keeps a tenant's Pod from NATS' monitoring port, though no NetworkPolicy is enforced",
  sandbox.explained(async () => expect(await release.monitoringSeenByTenant()).toMatch(/Connection refused/)),
);

/** Takes the label off many volumes at once. Gives a function that counts those that are still without it. */
async function backlog(name: string, size: number) {
  const [owner] = await sandbox.apply(tenant(name, { status: tenantStatus([name]) }));
  const [{ metadata }] = await sandbox.apply(namespace(name, { tenant: owner }));
  // A volume of the same second as its namespace would cost pv-label several more requests.
  await eventually(() => Date.now() >= Date.parse(metadata.creationTimestamp) + 1000);
  const labels = { backlog: name, [TENANT_LABEL]: name };
  const volumes = Array.from({ length: size }, (_, index) =>
    volume(`${name}-${index}`, { labels, claim: { namespace: name, name: `data-${index}` } }),
  );
  await Promise.all(volumes.map((each) => sandbox.apply(each)));
  const list = (labelSelector: string) =>
    sandbox.client.list<{ status: { phase: string } }>(VOLUMES, { labelSelector });
  await eventually(async () => (await list(`backlog=${name}`)).every(({ status }) => status.phase === 'Available'));
  await Promise.all(volumes.map((each) => sandbox.patch(each, { metadata: { labels: { [TENANT_LABEL]: null } } })));
  return async () => (await list(`backlog=${name},${TENANT_LABEL}!=${name}`)).length;
}

/** pv-label's patches of a backlog's volumes. The API server knows each one's Pod from its token. */
const patchesOf = (name: string) =>
  sandbox.cluster
    .auditLog()
    .filter(
      ({ verb, user, objectRef }) =>
        verb === 'patch' && user.username.endsWith(':tenure-pv-label') && objectRef.name.startsWith(`${name}-`),
    )
    .map(({ user, responseStatus }) => ({
      pod: user.extra['authentication.kubernetes.io/pod-name'][0],
      applied: responseStatus.code === 200,
    }));

const labellers = (name: string) => patchesOf(name).flatMap(({ pod, applied }) => (applied ? [pod] : []));

it(
  'shares a backlog among three replicas of pv-label, which label each volume once',
  sandbox.explained(async () => {
    const left = await backlog('shared', 90);
    await eventually(async () => expect(await left()).toBe(0), { interval: 500 });
    await eventually(() => expect(labellers('shared')).toHaveLength(90));
    const shares = (await release.pods('pv-label')).map(
      ({ metadata }) => labellers('shared').filter((pod) => pod === metadata.name).length,
    );
    expect(shares).toHaveLength(3);
    expect(Math.min(...shares)).toBeGreaterThanOrEqual(9);
    // Replicas that each took the whole backlog would try every volume three times.
    expect(patchesOf('shared').length).toBeLessThan(2 * 90);
  }),
);

/** Kills the Pod's container, and waits until the kubelet has started another. */
async function crash(pod: Pod) {
  const restarts = ({ status }: Pod) => status.containerStatuses[0].restartCount;
  await sandbox.node.crash(pod);
  await eventually(async () => restarts(await sandbox.read<Pod>(pod)) > restarts(pod));
}

it(
  'loses no repair when each of its pods is killed in turn',
  sandbox.explained(async () => {
    const churn = new Churn(sandbox);
    let left: () => Promise<number>;
    await churn.around(async () => {
      await step('a replica of pv-label goes for good, in the middle of a backlog', async () => {
        left = await backlog('orphaned', 150);
        const name = await eventually(() => labellers('orphaned').at(0) ?? false);
        const pod = (await release.pods('pv-label')).find(({ metadata }) => metadata.name === name);
        await sandbox.node.crash(pod);
        expect(await left()).toBeGreaterThan(0);
        await sandbox.remove(pod, { gracePeriodSeconds: 0 });
      });
      for (const service of ['namespace', 'finalizer', 'tenant-status'])
        await step(`${service} crashes`, async () => crash((await release.pods(service))[0]));
      await step('the active watcher crashes', async () => {
        const { spec } = await sandbox.read<{ spec: { holderIdentity: string } }>(LEASE);
        await crash(
          (await release.pods('watcher')).find(({ metadata }) => spec.holderIdentity.includes(metadata.name)),
        );
        await churn.nextRound();
      });
      await step('NATS crashes', async () => {
        await crash((await release.pods('nats'))[0]);
        await churn.nextRound();
      });
    });
    await eventually(async () => expect(await left()).toBe(0));
    await release.untilReady();
  }),
  240_000,
);

it(
  'keeps its history when the pod of NATS is deleted',
  sandbox.explained(async () => {
    const history = () => release.onCall('history', '--limit=10000');
    const [before, [pod]] = [await history(), await release.pods('nats')];
    await sandbox.remove(pod);
    await eventually(async () => (await release.pods('nats'))[0].metadata.uid !== pod.metadata.uid);
    expectKept(before, await eventually(history, { interval: 1000 }));

    const left = await backlog('afterwards', 1);
    await eventually(async () => expect(await left()).toBe(0));
  }),
);
