// One seed, staged twice: once for a plain deletion, and once for `tenure teardown`.
import { pause } from '@tenure/async';
import { isBeingSwept } from './controllers/lifecycle';
import type { Plot } from './generator/plot';
import {
  endingOf,
  judge,
  leaksOf,
  type Ending,
  type History,
  type Output,
  type TeardownHistory,
  type Violation,
} from './oracle';
import type { World } from './world';

export interface RunOptions {
  dryRun: boolean;
  timeoutMs: number;
}

/** A plot that is staged on a cluster, with its controllers running. Both commands run as the plot's caller. */
export interface Staging {
  world: World;
  /** `kubectl delete namespace --wait=false`. Resolves to whether the request was accepted. */
  deleteNamespace(): Promise<boolean>;
  teardown(options: RunOptions): Promise<Output>;
  stop(): Promise<void>;
}

export type Stage = (plot: Plot) => Promise<Staging>;

export interface Trial {
  seed: number;
  hasHazard: boolean;
  kubectl: { ending: Ending; leaks: number; harm: number };
  teardown: Trial['kubectl'];
  violations: Violation[];
  /** The whole story, for a person. */
  story(): string;
}

const LONGEST_PLAIN_DELETION_MS = 200_000;
const STANDSTILL_MS = 20_000;
const QUIET_MS = 2500;
const LONGEST_SETTLING_MS = 30_000;

async function settle(world: World) {
  const deadline = Date.now() + LONGEST_SETTLING_MS;
  do await pause(QUIET_MS);
  while (Date.now() < Math.min(deadline, world.lastDue + QUIET_MS));
  return world.observe();
}

/**
 * On a busy machine a pass of the namespace controller can take a minute. So a deletion hangs only if that controller
 * has made its pass, and the same objects have then stayed for a while.
 */
async function untilGoneOrHung(world: World, plot: Plot) {
  const deadline = Date.now() + LONGEST_PLAIN_DELETION_MS;
  for (let [seen, since] = [0, Date.now()]; world.api.get(plot.namespace) && Date.now() < deadline; await pause(1000)) {
    const left = plot.objects.filter((each) => plot.isInside(each) && world.api.get(each)).length;
    if (left !== seen || left === 0 || world.live(plot.namespace) || isBeingSwept(world))
      [seen, since] = [left, Date.now()];
    else if (Date.now() - since >= STANDSTILL_MS) return;
  }
}

export async function withKubectl(stage: Stage, plot: Plot): Promise<History & { diary: string[] }> {
  const { world, deleteNamespace, stop } = await stage(plot);
  try {
    const before = await world.observe();
    if (await deleteNamespace()) await untilGoneOrHung(world, plot);
    return { plot, before, after: await settle(world), diary: world.diary };
  } finally {
    await stop();
  }
}

async function withTeardown(
  stage: Stage,
  plot: Plot,
  timeoutMs: number,
): Promise<TeardownHistory & { diary: string[] }> {
  const { world, teardown, stop } = await stage(plot);
  try {
    const before = await world.observe();
    const dryRun = await teardown({ dryRun: true, timeoutMs });
    const afterDryRun = await world.observe();
    const run = await teardown({ dryRun: false, timeoutMs });
    const atExit = await world.observe();
    const after = await settle(world);
    return {
      plot,
      before,
      dryRun,
      afterDryRun,
      run,
      atExit,
      after,
      interrupted: world.interrupted,
      diary: world.diary,
    };
  } finally {
    await stop();
  }
}

export function tally(history: History): Trial['kubectl'] {
  const { plot, after } = history;
  const ending = endingOf(history);
  const taken = plot.things.filter(({ name, fate }) => fate === 'others' && after.destroyed.has(name));
  const harm = plot.flags.allowBreakage
    ? 0
    : taken.length + plot.dependents.filter(({ name }) => after.broken.has(name)).length;
  return { ending, leaks: ending === 'finished' ? leaksOf(plot, after).length : 0, harm };
}

const section = (title: string, lines: string[]) =>
  lines.length > 0 ? [`${title}:`, ...lines.map((line) => `  ${line}`)] : [];

/** `plots` are two copies of one seed. */
export async function runTrial(stage: Stage, plots: [Plot, Plot], timeoutMs: number): Promise<Trial> {
  const [kubectl, teardown] = await Promise.all([
    withKubectl(stage, plots[0]),
    withTeardown(stage, plots[1], timeoutMs),
  ]);
  const { plot, run } = teardown;
  const violations = judge(teardown, kubectl);
  const story = () =>
    [
      ...section(`Seed ${plot.seed}`, plot.features.length > 0 ? plot.features : ['an empty namespace']),
      ...section(
        'Flags',
        Object.keys(plot.flags).filter((flag) => plot.flags[flag]),
      ),
      ...section('Why a refusal would be right', plot.hazards),
      ...section('What the caller cannot know', plot.blindSpots),
      ...section(`kubectl ${endingOf(kubectl)}`, [...kubectl.diary, `${tally(kubectl).leaks} leaked`]),
      ...section(`teardown ${endingOf(teardown)}, with exit code ${run.code}`, [
        ...teardown.diary,
        run.namespace.message,
      ]),
      ...['steps', 'destroys', 'leaves', 'breaks', 'warnings'].flatMap((field) =>
        section(
          field,
          (run.namespace[field] ?? []).map((entry) => JSON.stringify(entry)),
        ),
      ),
      ...section(
        'Violations',
        violations.map(({ part, what }) => `part ${part}: ${what}`),
      ),
    ].join('\n');
  const hasHazard = plot.hazards.length > 0;
  return { seed: plot.seed, hasHazard, kubectl: tally(kubectl), teardown: tally(teardown), violations, story };
}
