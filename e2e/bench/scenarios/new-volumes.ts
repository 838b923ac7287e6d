import { Volumes } from '@tenure/events';
import type { Child, Tenure } from '@tenure/sandbox';
import { capsuleName, hasCapsule, stageCapsule } from '../capsule';
import { createTenant, createVolume, inParallel, range } from '../population';
import { listing, number, ratioRow, type Row, type Scenario } from '../report/rows';
import { Rig, startNats } from '../rig';
import { percentile } from '../statistics';
import { alternate, atRate, elapsed, isLabelled, Observer } from '../timing';
import { medianOfEach, meterCpu } from '../usage';

const ROUNDS = 5;
/** Capsule's default is 20 requests a second, and it reconciles each volume twice. More would only measure its queue. */
const WITHIN_CAPSULES_LIMIT = 5;
const BURST = 300;
const BYSTANDERS = ['namespace', 'finalizer', 'tenant-status'];

interface Turn {
  latencies: number[];
  /** For each volume. */
  cpu: Record<string, number>;
}

/** Each contender has a control plane of its own, so that none spends processor time on another's volumes. */
async function stage(namespaces = 100) {
  const rig = await Rig.start({ controllers: true });
  const { members } = await createTenant(rig, 'team', namespaces);
  const capsule = hasCapsule ? await stageCapsule(rig) : undefined;
  const volumes = await Observer.start(rig, Volumes);
  let made = 0;
  const nextVolume = () => [`volume-${made}`, members[made++ % members.length]!] as const;
  const one = () => {
    const [name, home] = nextVolume();
    return volumes.time(name, isLabelled, () => createVolume(rig, name, home));
  };
  const turnOf =
    (processes: Child[]) =>
    async (count: number, rate = 20): Promise<Turn> => {
      const used = meterCpu(processes);
      const latencies = await atRate(rate, (index) => index < count, one);
      return { latencies, cpu: Object.fromEntries(Object.entries(used()).map(([name, ms]) => [name, ms / count])) };
    };
  /** Volumes a second, from the first request of a burst until the last label. */
  const burst = async (count: number) => {
    const batch = range(count).map(nextVolume);
    const labels = batch.map(([name]) => volumes.when(name, isLabelled));
    const ms = await elapsed(() =>
      Promise.all([...labels, inParallel(batch, ([name, home]) => createVolume(rig, name, home))]),
    );
    return (1000 * count) / ms;
  };
  return { rig, capsule, turnOf, burst };
}

type Turns = Record<string, (count: number, rate?: number) => Promise<Turn>>;

const race = (turns: Turns, count: number, rate?: number) =>
  alternate(ROUNDS, Object.fromEntries(Object.entries(turns).map(([name, turn]) => [name, () => turn(count, rate)])));

const pooled = (turns: Turn[]) => turns.flatMap(({ latencies }) => latencies);

const curvesOf = (results: Record<string, Turn[]>) =>
  Object.fromEntries(
    Object.entries(results).map(([name, turns]) => [
      name,
      range(99, 1).map((rank) => Number(percentile(pooled(turns), rank).toFixed(2))),
    ]),
  );

async function conflictsOf(tenure: Tenure) {
  const { body } = await tenure.service('pv-label').get('/metrics');
  return Number(/^tenure_repairs_total\{.*outcome="conflict".*\} (\d+)$/m.exec(body)?.[1] ?? 0);
}

function latencyRow(measure: string, ours: Turn[], theirs: Turn[], rank: number, atMost?: number) {
  const figures = (turns: Turn[]) => turns.map(({ latencies }) => percentile(latencies, rank));
  return ratioRow(`p${rank} against ${measure}`, figures(ours), figures(theirs), { atMost });
}

function cpuRows(results: Record<string, Turn[]>): Row[] {
  const rounds = results.Tenure!.map(({ cpu }) => cpu);
  const others = rounds.map((cpu) => BYSTANDERS.reduce((ms, name) => ms + cpu[name]!, 0));
  const all = Object.values(results).map((turns) => medianOfEach(turns.map(({ cpu }) => cpu)));
  return [
    ratioRow(
      'CPU time of the three other services, against pv-label',
      others,
      rounds.map((cpu) => cpu['pv-label']!),
      { atMost: 0.25 },
    ),
    { measure: 'CPU ms per volume', figure: listing(Object.assign({}, ...all), (ms) => number(ms, 1)) },
  ];
}

