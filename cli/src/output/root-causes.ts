import { describeRef, findingId, SEVERITIES, type Cause, type Finding, type Severity } from '@tenure/findings';
import { originOf, similarFindings } from './similar';

/** One problem to fix, and everything that it causes. */
export interface RootCause {
  severity: Severity;
  root: Cause | Finding;
  /** Other objects with the same problem. */
  alike: Map<string, Cause | Finding>;
  /** Whether those have a message or a step of their own, which is not shown. */
  differ: boolean;
  /** The stuck namespaces. */
  holds: Set<string>;
  /** The stuck objects outside those. */
  holdsObjects: Set<string>;
  /** From the first thing that it holds down to the root. It is only the root, if that holds nothing. */
  path: Cause[];
  /** The Tenants of the findings that it explains. */
  tenants: Set<string>;
}

const rank = (severity: Severity): number => SEVERITIES.indexOf(severity);

/** Drops DeletionPending for an object that also has DeletionBlocked, which says more. */
function withoutEchoes(findings: Finding[]): Finding[] {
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

const heldBy = ({ holds, holdsObjects }: RootCause): number => holds.size + holdsObjects.size;

/**
 * Groups findings, sorted by severity and then by how much they hold. What is stuck appears only under its causes. With
 * `verbose`, objects share an entry only if nothing is lost by that.
 */
export function byRootCause(findings: Finding[], verbose = false): RootCause[] {
  const groups = new Map<string, RootCause>();
  const join = (key: string, root: Cause | Finding, { severity, tenant }: Finding): RootCause => {
    const group: RootCause = groups.get(key) ?? {
      severity,
      root,
      alike: new Map(),
      differ: false,
      holds: new Set(),
      holdsObjects: new Set(),
      path: [root],
      tenants: new Set(),
    };
    if (rank(severity) < rank(group.severity)) group.severity = severity;
    if (tenant !== undefined) group.tenants.add(tenant);
    if (findingId(root) !== findingId(group.root)) group.alike.set(findingId(root), root);
    group.differ ||=
      root.message !== group.root.message || (root.remedy !== group.root.remedy && !('groupRemedy' in root));
    groups.set(key, group);
    return group;
  };

  const isExplained = ({ reason, causes }: Finding): boolean =>
    (reason === 'NamespaceStuck' || reason === 'DeletionStuck') && causes.length > 0;
  const groupKeys = new Map<string, string>();
  const standalone = withoutEchoes(findings).filter((finding) => !isExplained(finding));
  for (const similar of similarFindings(standalone, verbose)) {
    const [{ reason, severity, message, remedy, causes }] = similar;
    const key = JSON.stringify([reason, severity, message, remedy, causes]);
    for (const each of similar) {
      groupKeys.set(findingId(each), key);
      join(key, each, each);
    }
  }
  for (const stuck of findings.filter(isExplained)) {
    const { reason, causes, object } = stuck;
    for (const [root, ...through] of causes.flatMap((cause) =>
      pathsToRoots(cause, (each) => groupKeys.has(findingId(each))),
    )) {
      const own = `${findingId(root)} ${root.source ?? ''}`;
      const group = join(groupKeys.get(findingId(root)) ?? (verbose ? own : (originOf(root) ?? own)), root, stuck);
      if (heldBy(group) === 0) group.path = [stuck, ...through.toReversed(), root];
      if (reason === 'NamespaceStuck') group.holds.add(object.name);
      else group.holdsObjects.add(describeRef(object));
    }
  }
  return [...groups.values()].sort((a, b) => rank(a.severity) - rank(b.severity) || heldBy(b) - heldBy(a));
}
