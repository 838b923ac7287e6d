import type { Cause, Finding } from '@tenure/findings';

/** Up to this many similar findings are each shown in full. A forecast's findings differ more than the others do. */
const MOST_SIMILAR = { risks: 10, others: 2 };

/** Causes with the same key have one origin and one next step. */
export const originOf = ({ reason, source, controller }: Cause): string | undefined =>
  source && JSON.stringify([reason, source, controller]);

/** Splits items into groups by key, in the order of each group's first. An item with no key is a group of its own. */
export function groupsOf<T>(items: T[], keyOf: (item: T) => string | undefined): [T, ...T[]][] {
  const groups = new Map<unknown, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item) ?? item;
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return [...groups.values()];
}

/**
 * Groups findings of one reason, on one kind, with the same causes. Twenty bindings that point into dead namespaces are
 * one problem, though each has a command of its own.
 */
export function similarFindings(findings: Finding[], verbose: boolean): [Finding, ...Finding[]][] {
  const keyOf = ({ reason, severity, object, state, causes }: Finding): string =>
    JSON.stringify([reason, severity, object.kind, state, causes.map((each) => originOf(each) ?? each.object)]);
  return groupsOf(findings, keyOf).flatMap((group) =>
    verbose || group.length <= MOST_SIMILAR[group[0].reason === 'DeletionRisk' ? 'risks' : 'others']
      ? group.map((each): [Finding] => [each])
      : [group],
  );
}
