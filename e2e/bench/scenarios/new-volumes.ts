import { Volumes } from '@tenure/events';
import type { Child, Tenure } from '@tenure/sandbox';
import { capsuleName, hasCapsule, stageCapsule } from '../capsule';
import { createTenant, createVolume, range } from '../population';
import { listing, number, ratioRow, type Row, type Scenario } from '../report/rows';
import { Rig, startNats } from '../rig';
import { percentile } from '../statistics';
import { alternate, atRate, isLabelled, Observer } from '../timing';
import { medianOfEach, meterCpu } from '../usage';

const ROUNDS = 5;
/** Capsule's default is 20 requests a second, and it reconciles each volume twice. More would only measure its queue. */
const WITHIN_CAPSULES_LIMIT = 5;
const BYSTANDERS = ['namespace', 'finalizer', 'tenant-status'];

interface Turn {
  latencies: number[];
  /** For each volume. */
  cpu: Record<string, number>;
}

/** Each contender has a control plane of its own, so that none spends processor time on another's volumes. */
async function stage() {
  const rig = await Rig.start({ controllers: true });
  const { members } = await createTenant(rig, 'team', 100);
  const capsule = hasCapsule ? await stageCapsule(rig) : undefined;
  const volumes = await Observer.start(rig, Volumes);
  let made = 0;
  const one = () => {
    const [name, home] = [`volume-${made}`, members[made++ % members.length]!];
    return volumes.time(name, isLabelled, () => createVolume(rig, name, home));
  };
  const turnOf =
    (processes: Child[]) =>
    async (count: number, rate = 20): Promise<Turn> => {
      const used = meterCpu(processes);
      const latencies = await atRate(rate, (index) => index < count, one);
      return { latencies, cpu: Object.fromEntries(Object.entries(used()).map(([name, ms]) => [name, ms / count])) };
    };
  return { rig, capsule, turnOf };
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
  for (const each of [first, second, third]) await each?.rig.cluster.controllerManager.kill();
  const alone = await race(turns, scaled(100));

  const rowsOf = ({ floor, Capsule, Tenure }: typeof raced, suffix: string, limits: number[] = []) => [
    latencyRow(`floor${suffix}`, Tenure!, floor!, 50, limits[0]),
    latencyRow(`floor${suffix}`, Tenure!, floor!, 99, limits[1]),
    ...(Capsule ? [latencyRow(`${capsuleName('unlimited')}${suffix}`, Tenure!, Capsule, 50, limits[2])] : []),
  ];
  return {
    rows: [
      ...rowsOf(raced, '', [1.6, 2.5, 1]),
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
