import { findingId, SEVERITIES, type Cause, type Finding, type ObjectRef, type Severity } from '@tenure/findings';

/** One thing to mend, and all that it accounts for. */
export interface RootCause {
  severity: Severity;
  root: Cause | Finding;
  /** Other objects of which the same can be said. */
  alike: Map<string, ObjectRef>;
  /** The stuck namespaces. */
  holds: Set<string>;
  /** The links between the root and the first of those namespaces, nearest the root first. */
  through: Cause[];
}

const rank = (severity: Severity): number => SEVERITIES.indexOf(severity);

/** That a deletion is pending tells people nothing once they are told why it is blocked. */
export function withoutEchoes(findings: Finding[]): Finding[] {
  const ids = new Set(findings.map(findingId));
  return findings.filter(
    ({ reason, object }) => reason !== 'DeletionPending' || !ids.has(findingId({ reason: 'DeletionBlocked', object })),
  );
}

/** Each path ends at a cause with nothing behind it, or at one that is a finding of its own. Root first. */
function pathsToRoots(cause: Cause, isFinding: (cause: Cause) => boolean): [Cause, ...Cause[]][] {
  if (isFinding(cause) || !cause.causes?.length) return [[cause]];
  return cause.causes.flatMap((deeper) =>
    pathsToRoots(deeper, isFinding).map((path): [Cause, ...Cause[]] => [...path, cause]),
  );
}

/** Worst first, and then by how many namespaces each holds. A stuck namespace appears only under its causes. */
export function byRootCause(findings: Finding[]): RootCause[] {
  const groups = new Map<string, RootCause>();
  const join = (key: string, root: Cause | Finding, severity: Severity): RootCause => {
    const group = groups.get(key) ?? { severity, root, alike: new Map(), holds: new Set(), through: [] };
    if (rank(severity) < rank(group.severity)) group.severity = severity;
    if (findingId(root) !== findingId(group.root)) group.alike.set(findingId(root), root.object);
    groups.set(key, group);
    return group;
  };

  const isExplained = ({ reason, causes }: Finding): boolean => reason === 'NamespaceStuck' && causes.length > 0;
  const standing = new Map<string, string>();
  for (const each of withoutEchoes(findings).filter((finding) => !isExplained(finding))) {
    const key = JSON.stringify([each.reason, each.severity, each.message, each.remedy, each.causes]);
    standing.set(findingId(each), key);
    join(key, each, each.severity);
  }
  for (const { causes, object, severity } of findings.filter(isExplained)) {
    for (const [root, ...through] of causes.flatMap((cause) =>
      pathsToRoots(cause, (each) => standing.has(findingId(each))),
    )) {
      const key = standing.get(findingId(root)) ?? (root.source ? `${root.reason} ${root.source}` : findingId(root));
      const group = join(key, root, severity);
      if (group.holds.size === 0) group.through = through;
      group.holds.add(object.name);
    }
  }
  return [...groups.values()].sort((a, b) => rank(a.severity) - rank(b.severity) || b.holds.size - a.holds.size);
}
