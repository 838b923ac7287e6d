import { appendFileSync } from 'node:fs';
import { InvalidArgumentError, Option, program } from 'commander';
import pLimit from 'p-limit';
import { stringify } from 'yaml';
import { BUNDLE } from '../support/cli';
import { builtCommand } from './command';
import { generate } from './generator/generate';
import type { Plot } from './generator/plot';
import { IMPOSTORS } from './model/impostors';
import { inProcess } from './model/in-process';
import { onModel, onServedModel } from './model/stage';
import { useVirtualTime } from './model/virtual-time';
import { RealCluster } from './real/cluster';
import { disagrees, summarize, type Result } from './summary';
import { runTrial, tally, withKubectl, type Stage } from './trial';

function seedList(text: string) {
  return text.split(',').flatMap((part) => {
    const [, first, last = first] = /^(\d{1,6})(?:-(\d{1,6}))?$/.exec(part) ?? [];
    if (!(Number(first) <= Number(last))) throw new InvalidArgumentError('Give numbers and ranges, such as 7,20-30.');
    return Array.from({ length: Number(last) - Number(first) + 1 }, (_, index) => Number(first) + index);
  });
}

function positive(text: string) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

program
  .name('npm run test:contract --')
  .option('--seeds <list>', 'such as 7,20-30', seedList, seedList('1-8'))
  .option('--model', 'use the in-memory model, and no real server')
  .option('--command <path>', 'the built tenure.mjs to judge; default: this checkout')
  .addOption(
    new Option('--impostor <name>', 'judge a teardown that is known to be wrong, on the model')
      .choices(Object.keys(IMPOSTORS))
      .implies({ model: true })
      .conflicts('command'),
  )
  .option('--timeout <seconds>', "teardown's --timeout; default: 600 in virtual time, else 150", positive)
  .option('--parallel <seeds>', 'how many run at once in real time', positive, 10)
  .option('--verbose', 'tell the story of every seed, not only its violations')
  .option('--objects', "print each seed's objects, and run nothing")
  .option('--results <file>', 'append one line of JSON for each seed')
  .parse();
const options = program.opts();
const isVirtual = options.model && !options.command;
const timeoutMs = (options.timeout ?? (isVirtual ? 600 : 150)) * 1000;
const results: Result[] = [];

const copiesOf = (seed: number): [Plot, Plot] => [generate(seed, 'k'), generate(seed, 't')];

async function judgeSeed(stage: Stage, plots: [Plot, Plot], compare = false) {
  const { seed } = plots[0];
  const [{ story, ...trial }, modelled] = await Promise.all([
    runTrial(stage, plots, timeoutMs),
    compare ? withKubectl(onModel(inProcess), generate(seed)).then(tally) : undefined,
  ]).catch((cause: unknown) => Promise.reject(new Error(`seed ${seed} could not be run`, { cause })));
  const result = { ...trial, modelled };
  results.push(result);
  if (options.results) appendFileSync(options.results, `${JSON.stringify(result)}\n`);
  if (options.verbose || (compare && (disagrees(result) || trial.violations.length > 0))) console.error(`${story()}\n`);
  else for (const { part, what } of trial.violations) console.error(`seed ${seed}, part ${part}: ${what}`);
  if (disagrees(result))
    console.error(
      `seed ${seed}: kubectl gave ${JSON.stringify(trial.kubectl)}, but ${JSON.stringify(modelled)} on the model`,
    );
}

const seeds: number[] = [...new Set<number>(options.seeds)];
const limit = pLimit(options.parallel);
if (options.objects) {
  for (const { objects, owners } of seeds.map((seed) => generate(seed, 't')))
    for (const object of objects) {
      const owner = owners.get(object);
      console.log(`---\n${owner ? `# Owned by ${owner.kind} ${owner.metadata.name}\n` : ''}${stringify(object)}`);
    }
} else {
  if (isVirtual) {
    useVirtualTime();
    const stage = onModel(IMPOSTORS[options.impostor] ?? inProcess);
    for (const seed of seeds) await judgeSeed(stage, copiesOf(seed));
  } else if (options.model) {
    const stage = onServedModel(await builtCommand(options.command));
    await Promise.all(seeds.map((seed) => limit(() => judgeSeed(stage, copiesOf(seed)))));
  } else {
    const all = seeds.map(copiesOf);
    const cluster = await new RealCluster().start(all.flat());
    const stage = cluster.stage(await builtCommand(options.command ?? BUNDLE));
    await Promise.all(all.map((plots) => limit(() => judgeSeed(stage, plots, true)))).finally(() => cluster.stop());
  }
  console.log(JSON.stringify(summarize(results), undefined, 2));
  process.exitCode = results.some((each) => each.violations.length > 0 || disagrees(each)) ? 1 : 0;
}