type Stage = Awaited<ReturnType<typeof stage>>;

async function burstRow(ours: Stage, theirs: Stage, count: number) {
  const rates = await alternate(ROUNDS, { ours: () => ours.burst(count), theirs: () => theirs.burst(count) });
  const comparison = { show: (rate: number) => `${number(rate)}/s`, atLeast: 1.2 };
  return ratioRow(
    `Rate in a burst of ${count}, against ${capsuleName('unlimited')}`,
    rates.ours,
    rates.theirs,
    comparison,
  );
}

/** Capsule's best case: it reads the Tenant for each volume, and a small Tenant is cheap to read. */
export const smallTenant: Scenario = async (scaled) => {
  if (!hasCapsule) return { rows: [], lacksCapsule: true };
  const [ours, theirs] = [await stage(1), await stage(1)];
  const nats = await startNats();
  const tenure = await ours.rig.startTenure({ nats: nats.url });
  const turns = {
    Tenure: ours.turnOf([...tenure.processes, nats]),
    Capsule: theirs.turnOf([await theirs.capsule!.settle('unlimited')]),
  };
  for (const turn of Object.values(turns)) await turn(scaled(500), 100);
  const raced = await race(turns, scaled(100));
  return {
    rows: [
      latencyRow(capsuleName('unlimited'), raced.Tenure!, raced.Capsule!, 50),
      await burstRow(ours, theirs, scaled(BURST)),
    ],
  };
};

export const newVolumes: Scenario = async (scaled) => {
  // One at a time, because only one Capsule can run.
  const [first, second, third] = [await stage(), await stage(), hasCapsule ? await stage() : undefined];
  const nats = await startNats();
  const tenure = await second.rig.startTenure({ nats: nats.url });
  const turns: Turns = {
    floor: first.turnOf([await first.rig.startBaseline('floor')]),
    Tenure: second.turnOf([...tenure.processes, nats]),
  };
  for (const turn of Object.values(turns)) await turn(scaled(500), 100);

  const limitedRows: Row[] = [];
  if (third?.capsule) {
    const limited = await third.capsule.settle('default');
    const pair = { Tenure: turns.Tenure!, Capsule: third.turnOf([limited]) };
    await pair.Capsule(scaled(50), WITHIN_CAPSULES_LIMIT);
    const { Tenure, Capsule } = await race(pair, scaled(25), WITHIN_CAPSULES_LIMIT);
    limitedRows.push(
      latencyRow(`${capsuleName('default')}, at ${WITHIN_CAPSULES_LIMIT} a second`, Tenure!, Capsule!, 50),
    );
    await third.capsule.stop(limited);
    turns.Capsule = third.turnOf([await third.capsule.settle('unlimited')]);
    await turns.Capsule(scaled(500), 100);
  }

  const conflictsBefore = await conflictsOf(tenure);
  const raced = await race(turns, scaled(100));
  const conflicts = (await conflictsOf(tenure)) - conflictsBefore;
  const bursts = third ? [await burstRow(second, third, scaled(BURST))] : [];
  for (const each of [first, second, third]) await each?.rig.cluster.controllerManager.kill();
  const alone = await race(turns, scaled(100));

  const rowsOf = ({ floor, Capsule, Tenure }: typeof raced, suffix: string, limits: number[] = []) => [
    latencyRow(`floor${suffix}`, Tenure!, floor!, 50, limits[0]),
    latencyRow(`floor${suffix}`, Tenure!, floor!, 99, limits[1]),
    ...(Capsule ? [latencyRow(`${capsuleName('unlimited')}${suffix}`, Tenure!, Capsule, 50, limits[2])] : []),
  ];
  return {
    rows: [
      ...rowsOf(raced, '', [1.6, 2.5, 0.9]),
      ...bursts,
      ...limitedRows,
      {
        measure: "Tenure's writes that lost to the volume binder",
        figure: `${conflicts} for ${pooled(raced.Tenure!).length} volumes`,
      },
      ...cpuRows(raced),
      ...rowsOf(alone, ', with no volume binder'),
    ],
    lacksCapsule: !hasCapsule,
    curves: { 'While the volume binder writes to it too': curvesOf(raced), 'With no volume binder': curvesOf(alone) },
  };
};
