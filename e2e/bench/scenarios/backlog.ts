import { pause } from '@tenure/async';
import { Volumes } from '@tenure/events';
import { SERVICES, TENANT_LABEL, type Child, type TenureOptions } from '@tenure/sandbox';
import { startProxy } from '../../support/proxy';
import { capsuleName, hasCapsule, stageCapsule, type Way } from '../capsule';
import { createTenant, createVolume, inParallel, range } from '../population';
import { limitRow, listing, number, ratioRow, type Row, type Scenario } from '../report/rows';
import { Rig, startNats } from '../rig';
import { median, percentile } from '../statistics';
import { alternate, atRate, isLabelled, Observer } from '../timing';
import { medianOfEach, meterCpu } from '../usage';

const ROUNDS = 5;

/** Gets ready once the backlog is there. The clock starts with `go`. */
type Contender = () => Promise<{ go: () => Promise<Child[]>; stop?: (processes: Child[]) => Promise<void> }>;

const perSecond = (rate: number) => `${number(rate)}/s`;

async function stageBacklog(size: number, { withCapsule = false, tenants = 1 } = {}) {
  const rig = await Rig.start({ controllers: withCapsule });
  const members: string[] = [];
  for (const index of range(tenants)) members.push(...(await createTenant(rig, `team${index}`, 100 / tenants)).members);
  // The order of a volume and a namespace of the same second can be proven for only a few minutes.
  await pause(1000);
  const installed = withCapsule ? await stageCapsule(rig) : undefined;
  await rig.cluster.controllerManager.kill();
  const homeOf = (index: number) => members[index % members.length]!;
  const names = range(size).map((index) => `volume-${index}`);
  const withLabel = (index: number) => ({ labels: { [TENANT_LABEL]: homeOf(index).replace(/-\d+$/, '') } });
  await inParallel(range(size), (index) => createVolume(rig, names[index]!, homeOf(index), withLabel(index)));
  // The volume binder is off, and would have done this.
  const available = { status: { phase: 'Available' } };
  await inParallel(names, (name) => rig.client.patch(Volumes, { name }, available, { subresource: 'status' }));
  const volumes = await Observer.start(rig, Volumes);

  async function unlabel() {
    const seen = names.map((name) => volumes.when(name, (volume) => !isLabelled(volume)));
    const patch = { metadata: { labels: { [TENANT_LABEL]: null } } };
    await Promise.all([...seen, inParallel(names, (name) => rig.client.patch(Volumes, { name }, patch))]);
  }

  async function drain(contender: Contender, { newcomers = false } = {}) {
    await unlabel();
    const { go, stop } = await contender();
    const requestsBefore = await rig.requestsAnswered();
    const labelled = names.map((name) => volumes.when(name, isLabelled));
    const startedAt = performance.now();
    const [processes] = await Promise.all([go(), Promise.race(labelled)]);
    const used = meterCpu([...processes, rig.cluster.apiServer, rig.cluster.etcd]);
    let drained = false;
    const newcomer = (index: number) =>
      volumes.time(`new-${index}`, isLabelled, () => createVolume(rig, `new-${index}`, homeOf(index)));
    const [times, latencies] = await Promise.all([
      Promise.all(labelled).finally(() => (drained = true)),
      atRate(20, () => newcomers && !drained, newcomer),
    ]);
    const cpu = Object.fromEntries(Object.entries(used()).map(([name, ms]) => [name, ms / size]));
    const requests = ((await rig.requestsAnswered()) - requestsBefore) / size;
    await stop?.(processes);
    for (const child of processes) await child.stop();
    const [first, last] = [Math.min(...times), Math.max(...times)];
    const ms = last - first;
    return { ms, rate: (size * 1000) / ms, wholeMs: last - startedAt, requests, latencies, cpu };
  }

  const floor: Contender = async () => ({ go: async () => [await rig.startBaseline('floor')] });

  /** The watcher comes last, so that every replica is there when the backlog reaches the bus. */
  const tenure =
    (replicas: number, options: Partial<TenureOptions> = {}): Contender =>
    async () => {
      const others = SERVICES.filter((name) => name !== 'watcher' && name !== 'pv-label');
      const services = [...others, ...range(replicas).map(() => 'pv-label' as const)];
      const nats = await startNats();
      const running = await rig.startTenure({ services, nats: nats.url, wait: false, ...options });
      for (const child of running.processes)
        await child.until(async () => (await child.get('/readyz')).body.includes('waiting for the watcher'));
      return { go: async () => (await running.add(['watcher']), [...running.processes, nats]) };
    };

  const capsule =
    (way: Way): Contender =>
    async () => ({ go: async () => [await installed!.start(way)], stop: ([child]) => installed!.stop(child!) });

  /** Capsule is already running, and frozen while the backlog is made. */
  async function drainWithSettledCapsule() {
    const child = await installed!.settle('unlimited');
    child.freeze();
    return drain(async () => ({ go: async () => (child.thaw(), [child]), stop: () => installed!.stop(child) }));
  }

  return { rig, drainWithSettledCapsule, drain, floor, tenure, capsule };
}

