import { pause } from '@tenure/async';
import { BusSession, consumerLags, parseBusAddress } from '@tenure/bus';
import { apply, clusterSecret, namespace, type Nats, type Tenure } from '@tenure/sandbox';
import { WRITES } from '../../support/audit';
import { eventually } from '../../support/waiting';
import { memberName, populate, range } from '../population';
import { duration, limitRow, listing, number, ratioRow, type Row, type Scenario } from '../report/rows';
import { Rig, startNats } from '../rig';
import { elapsed } from '../timing';
import { byService, cpuMs, medianOfEach, meterCpu, peakMiB, residentMiB } from '../usage';

const ROUNDS = 3;
/** The longest time between two resyncs. */
const REST_MS = 55_000;

/** A check of its access is a read of this ServiceAccount, and reviews. */
const ARGO_CD = { name: 'argocd-application-controller', namespace: 'argocd' };

const mebibytes = (value: number) => `${number(value)} MiB`;
const sum = (values: Record<string, number>) => Object.values(values).reduce((a, b) => a + b);

function eachRow(measure: string, values: Record<string, number>, target: string, limit: (name: string) => number) {
  const met = Object.entries(values).every(([name, value]) => value <= limit(name));
  return { measure, figure: listing(values, (value) => number(value, value < 10 ? 1 : 0)), target, metByRound: [met] };
}

/** A cluster Secret whose namespaces Argo CD may use, so that its access is checked as it would be. */
function stageArgoCd({ client }: Rig) {
  const rbac = 'rbac.authorization.k8s.io';
  return apply(
    client,
    namespace('argocd'),
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: ARGO_CD },
    {
      ...{ apiVersion: `${rbac}/v1`, kind: 'ClusterRoleBinding', metadata: { name: 'argocd' } },
      roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'ServiceAccount', ...ARGO_CD }],
    },
    clusterSecret('argocd', 'in-cluster', { namespaces: range(10).map((index) => memberName('team0', index)) }),
  );
}

async function listPlainly(rig: Rig) {
  const { code } = await (await rig.startBaseline('list')).exited;
  if (code !== 0) throw new Error('the plain list failed');
}

async function inspections({ processes }: Tenure) {
  const pages = await Promise.all(processes.map((child) => child.get('/metrics')));
  const series = pages.flatMap(({ body }) => [...body.matchAll(/^tenure_inspections_total\{.*\} (\d+)$/gm)]);
  return series.reduce((total, [, count]) => total + Number(count), 0);
}

/** Starts all five at once, and then waits until they have dealt with every event. */
async function start(rig: Rig, nats: Nats) {
  let tenure!: Tenure;
  const readyMs = await elapsed(async () => (tenure = await rig.startTenure({ nats: nats.url })));
  const cpu = { ...byService(tenure, cpuMs), NATS: cpuMs(nats) };
  const bus = await BusSession.open(parseBusAddress(nats.url), 'tenure', 'bench');
  await eventually(async () => (await consumerLags(bus)).every(({ lag }) => lag === 0), { interval: 250 });
  const published = async () => (await bus.manager.streams.info(bus.stream('events'))).state.last_seq;
  // The first resync follows the last event, and is over once three seconds have passed with no inspection.
  for (let seen = -1; seen !== (seen = await inspections(tenure));) await pause(3000);
  return { tenure, nats, readyMs, cpu, published, peak: byService(tenure, peakMiB) };
}

/** Alternates a plain list with a start on an empty NATS. The last installation is left running. */
async function coldStarts(rig: Rig) {
  const rounds: (Awaited<ReturnType<typeof start>> & { listMs: number })[] = [];
  while (rounds.length < ROUNDS) {
    await rounds.at(-1)?.tenure.stop();
    await rounds.at(-1)?.nats.close();
    const listMs = await elapsed(() => listPlainly(rig));
    rig.traces = 0;
    rounds.push({ ...(await start(rig, await startNats())), listMs });
  }
  return rounds;
}

export const largeCluster: Scenario = async (scaled) => {
  const rig = await Rig.start({ audit: true });
  const [tenth, whole] = [scaled(20), scaled(200)];
  await populate(rig, range(tenth));
  await stageArgoCd(rig);
  const small = await coldStarts(rig);
  await small.at(-1)!.tenure.stop();

  await populate(rig, range(whole - tenth, tenth));
  const large = await coldStarts(rig);
  const cold = large.at(-1)!;
  const { nats } = cold;
  const traced = `${number(rig.traces)} of ${number(await cold.published())}`;

  const restingRequests = rig.recordRequests();
  const cpu = meterCpu(cold.tenure.processes);
  const restMs = await elapsed(() => pause(scaled(REST_MS)));
  const shares = Object.fromEntries(Object.entries(cpu()).map(([name, ms]) => [name, (100 * ms) / restMs]));
  const needless = restingRequests().filter(
    ({ verb, resource = '', name }) =>
      verb !== 'watch' && resource !== 'leases' && !resource.endsWith('reviews') && name !== ARGO_CD.name,
  );
  for (const { userAgent, verb, uri } of needless.slice(0, 10)) console.error(`at rest: ${userAgent} ${verb} ${uri}`);
  const [peak, resident] = [byService(cold.tenure, peakMiB), byService(cold.tenure, residentMiB)];
  await cold.tenure.stop();

  const [restartRequests, publishedBefore] = [rig.recordRequests(), await cold.published()];
  const again = await start(rig, nats);
  const writes = restartRequests({ verb: WRITES, resource: /^(?!leases$|.*reviews$)/ });
  for (const [name, value] of Object.entries(again.peak)) peak[name] = Math.max(peak[name]!, value);
  const natsPeak = peakMiB(nats);
  await again.tenure.stop();

  const readyMs = (rounds: typeof large) => rounds.map((each) => each.readyMs);
  const peaks = (rounds: typeof large) => rounds.map((each) => sum(each.peak));
  const rows: Row[] = [
    ratioRow(
      'Cold start to ready, against a plain list',
      readyMs(large),
      large.map(({ listMs }) => listMs),
      { atMost: 4 },
    ),
    { measure: 'CPU time until ready', figure: listing(medianOfEach(large.map(({ cpu }) => cpu)), duration) },
    { measure: 'Events whose trace reached the receiver', figure: traced },
    ratioRow('Cold start, against a tenth of the size', readyMs(large), readyMs(small), { atMost: 12 }),
    ratioRow('Peak memory of all five, against a tenth of the size', peaks(large), peaks(small), {
      show: mebibytes,
      atMost: 12,
    }),
    { measure: 'Restart to ready', figure: duration(again.readyMs) },
    limitRow('Restart: events published again', (await again.published()) - publishedBefore, 0),
    limitRow('Restart: writes but the Lease', writes.length, 0),
    eachRow('Peak memory, MiB', peak, 'at most 250', () => 250),
    { measure: 'Memory at rest, MiB', figure: listing(resident, number) },
    { measure: 'Peak memory of NATS', figure: mebibytes(natsPeak) },
    eachRow('At rest: % of a core', shares, 'under 2', () => 1.999),
    limitRow('At rest: API calls but watches, the Lease and access checks', needless.length, 0),
  ];
  return { rows };
};

export const idle: Scenario = async (scaled) => {
  const tenure = await (await Rig.start()).startTenure();
  await pause(scaled(15_000));
  const limit = (name: string) => (name === 'finalizer' ? 150 : 120);
  return { rows: [eachRow('Memory, MiB', byService(tenure, residentMiB), 'at most 120 (finalizer 150)', limit)] };
};
