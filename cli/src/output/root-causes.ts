import { findingId, SEVERITIES, type Cause, type Finding, type ObjectRef, type Severity } from '@tenure/findings';

/** One problem to fix, and everything that it causes. */
export interface RootCause {
  severity: Severity;
  root: Cause | Finding;
  /** Other objects with the same problem. */
  alike: Map<string, ObjectRef>;
  /** The stuck namespaces. */
  holds: Set<string>;
  /** The links between the root and the first of those namespaces, nearest the root first. */
  through: Cause[];
}

const rank = (severity: Severity): number => SEVERITIES.indexOf(severity);

/** Drops DeletionPending for an object that also has DeletionBlocked, which says more. */
export function withoutEchoes(findings: Finding[]): Finding[] {
  const ids = new Set(findings.map(findingId));
  return findings.filter(
    ({ reason, object }) => reason !== 'DeletionPending' || !ids.has(findingId({ reason: 'DeletionBlocked', object })),
  );
}

/** The paths from each root to `cause`. A root has no causes of its own, or is itself a finding. */
function pathsToRoots(cause: Cause, isFinding: (cause: Cause) => boolean): [Cause, ...Cause[]][] {
  if (isFinding(cause) || !cause.causes?.length) return [[cause]];
  return cause.causes.flatMap((deeper) =>
    pathsToRoots(deeper, isFinding).map((path): [Cause, ...Cause[]] => [...path, cause]),
  );
}

/** Groups findings, sorted by severity and then by namespaces held. A stuck namespace appears only under its causes. */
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
  const groupKeys = new Map<string, string>();
  for (const each of withoutEchoes(findings).filter((finding) => !isExplained(finding))) {
    const key = JSON.stringify([each.reason, each.severity, each.message, each.remedy, each.causes]);
    groupKeys.set(findingId(each), key);
    join(key, each, each.severity);
  }
  for (const { causes, object, severity } of findings.filter(isExplained)) {
    for (const [root, ...through] of causes.flatMap((cause) =>
      pathsToRoots(cause, (each) => groupKeys.has(findingId(each))),
    )) {
      const key = groupKeys.get(findingId(root)) ?? (root.source ? `${root.reason} ${root.source}` : findingId(root));
      const group = join(key, root, severity);
      if (group.holds.size === 0) group.through = through;
      group.holds.add(object.name);
    }
  }
  return [...groups.values()].sort((a, b) => rank(a.severity) - rank(b.severity) || b.holds.size - a.holds.size);
}
