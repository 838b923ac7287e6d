import { readFileSync } from 'node:fs';
import { pause } from '@tenure/async';
import { SERVICES } from '@tenure/sandbox';
import { eventually } from '../../support/waiting';
import { Random } from '../random';
import { setScene, startWorkload } from '../workload/workload';
import type { World } from '../world/world';
import type { Run } from './run';

const SAMPLES = 100;
/** A full run ends with a minute of quiet, which is longer than the time between two resyncs. */
const QUIET_MS_PER_MINUTE = 3000;

/** Logs the size of the heap after each full garbage collection, which tells a leak from fragmentation. */
const HEAP_PROBE = `
  import { constants, PerformanceObserver } from 'node:perf_hooks';
  new PerformanceObserver((list) => {
    if (list.getEntries().some(({ detail }) => detail.kind === constants.NODE_PERFORMANCE_GC_MAJOR))
      console.error(JSON.stringify({ heapUsed: process.memoryUsage().heapUsed }));
  }).observe({ entryTypes: ['gc'] });`;

/** How far the mean of the last fifth of the run may lie above that of an earlier one: a share, plus an amount for noise. */
const GROWTH = {
  memoryMiB: [0.05, 0],
  heapMiB: [0.1, 0],
  eventMessages: [0.1, 0],
  eventKiB: [0.1, 0],
  stateMessages: [0.1, 10],
  stateKiB: [0.1, 5],
  findings: [0.1, 3],
  series: [0.05, 0],
};

type Sample = Record<keyof typeof GROWTH | 'auditMessages' | 'ledgerEntries', number>;

async function measure({ fleet, bus, cluster }: World): Promise<Sample> {
  // The API server's audit log of an hour is too long to be read in one piece.
  cluster.auditLog();
  const [events, state, audit] = await bus.visit(
    ({ streams }) =>
      Promise.all(['events', 'state', 'audit'].map(async (role) => (await streams.info(`tenure_${role}`)).state)),
    10_000,
  );
  // The ledger keeps its closed entries up to a limit, which a soak does not reach.
  const entries = await bus.latest('state', 'ledger.>');
  const entryBytes = entries.reduce((sum, { subject, data }) => sum + subject.length + data.length, 0);
  const processes = fleet.members.map(({ process }) => process);
  const resident = processes.map(({ pid }) =>
    Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]),
  );
  const heaps = processes.map((process) => Number(process.logs().findLast((line) => line.heapUsed)?.heapUsed ?? 0));
  const pages = await Promise.all(processes.map((process) => process.get('/metrics')));
  return {
    memoryMiB: Math.max(...resident) / 1024,
    heapMiB: Math.max(...heaps) / 2 ** 20,
    eventMessages: events.messages,
    eventKiB: events.bytes / 1024,
    stateMessages: state.messages - entries.length,
    stateKiB: (state.bytes - entryBytes) / 1024,
    findings: (await bus.findings()).length,
    series: Math.max(...pages.map(({ body }) => body.match(/^\w/gm).length)),
    auditMessages: audit.messages,
    ledgerEntries: entries.length,
  };
}

/** Tombstones are kept for five minutes and the guards' counters for eleven, so a run under 20 cannot level off. */
export async function runSoak(run: Run, minutes: number) {
  const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(HEAP_PROBE)}` };
  const { world, oracle } = await run.open({ layout: [[...SERVICES], [...SERVICES]], role: 'standalone', env });
  await setScene(world);
  await world.startTenure();
  run.started();
  const stopWorkload = startWorkload(world, new Random('soak'), { freshNames: true });
  const samples: Sample[] = [];
  for (const start = Date.now(); samples.length < SAMPLES;) {
    await pause(Math.max(0, start + ((samples.length + 1) * minutes * 60_000) / SAMPLES - Date.now()));
    // On a busy machine one look may time out, which says nothing about Tenure.
    samples.push(await eventually(() => measure(world), { timeout: 60_000 }));
    if (samples.length % 5 === 0) run.note(JSON.stringify(samples.at(-1)));
  }
  await stopWorkload();

  const table = Object.keys(samples[0]).map((figure) => {
    const fifth = SAMPLES / 5;
    const means = [0, 1, 2, 3, 4].map(
      (at) => samples.slice(at * fifth, (at + 1) * fifth).reduce((sum, each) => sum + each[figure], 0) / fifth,
    );
    const row = `${figure}, by fifths of the run: ${means.map(Math.round).join(', ')}`;
    const [share, noise] = GROWTH[figure] ?? [Infinity, 0];
    // Memory swings, so a slow leak shows only over a longer stretch.
    if (means[4] > means[figure === 'memoryMiB' ? 2 : 3] * (1 + share) + noise) oracle.accuse('still-growing', row);
    return row;
  });
  const { config } = await world.bus.visit(({ streams }) => streams.info('tenure_audit'), 10_000);
  if (config.max_msgs < 0 || config.max_bytes < 0) oracle.accuse('still-growing', 'the audit stream has no limit');
  table.push(`the audit stream grows until it holds ${config.max_msgs} messages or ${config.max_bytes / 2 ** 20} MiB`);
  await oracle.converge({ quietMs: minutes * QUIET_MS_PER_MINUTE });
  await oracle.conclude();
  return table;
}
