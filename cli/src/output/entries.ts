import { isDeepStrictEqual } from 'node:util';
import {
  describeRef,
  fact,
  findingId,
  objectId,
  present,
  uniqueBy,
  type Cause,
  type Finding,
  type LabelledFact,
  type NextStep,
} from '@tenure/findings';
import { counted, formatDuration, someOf } from '@tenure/text';
import type { ChainLink, Entry } from './page';
import { byRootCause, type RootCause } from './root-causes';
import { differencesOf } from './similar';

const MOST_NAMED = { objects: 3, namespaces: 6, causes: 5 };
const STUCK = ['NamespaceStuck', 'DeletionStuck'];

/** Such as `14m`: only the largest unit, as kubectl gives an age. */
export const ageAt = (now: number, time: string | undefined): string | undefined =>
  time === undefined ? undefined : /^\d+\D/.exec(formatDuration(Math.max(1000, now - Date.parse(time))))?.[0];

/** Several causes in a row may be about one object, which is then one link. */
function chainOf(path: Cause[]): ChainLink[] {
  const links = path.flatMap((each, at): ChainLink[] => {
    const isSame = (other: Cause | undefined): boolean =>
      other !== undefined && objectId(other.object) === objectId(each.object);
    if (isSame(path[at - 1])) return [];
    const end = path.findIndex((other, index) => index > at && !isSame(other));
    const own = path.slice(at, end < 0 ? undefined : end);
    const telling = own.length > 1 ? own.filter(({ reason }) => !STUCK.includes(reason)) : own;
    return [
      { name: describeRef(each.object), state: [...new Set(telling.flatMap(({ state }) => state ?? []))].join('; ') },
    ];
  });
  const { workload, state } = path.at(-1)?.controller ?? {};
  const chain = [...links, ...(state ? [{ name: workload ? describeRef(workload) : 'its controller', state }] : [])];
  return chain.length > 1 ? chain : [];
}

function extentOf({ root, alike, differ, holds, holdsObjects, path }: RootCause, verbose: boolean): LabelledFact[] {
  const named = (names: string[], most: number): string => someOf(names, verbose ? Infinity : most);
  const others = [...alike.values()].map(({ object }) => describeRef(object));
  // The chain names the first, and an object that is stuck on its own finalizer holds nothing else.
  const shown = new Set([...path.map(({ object }) => describeRef(object)), describeRef(root.object), ...others]);
  const objects = [...holdsObjects].filter((each) => !shown.has(each));
  return present([
    others.length > 0 &&
      fact(
        'also',
        verbose || others.length <= MOST_NAMED.objects
          ? `${named(others, Infinity)}${differ ? ' (--verbose shows the steps for each)' : ''}`
          : `${others.length} more, such as ${others[0]} (see --verbose)`,
      ),
    holds.size > 1 && fact('holds', `${counted(holds.size, 'namespace')}: ${named([...holds], MOST_NAMED.namespaces)}`),
    objects.length > 0 && fact('holds', named(objects, MOST_NAMED.objects)),
  ]);
}

/** Steps for all of the objects are shown only if they are right for each: one namespace's command misses the others. */
function stepsOf({ root, alike }: RootCause): NextStep[] {
  const forAll = (each: Cause | Finding): NextStep[] | undefined =>
    'groupSteps' in each ? each.groupSteps : undefined;
  const agree = alike.size > 0 && [...alike.values()].every((each) => isDeepStrictEqual(forAll(each), forAll(root)));
  return (agree ? forAll(root) : undefined) ?? root.steps ?? [];
}

function entryOf(group: RootCause, above: Cause[], verbose: boolean, now: number): Entry {
  const { severity, root, path, alike, tenants } = group;
  // A stuck namespace among a finding's own causes has an entry of its own.
  const ownCauses = (root.causes ?? []).filter(({ reason }) => reason !== 'NamespaceStuck');
  const between = path.slice(0, -1).filter(({ reason }) => !STUCK.includes(reason));
  const evidence = [
    ...(root.evidence ?? []),
    ...ownCauses
      .slice(0, verbose ? undefined : MOST_NAMED.causes)
      .map(({ title = '' }) => fact('because', `${title}.`)),
    ...between
      .toReversed()
      .flatMap(({ object, evidence = [] }) =>
        evidence.map((each) =>
          objectId(object) === objectId(root.object) ? each : { ...each, text: `${describeRef(object)}: ${each.text}` },
        ),
      ),
  ];
  const times = path.toReversed().map(({ began }) => began);
  return {
    ...{ severity, reason: root.reason, title: root.title ?? '', object: root.object },
    tenants: [...tenants].sort(),
    age: ageAt(now, times.find(Boolean) ?? ('since' in root ? root.since : undefined)),
    chain: chainOf([...above, ...path]),
    evidence: [
      ...uniqueBy(evidence, ({ text }) => text).filter((each) => verbose || !each.verbose),
      ...differencesOf(root, [...alike.values()]),
      ...extentOf(group, verbose),
    ],
    steps: stepsOf(group),
    alike: alike.size,
  };
}

/** One entry for each root cause. With `reasons`, only those whose chain has one of them. */
export function entriesOf(
  findings: Finding[],
  { verbose, reasons, now }: { verbose: boolean; reasons: string[] | undefined; now: number },
): Entry[] {
  // A finding such as Argo CD's list is caused by a stuck namespace, and so begins that namespace's chain.
  const affected = new Map(
    findings.flatMap((each) =>
      STUCK.includes(each.reason) ? [] : each.causes.map((cause) => [findingId(cause), each] as const),
    ),
  );
  return byRootCause(findings, verbose).flatMap((group) => {
    const [top = group.root] = group.path;
    const above = present([group.path.length > 1 && affected.get(findingId(top))]);
    const all = [...above, ...group.path, ...(group.root.causes ?? [])];
    return reasons && !all.some(({ reason }) => reasons.includes(reason)) ? [] : entryOf(group, above, verbose, now);
  });
}
