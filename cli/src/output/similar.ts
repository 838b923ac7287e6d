import type { Cause, Finding } from '@tenure/findings';

/** Up to this many similar findings are each shown in full. */
const MOST_SIMILAR = 10;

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
 * Groups findings of one reason, on one kind, about the same namespaces, if there are many: 20,000 RoleBindings that
 * point into one dead namespace are one problem, though each has a command of its own.
 */
export function similarFindings(findings: Finding[], verbose: boolean): [Finding, ...Finding[]][] {
  const keyOf = ({ reason, severity, object, namespaces, causes }: Finding): string =>
    JSON.stringify([
      reason,
      severity,
      object.kind,
      namespaces ?? object.namespace,
      causes.map((each) => originOf(each) ?? each.object),
    ]);
  return groupsOf(findings, keyOf).flatMap((group) =>
    verbose || group.length <= MOST_SIMILAR ? group.map((each): [Finding] => [each]) : [group],
  );
}
