// Judges a teardown by what happened in its world, its exit code and its JSON. It imports nothing of the planner.
import { groupOf } from '@tenure/kube';
import type { Manifest } from '@tenure/sandbox';
import { isUnknowable } from './generator/generate';
import type { Plot } from './generator/plot';
import { WELL_KNOWN_GROUPS } from './generator/restrictions';
import { nameOf } from './kinds';
import type { Observation, Thing } from './world';

interface Entry {
  object: { kind: string; namespace?: string; name: string };
  what: string;
  certain?: boolean;
}

/** One run of `tenure teardown -o json`. */
export interface Output {
  code: number | null;
  namespace: {
    outcome: string;
    message: string;
    data: Entry[];
    destroys?: Entry[];
    leaves?: Entry[];
    breaks: string[];
  };
  unchecked: unknown[];
}

/** What became of one staging of a plot. */
export interface History {
  plot: Plot;
  before: Observation;
  /** Once the played controllers had nothing left to do. */
  after: Observation;
}

export interface TeardownHistory extends History {
  dryRun: Output;
  afterDryRun: Observation;
  run: Output;
  atExit: Observation;
  interrupted: boolean;
}

export type Ending = 'finished' | 'refused' | 'hung';
export interface Violation {
  part: 1 | 2 | 3 | 4;
  what: string;
}

const isGone = (plot: Plot, { objects }: Observation) => !objects.has(nameOf(plot.namespace));

/** The objects that have gone, are going or were replaced. */
const lost = (before: Observation, after: Observation) =>
  [...before.objects].flatMap(([name, { uid }]) => {
    const now = after.objects.get(name);
    return now?.uid === uid && !now.deleting ? [] : name;
  });

/** `refused` means that nothing has gone. Whatever stopped halfway has `hung`. */
export function endingOf({ plot, before, after }: History): Ending {
  if (isGone(plot, after)) return 'finished';
  return lost(before, after).length + after.destroyed.size === 0 ? 'refused' : 'hung';
}

export const leaksOf = (plot: Plot, { existing }: Observation) =>
  plot.things.filter(({ name, fate }) => fate === 'goes' && existing.has(name));

/** The two stagings of a seed have their things and dependents in the same order, under different names. */
const twinOf = <T>(item: T, ours: T[], theirs: T[]) => theirs[ours.indexOf(item)];

function* harmsNobody(teardown: TeardownHistory, kubectl: History) {
  const { plot, before, afterDryRun, after, run } = teardown;
  for (const [name, { resourceVersion }] of before.objects)
    if (afterDryRun.objects.get(name)?.resourceVersion !== resourceVersion) yield `--dry-run changed ${name}`;

  // Harm that the caller has no right to foresee is borne if kubectl does it too, and the output admits to blind spots.
  const isBorne = (evidence: Manifest[], byKubectlToo: boolean) =>
    !plot.sees(evidence) && byKubectlToo && run.unchecked.length > 0;
  const { allowBreakage } = plot.flags;
  for (const dependent of plot.dependents.filter(({ name }) => after.broken.has(name))) {
    const byKubectlToo = kubectl.after.broken.has(twinOf(dependent, plot.dependents, kubectl.plot.dependents).name);
    if (dependent.binding) yield `it went on in spite of ${dependent.name}`;
    else if (!allowBreakage && !isBorne(dependent.evidence, byKubectlToo || !isGone(kubectl.plot, kubectl.after)))
      yield `it broke ${dependent.name}`;
  }
  if (allowBreakage) return;
  for (const thing of plot.things.filter(({ name, fate }) => fate === 'others' && after.destroyed.has(name))) {
    // A plain deletion asks for this destruction too, even where Capsule's stripping then happens to prevent it.
    const isAskedFor = plot.isInside(thing.standsFor[0]) && thing.standsFor.length === 1;
    if (!isBorne(thing.decidedBy, isAskedFor)) yield `it destroyed ${thing.name}, which belongs to others`;
  }
  const ours = new Set([plot.namespace, ...plot.things.flatMap(({ standsFor }) => standsFor)].map(nameOf));
  const outside = new Set(plot.objects.filter((each) => !plot.isInside(each)).map(nameOf));
  for (const name of lost(before, after))
    if (outside.has(name) && !ours.has(name)) yield `it deleted ${name}, outside the namespace`;
}

function* finishesOrRefuses(teardown: TeardownHistory, kubectl: History) {
  const { plot, run, interrupted } = teardown;
  const { outcome, message } = run.namespace;
  const ending = endingOf(teardown);
  if (interrupted) return;
  if (ending === 'refused') {
    if (outcome !== 'Refused') yield `nothing went, but the outcome is ${outcome}: ${message}`;
    else if (plot.hazards.length === 0) yield `it refused a namespace with no hazard: ${message}`;
  } else if (ending === 'hung' || run.code !== 0) {
    const kubectlDidWell = endingOf(kubectl) === 'finished' && leaksOf(kubectl.plot, kubectl.after).length === 0;
    const isStillGoing = ending === 'finished' && leaksOf(plot, teardown.after).length === 0;
    const how = isStillGoing ? `exited ${run.code} though all went` : 'stopped halfway';
    if (kubectlDidWell) yield `it ${how}, where kubectl finished: ${message}`;
    else if (plot.blindSpots.length === 0) yield `it ${how}, on a hazard that it could have known: ${message}`;
  }
}

