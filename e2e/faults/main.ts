import { fork } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { childController, onAbort } from '@tenure/async';
import { findPrograms, SERVERS } from '@tenure/sandbox';
import { Command, InvalidArgumentError } from 'commander';
import pLimit from 'p-limit';
import { scheduleOf } from './faults/schedule';
import type { Result } from './job';
import { TRAPS } from './runs/guards';

const GUARD_RUNS = [...Object.keys(TRAPS).map((guard) => `without-${guard}`), 'guarded'];
/** These two run together: the first mostly waits, and the second needs the whole machine. */
const USUAL = ['without-stream-comparison', 'blocked', '1-5', 'guards'];

function runsOf(word: string): string[] {
  const [, first, last = first] = /^([1-9]\d{0,5})(?:-([1-9]\d{0,5}))?$/.exec(word) ?? [];
  if (first && +last >= +first) return Array.from({ length: +last - +first + 1 }, (_, at) => `seed-${+first + at}`);
  if (word === 'guards') return GUARD_RUNS;
  if (word === 'soak') return ['soak-20'];
  if (word === 'blocked' || GUARD_RUNS.includes(word) || /^soak-[1-9]\d*$/.test(word)) return [word];
  return command.error(`there is no run "${word}"`);
}

function atLeastOne(text: string) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

const command: Command = new Command('npm run test:faults --')
  .argument(
    '[run...]',
    'a seed, a range such as 1-50, guards, blocked, soak or soak-MINUTES (default: 1-5 guards blocked)',
  )
  .option('--parallel <count>', 'how many runs at once', atLeastOne, 4)
  .option('--out <folder>', 'for results.jsonl, and for the logs of runs that fail', '.faults')
  .option('--keep', 'also keep the logs of runs that pass')
  .parse();
const { parallel, out, keep } = command.opts();
const names = command.args.length > 0 ? command.args.flatMap(runsOf) : [...new Set(USUAL.flatMap(runsOf))];

/** Starting takes most of a run's processor time, so only one run does it at a time. */
const starting = pLimit(1);
/** The end of each run that has begun. */
const endings: Promise<unknown>[] = [];

const scheduleOfRun = (name: string) => (name.startsWith('seed-') ? scheduleOf(Number(name.slice(5))) : []);

// The runs under way still report, and no more begin.
const interruption = childController();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => interruption.abort());

async function perform(name: string): Promise<Result | undefined> {
  let result: Result | undefined;
  const { exited } = await starting(async () => {
    // A phase before the last is timed. Beside other runs, it would measure their load.
    if (scheduleOfRun(name).length > 1) await Promise.all(endings);
    if (interruption.signal.aborted) return {};
    // Linux shares the processor out by session, and each server has its own. In one session, the runs would starve
    // each other, and with them the proxies through which Tenure reaches the API server.
    const job = fork(join(import.meta.dirname, 'job.mjs'), [name, out, keep ? 'keep' : ''], { detached: true });
    const exited = once(job, 'close');
    endings.push(exited);
    onAbort(interruption.signal, () => job.kill());
    job.on('message', (message) => typeof message === 'object' && (result = message as Result));
    await Promise.race([exited, once(job, 'message')]);
    return { exited };
  });
  if (!exited) return undefined;
  await exited;
  const violations = [{ rule: 'run-broke', what: 'its process ended with no result' }];
  result ??= { name, violations, figures: {}, struck: [], remarks: [], diary: [] };
  appendFileSync(join(out, 'results.jsonl'), `${JSON.stringify(result)}\n`);
  console.log(describe(result).join('\n    '));
  return result;
}

function describe({ name, violations, figures, struck, remarks, diary }: Result): string[] {
  const numbers = Object.entries(figures).map(([figure, value]) => `${figure}=${value}`);
  const lines = [`${violations.length > 0 ? 'FAIL' : 'pass'} ${name} ${numbers.join(' ')}`, ...remarks];
  if (violations.length === 0) return struck.length > 0 ? [...lines, struck.join(', ')] : lines;
  const again = `npm run test:faults -- ${name.replace('seed-', '')}`;
  return [
    ...lines,
    ...violations.map(({ rule, what }) => `${rule}: ${what}`),
    ...diary,
    `logs: ${join(out, name)}`,
    `again: ${again}`,
  ];
}

await findPrograms([...SERVERS, 'nats-server-2.15'], (step) => console.error(`${step}…`));
mkdirSync(out, { recursive: true });
const limit = pLimit(parallel);
const results = (await Promise.all(names.map((name) => limit(perform, name)))).filter(Boolean);

const failed = results.filter(({ violations }) => violations.length > 0).map(({ name }) => name);
console.log(
  `\n${results.length - failed.length} of ${names.length} runs passed${failed.length > 0 ? `; failed: ${failed.join(', ')}` : ''}`,
);
const planned = new Set(results.flatMap(({ name }) => scheduleOfRun(name).flat()).map(({ name }) => name));
const spared = [...planned].filter((fault) => !results.some(({ struck }) => struck.includes(fault)));
if (planned.size > 0)
  console.log(
    `${planned.size - spared.length} of ${planned.size} faults struck${spared.length > 0 ? `; not ${spared.join(', ')}` : ''}`,
  );
process.exitCode = failed.length > 0 || spared.length > 0 || results.length < names.length ? 1 : 0;
