// One run, in a process of its own: its servers end with it, however it ends.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { loadavg } from 'node:os';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { seconds } from './oracle/oracle';
import { runBlocked } from './runs/blocked';
import { runWithGuards, runWithoutGuard } from './runs/guards';
import { Run } from './runs/run';
import { runSeed } from './runs/seed';
import { runSoak } from './runs/soak';

export interface Result {
  name: string;
  violations: { rule: string; what: string }[];
  figures: Record<string, number>;
  struck: string[];
  remarks: string[];
  diary: string[];
}

const [name, out, keepAlways] = process.argv.slice(2);
const run = new Run(import.meta.dirname, () => process.send('started'));

function perform(): Promise<string[] | void> {
  const [, kind, argument] = /^([a-z]+)-?(.*)$/.exec(name);
  if (kind === 'seed') return runSeed(run, Number(argument));
  if (kind === 'without') return runWithoutGuard(run, argument);
  if (kind === 'soak') return runSoak(run, Number(argument));
  return kind === 'blocked' ? runBlocked(run) : runWithGuards(run);
}

function keepEvidence(dir: string) {
  const { fleet, history, cluster, bus } = run.world;
  const keep = (file: string, lines: readonly string[]) => writeFileSync(join(dir, file), `${lines.join('\n')}\n`);
  mkdirSync(dir, { recursive: true });
  keep('history.jsonl', history.recent);
  keep('bus.jsonl', bus.lastContents);
  if (!fleet) return;
  keep(
    'requests.jsonl',
    run.world.requests().map((event) => JSON.stringify(event)),
  );
  for (const { name, log } of [...fleet.tenure.processes, cluster.controllerManager]) keep(`${name}.log`, log.lines());
  bus.nodes.forEach(({ log }, index) => keep(`nats-${index}.log`, log.lines()));
}

// A missed deadline fails the run however busy the machine is. The load average is printed to help find the cause.
const stalls = monitorEventLoopDelay({ resolution: 50 });
stalls.enable();
let load = 0;
setInterval(() => (load = Math.max(load, loadavg()[0])), 1000);

rmSync(join(out, name), { recursive: true, force: true });
const broken: Result['violations'] = [];
const remarks = await new Promise<string[] | void>((resolve, reject) => {
  const limitMs = name.startsWith('soak') ? 2 ** 31 - 1 : 6 * 60_000;
  setTimeout(() => reject(new Error('it did not end in time')), limitMs);
  for (const event of ['SIGINT', 'SIGTERM', 'disconnect'])
    process.on(event, () => reject(new Error('it was interrupted')));
  process.on('unhandledRejection', reject).on('uncaughtException', reject);
  perform().then(resolve, reject);
}).catch((error) => void broken.push({ rule: 'run-broke', what: error?.stack ?? String(error) }));

const violations = [...(run.oracle?.violations ?? []), ...broken];
if ((violations.length > 0 || keepAlways) && run.world) keepEvidence(join(out, name));
const figures = {
  ...run.oracle?.figures,
  wallS: seconds(performance.now()),
  load: Math.round(load),
  stallS: seconds(stalls.max / 1e6),
};
const result: Result = { name, violations, figures, struck: run.struck, remarks: remarks || [], diary: run.diary };
process.send(result, () => process.exit());