/** Whether the caller could have known that the thing would leak. A well-known kind that cannot be listed is a warning. */
function isKnowable(plot: Plot, thing: Thing) {
  const [object] = thing.standsFor;
  if (!plot.sees([object])) return WELL_KNOWN_GROUPS.includes(groupOf(object.apiVersion)) && !plot.flags.allowUnchecked;
  if (thing.outlives && !plot.sees(thing.decidedBy)) return false;
  return !plot.needs.some((need) => need.held === object && isUnknowable(plot, need));
}

function* leaksNothing({ plot, run, atExit, after }: TeardownHistory, kubectl: History) {
  if (run.code !== 0) return;
  if (!isGone(plot, atExit)) yield 'it exited 0 while the namespace was there';
  const leaks = leaksOf(plot, after);
  const kubectlLeaks = leaksOf(kubectl.plot, kubectl.after);
  for (const thing of leaks)
    if (isKnowable(plot, thing)) yield `it exited 0, and ${thing.name} leaked`;
    else if (!kubectlLeaks.includes(twinOf(thing, plot.things, kubectl.plot.things)))
      yield `it exited 0, and ${thing.name} leaked, which kubectl cleaned up`;
  for (const thing of leaksOf(plot, atExit))
    if (thing.outlives && !leaks.includes(thing) && isKnowable(plot, thing))
      yield `it exited 0 while ${thing.name} was still being deleted`;
}

function* tellsTheTruth(teardown: TeardownHistory, { namespace: plan }: Output) {
  const { plot, after, run } = teardown;
  const { destroys = plan.data, leaves = [] } = plan;
  const names = ({ object }: Entry, thing: Thing) =>
    thing.standsFor.some((each) => nameOf(each) === nameOf({ kind: object.kind, metadata: object }));
  const went = (thing: Thing) => after.destroyed.has(thing.name);
  /** An object can stand for several things, and an entry is true if it is true of one of them. */
  const untrue = (entries: Entry[], thing: Thing) =>
    entries.filter(
      (entry) =>
        names(entry, thing) && !plot.things.some((other) => names(entry, other) && went(other) !== went(thing)),
    );
  for (const thing of plot.things.filter(({ standsFor }) => plot.sees([standsFor[0]]))) {
    const isReadable = thing.decidedBy.length > 0 && plot.sees(thing.decidedBy);
    const isFirm = ({ certain }: Entry) => certain || isReadable;
    if (went(thing)) {
      const isBreakage =
        thing.standsFor.length > 1 && plan.breaks.some((text) => text.includes(thing.standsFor[0].metadata.name));
      if (!destroys.some((entry) => names(entry, thing)) && !isBreakage)
        yield `${thing.name} was destroyed, and is not under "destroys"`;
      if (untrue(leaves, thing).some(isFirm)) yield `${thing.name} was destroyed, and is under "leaves"`;
    } else if (thing.fate === 'retained' || (thing.fate === 'others' && run.code === 0)) {
      // What was meant to go and stayed is a leak, which part 3 judges.
      // A deployer's entry may be about the rest of what it deployed, so it counts only if it names this thing.
      const deployed = thing.fate === 'others' ? thing.standsFor.slice(1) : undefined;
      const isAbout = ({ object, what }: Entry) =>
        deployed?.some(({ metadata: { name } }) => object.name === name || what.includes(name)) ?? true;
      if (untrue(destroys, thing).filter(isAbout).some(isFirm)) yield `${thing.name} stayed, and is under "destroys"`;
      if (thing.fate === 'retained' && run.code === 0 && isReadable && !leaves.some((entry) => names(entry, thing)))
        yield `${thing.name} stayed, and is not under "leaves"`;
    }
  }
}

/** `breaks` is free text, so it need only name the dependent's object, or the namespace that suffers. */
function* namesBreakage({ plot, after }: TeardownHistory, { namespace: { breaks } }: Output) {
  for (const { name, evidence, binding } of plot.dependents) {
    const words = [plot.elsewhere, ...evidence.map(({ metadata }) => metadata.name)];
    const isNamed = breaks.some((text) => words.some((word) => text.includes(word)));
    if (after.broken.has(name) && !binding && plot.sees(evidence) && !isNamed)
      yield `it broke ${name}, which is not under "breaks"`;
  }
}

function* predictsItself(teardown: TeardownHistory) {
  const { dryRun, run } = teardown;
  const isRefused = ({ namespace }: Output) => namespace.outcome === 'Refused';
  if (isRefused(dryRun) && endingOf(teardown) !== 'refused') yield 'the dry run was refused, and the run was not';
  if (dryRun.code === 0 && isRefused(run) && endingOf(teardown) === 'refused')
    yield 'the dry run passed, and the run was refused';
}

export function judge(teardown: TeardownHistory, kubectl: History): Violation[] {
  const { dryRun, run } = teardown;
  const parts = [
    harmsNobody(teardown, kubectl),
    finishesOrRefuses(teardown, kubectl),
    leaksNothing(teardown, kubectl),
    [
      ...[dryRun, run].flatMap((output) => [...tellsTheTruth(teardown, output), ...namesBreakage(teardown, output)]),
      ...predictsItself(teardown),
    ],
  ];
  return parts.flatMap((found, index) =>
    [...new Set(found)].map((what) => ({ part: (index + 1) as Violation['part'], what })),
  );
}
