import { pause } from '@tenure/async';
import { Volumes } from '@tenure/events';
import { SERVICES, TENANT_LABEL, type Child, type TenureOptions } from '@tenure/sandbox';
import { startProxy } from '../../support/proxy';
import { createTenant, createVolume, inParallel, range } from '../population';
import { limitRow, listing, number, ratioRow, type Row, type Scenario } from '../report/rows';
import { Rig } from '../rig';
import { atRate, isLabelled, Observer, percentile } from '../timing';
import { meterCpu } from '../usage';

/** Gets ready, and gives the way to set it going. */
type Contender = () => Promise<() => Promise<Child[]>>;

const perSecond = (rate: number) => `${number(rate)}/s`;
const mean = (a: number, b: number) => (a + b) / 2;

async function stageBacklog(size: number) {
  const rig = await Rig.start();
  const { members } = await createTenant(rig, 'team', 100);
  const homeOf = (index: number) => members[index % members.length]!;
  const names = range(size).map((index) => `volume-${index}`);
  await inParallel(range(size), (index) => createVolume(rig, names[index]!, homeOf(index)));
  const volumes = await Observer.start(rig, Volumes);
  let drained = false;

  async function unlabel() {
    const seen = names.map((name) => volumes.when(name, (volume) => !isLabelled(volume)));
    const patch = { metadata: { labels: { [TENANT_LABEL]: null } } };
    await Promise.all([...seen, inParallel(names, (name) => rig.client.patch(Volumes, { name }, patch))]);
  }

  async function drain(contender: Contender, { newcomers = false } = {}) {
    if (drained) await unlabel();
    const start = await contender();
    const requestsBefore = await rig.requestsAnswered();
    const labelled = names.map((name) => volumes.when(name, isLabelled));
    const startedAt = performance.now();
    const [processes] = await Promise.all([start(), Promise.race(labelled)]);
    const cpu = meterCpu([...processes, rig.cluster.apiServer, rig.cluster.etcd]);
    drained = false;
    const newcomer = (index: number) =>
      volumes.time(`new-${index}`, isLabelled, () => createVolume(rig, `new-${index}`, homeOf(index)));
    const [times, latencies] = await Promise.all([
      Promise.all(labelled).finally(() => (drained = true)),
      atRate(20, () => newcomers && !drained, newcomer),
    ]);
    const used = cpu();
    const requests = (await rig.requestsAnswered()) - requestsBefore;
    await Promise.all(processes.map((child) => child.stop()));
    const [first, last] = [Math.min(...times), Math.max(...times)];
    const ms = last - first;
    return { ms, rate: (size * 1000) / ms, wholeMs: last - startedAt, requests: requests / size, latencies, used };
  }

  /** The watcher comes last, so that every replica is there when the backlog reaches the bus. */
  const tenure =
    (replicas: number, options: Partial<TenureOptions> = {}): Contender =>
    async () => {
      const others = SERVICES.filter((name) => name !== 'watcher' && name !== 'pv-label');
      const services = [...others, ...range(replicas).map(() => 'pv-label' as const)];
      const running = await rig.startTenure({ services, wait: false, ...options });
      for (const child of running.processes)
        await child.until(async () => (await child.get('/readyz')).body.includes('waiting for the watcher'));
      return async () => (await running.add(['watcher']), running.processes);
    };

  const cpuPerVolume = ({ used }: { used: Record<string, number> }) => listing(used, (ms) => number(ms / size, 2));

  return { rig, drain, tenure, cpuPerVolume };
}

export const backlog: Scenario = async (scaled) => {
  const size = scaled(5000);
  const { rig, drain, tenure, cpuPerVolume } = await stageBacklog(size);
  const baseline = (name: 'floor' | 'direct') => async () => async () => [await rig.startBaseline(name)];
  const before = await drain(baseline('floor'));
  const one = await drain(tenure(1));
  const direct = await drain(baseline('direct'));
  const three = await drain(tenure(3));
  const after = await drain(baseline('floor'));
  const busy = await drain(tenure(1), { newcomers: true });
  return {
    rows: [
      ratioRow('Rate against floor', one.rate, mean(before.rate, after.rate), { show: perSecond, atLeast: 0.8 }),
      ratioRow('Rate against direct', one.rate, direct.rate, { show: perSecond }),
      ratioRow(
        'Start of the process to the last label, against floor',
        one.wholeMs,
        mean(before.wholeMs, after.wholeMs),
      ),
      limitRow('API requests per volume, one replica', one.requests, 1.2, 2),
      limitRow('API requests per volume, three replicas', three.requests, 1.2, 2),
      ratioRow('p99 of a new volume meanwhile, against the whole backlog', percentile(busy.latencies, 99), busy.ms, {
        atMost: 0.1,
      }),
      { measure: 'CPU ms per volume, Tenure', figure: cpuPerVolume(one) },
      { measure: 'CPU ms per volume, floor', figure: cpuPerVolume(after) },
    ],
  };
};

export const replicas: Scenario = async (scaled) => {
  const { rig, drain, tenure, cpuPerVolume } = await stageBacklog(scaled(2000));
  const { kubeconfig } = await startProxy(rig.cluster, () => pause(50));
  const rows: Row[] = [];
  // Low, so that the wait for answers counts for more than the processor.
  for (const concurrency of [2, 4]) {
    const options = { kubeconfig, config: { limits: { concurrency } } };
    const one = await drain(tenure(1, options));
    const three = await drain(tenure(3, options));
    const measure = `Rate of three against one, at a concurrency of ${concurrency}`;
    rows.push(ratioRow(measure, three.rate, one.rate, { show: perSecond, atLeast: 2.4 }), {
      measure: 'CPU ms per volume, with three',
      figure: cpuPerVolume(three),
    });
  }
  return { rows };
};