type Drained = Awaited<ReturnType<Awaited<ReturnType<typeof stageBacklog>>['drain']>>;

const each = (rounds: Drained[], figure: 'rate' | 'wholeMs' | 'requests') => rounds.map((round) => round[figure]);

const rateRow = (measure: string, ours: Drained[], theirs: Drained[], atLeast?: number) =>
  ratioRow(measure, each(ours, 'rate'), each(theirs, 'rate'), { show: perSecond, atLeast });

const wholeRow = (who: string, ours: Drained[], theirs: Drained[]) =>
  ratioRow(`Start of the process to the last label, against ${who}`, each(ours, 'wholeMs'), each(theirs, 'wholeMs'));

const cpuRow = (who: string, rounds: Drained[]): Row => ({
  measure: `CPU ms per volume, ${who}`,
  figure: listing(medianOfEach(rounds.map(({ cpu }) => cpu)), (ms) => number(ms, 2)),
});

export const backlog: Scenario = async (scaled) => {
  const { drain, ...start } = await stageBacklog(scaled(5000), { withCapsule: hasCapsule });
  // With its rate limit, Capsule would take minutes for the whole backlog.
  const small = hasCapsule && (await stageBacklog(scaled(300), { withCapsule: true }));
  const { floor, one, unlimited, limited } = await alternate<string, Drained>(ROUNDS, {
    floor: () => drain(start.floor),
    one: () => drain(start.tenure(1)),
    ...(small && {
      unlimited: () => drain(start.capsule('unlimited')),
      limited: () => small.drain(small.capsule('default')),
    }),
  });
  const three = await drain(start.tenure(3));
  const busy = await drain(start.tenure(1), { newcomers: true });
  const meanwhile = 'p99 of a new volume meanwhile, against the whole backlog';
  return {
    rows: [
      rateRow('Rate against floor', one, floor, 0.55),
      ...(hasCapsule
        ? [
            rateRow(`Rate against ${capsuleName('unlimited')}`, one, unlimited, 1.2),
            rateRow(`Rate against ${capsuleName('default')}`, one, limited),
          ]
        : []),
      wholeRow('floor', one, floor),
      ...(hasCapsule ? [wholeRow(capsuleName('unlimited'), one, unlimited)] : []),
      limitRow('API requests per volume, one replica', median(each(one, 'requests')), 1.2, 2),
      limitRow('API requests per volume, three replicas', three.requests, 1.2, 2),
      ratioRow(meanwhile, [percentile(busy.latencies, 99)], [busy.ms], { atMost: 0.1 }),
      cpuRow('Tenure', one),
      cpuRow('floor', floor),
      ...(hasCapsule ? [cpuRow(capsuleName('unlimited'), unlimited)] : []),
    ],
    lacksCapsule: !hasCapsule,
  };
};

/** Capsule at its best: it reads the Tenant for every volume, and after a start it does so twice. */
export const smallTenants: Scenario = async (scaled) => {
  if (!hasCapsule) return { rows: [], lacksCapsule: true };
  const { drain, drainWithSettledCapsule, tenure } = await stageBacklog(scaled(5000), {
    withCapsule: true,
    tenants: 20,
  });
  const { ours, theirs } = await alternate(ROUNDS, { ours: () => drain(tenure(1)), theirs: drainWithSettledCapsule });
  const name = capsuleName('unlimited');
  return {
    rows: [
      rateRow(`Rate against ${name}, already running`, ours, theirs, 1.2),
      cpuRow('Tenure', ours),
      cpuRow(name, theirs),
    ],
  };
};

export const replicas: Scenario = async (scaled) => {
  const { rig, drain, tenure } = await stageBacklog(scaled(2000));
  const { kubeconfig } = await startProxy(rig.cluster, () => pause(50));
  const rows: Row[] = [];
  // Low, so that the wait for answers counts for more than the processor.
  for (const concurrency of [2, 4]) {
    const options = { kubeconfig, config: { limits: { concurrency } } };
    const [one, three] = [[await drain(tenure(1, options))], [await drain(tenure(3, options))]];
    rows.push(
      rateRow(`Rate of three against one, at a concurrency of ${concurrency}`, three, one, 2.4),
      cpuRow('with three', three),
    );
  }
  return { rows };
};
