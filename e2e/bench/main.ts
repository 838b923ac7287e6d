import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { Argument, InvalidArgumentError, program } from 'commander';
import { hasCapsule } from './capsule';
import { summarizeProfiles } from './report/profiles';
import { publish, Results } from './report/results';
import { verdictOf, type Measured } from './report/rows';
import { SCENARIOS } from './scenarios';

const LONGEST_SCENARIO_MS = 20 * 60_000;

function fraction(text: string) {
  if (!(Number(text) > 0 && Number(text) <= 1)) throw new InvalidArgumentError('It must be above 0 and at most 1.');
  return Number(text);
}

program
  .name('npm run bench --')
  .addArgument(new Argument('[scenario...]', 'default: all').choices(Object.keys(SCENARIOS)))
  .option('--scale <fraction>', 'shrink the counts, for a quick look', fraction, 1)
  .option('--out <folder>', 'where results are merged with those of earlier runs', 'bench-results')
  .option('--profile', 'write a CPU profile of each service there, and a summary of it')
  .option('--old-nats', 'use the default nats-server, which may be 2.9, in place of 2.10')
  .option('--publish', 'run nothing, and copy the table and the chart into docs/')
  .parse();
const options = program.opts<{ scale: number; out: string; profile?: true; oldNats?: true; publish?: true }>();
const [folder, { scale, profile = false, oldNats = false }] = [resolve(options.out), options];

async function measure(name: string) {
  const env = {
    ...process.env,
    PROFILE_PREFIX: profile ? `${folder}/${name}` : undefined,
    OLD_NATS: oldNats ? 'true' : undefined,
  };
  const child = fork(`${import.meta.dirname}/bench-scenario.mjs`, [name, String(scale)], {
    env,
    timeout: LONGEST_SCENARIO_MS,
  });
  let measured: Measured | undefined;
  child.on('message', (message) => (measured = message as Measured));
  await once(child, 'close');
  return measured;
}

mkdirSync(folder, { recursive: true });
const results = new Results(folder);
if (options.publish) {
  await publish(results).catch((error: Error) => program.error(error.message));
} else {
  if (!hasCapsule) console.log('TENURE_TEST_CAPSULE is not set, so Capsule is left out.');
  for (const name of program.args.length > 0 ? program.args : Object.keys(SCENARIOS)) {
    console.log(`\n${name}: ${SCENARIOS[name]!.title}${scale < 1 ? `, at scale ${scale}` : ''}`);
    const startedAt = performance.now();
    const measured = await measure(name);
    const seconds = Math.round((performance.now() - startedAt) / 1000);
    if (measured) results.merge(name, { ...measured, scale, profiled: profile, oldNats, seconds });
    else process.exitCode = 1;
    for (const row of measured?.rows ?? []) {
      const verdict = row.target ? `; ${row.target}: ${verdictOf(row)}` : '';
      console.log(`  ${row.measure}: ${row.figure}${verdict}`.replaceAll('**', ''));
    }
    console.log(`  ${measured ? 'took' : 'FAILED after'} ${seconds} s`);
  }
  if (profile) summarizeProfiles(folder);
  console.log(`\nThe results are in ${folder}`);
}
