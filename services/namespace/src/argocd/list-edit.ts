import { optedIn, type Impact } from '@tenure/deletion';
import type { ClusterSecret } from '@tenure/events';
import { isNamespaceName } from '@tenure/kube';
import type { NamespaceHealth, HealthByName } from './namespace-health';
import type { Suspensions } from './suspensions';

/** An edit time that is further ahead than this is ignored. Otherwise a wrong annotation could block edits for ever. */
const CLOCK_SKEW_MS = 60_000;

/** What is known of one Secret and its namespaces, at one moment. */
export interface ListFacts {
  secret: ClusterSecret;
  /** The Secret exactly as it was read live, which a write must name. `secret` then has its overlong entries whole. */
  asRead?: ClusterSecret;
  suspensions: Suspensions;
  healthByName: HealthByName;
  /** The API server's time. */
  now: number;
  /** Whether the Secret points at the cluster in which it is stored. */
  local?: boolean;
  /** Set when the list has an entry that Argo CD cannot use. */
  impact?: Impact | undefined;
  /** The Applications that already fail on a listed namespace that is Terminating. */
  failing?: string[];
}

export interface Timing {
  stuckAfter: number;
  minEditInterval: number;
}

export interface ListEdit {
  remove: string[];
  restore: string[];
  /** Suspended names to drop from the record, because the list's owner has listed them again or emptied the list. */
  forget: string[];
  /** The list afterwards. */
  list: string[];
}

export const listedNames = ({ namespaces }: ClusterSecret): string[] => [
  ...new Set(namespaces.filter(isNamespaceName)),
];

/** The suspended names that are out of the list. A list that its owner has emptied means every namespace. */
export function suspendedNames({ secret, suspensions }: Pick<ListFacts, 'secret' | 'suspensions'>): string[] {
  if (secret.namespaces.length === 0) return [];
  const listed = new Set(secret.namespaces);
  return suspensions.current.map(({ name }) => name).filter((name) => !listed.has(name));
}

/**
 * Kubernetes waits about 5 s before it empties a namespace. A name that leaves the list within that time fails no sync,
 * so its removal waits neither for `stuckAfter` nor for `minEditInterval`.
 */
const isUrgent = ({ prune }: ClusterSecret, health: NamespaceHealth | undefined): boolean =>
  prune === 'terminating' && health?.state === 'terminating' && !health.operatorManaged;

/** When a listed namespace may be removed, if it stays as it is. */
export function removableAt(
  secret: ClusterSecret,
  health: NamespaceHealth | undefined,
  { stuckAfter }: Timing,
): number {
  if (!health || health.checkError || !optedIn(secret)) return Infinity;
  if (health.state === 'missing' || isUrgent(secret, health)) return 0;
  const inaccessible = health.state === 'terminating' || health.state === 'forbidden';
  return inaccessible && secret.prune === 'inaccessible' && !health.operatorManaged
    ? (health.since ?? Infinity) + stuckAfter
    : Infinity;
}

export function lastEditAt({ editedAt }: ClusterSecret, now: number): number {
  const at = Date.parse(editedAt ?? '');
  return at <= now + CLOCK_SKEW_MS ? at : -Infinity;
}

export const nextEditAt = ({ secret, now }: ListFacts, { minEditInterval }: Timing): number =>
  lastEditAt(secret, now) + minEditInterval;

/** The names that should be taken out of the list, or put back, going by their health. */
export function candidates(facts: ListFacts, timing: Timing): Pick<ListEdit, 'remove' | 'restore'> {
  const { secret, healthByName, now } = facts;
  return {
    remove: listedNames(secret).filter((name) => removableAt(secret, healthByName.get(name), timing) <= now),
    restore: suspendedNames(facts).filter((name) => {
      const health = healthByName.get(name);
      return health?.state === 'open' && !health.checkError;
    }),
  };
}

/** The edit that is due now, if any. */
export function planEdit(facts: ListFacts, timing: Timing): ListEdit | undefined {
  const { secret, suspensions, healthByName, now } = facts;
  if (!optedIn(secret)) return undefined;
  const wanted = candidates(facts, timing);
  const [listed, leaving] = [new Set(secret.namespaces), new Set(wanted.remove)];
  const list = [...secret.namespaces.filter((name) => !leaving.has(name)), ...wanted.restore];
  const due =
    nextEditAt(facts, timing) <= now || wanted.remove.some((name) => isUrgent(secret, healthByName.get(name)));
  // An empty list means the whole cluster. If every name is dead, keeping one would still fail the sync, so none is
  // removed.
  const allowed = list.some(isNamespaceName) && due;
  const { remove, restore } = allowed ? wanted : { remove: [], restore: [] };

  // If such a name stayed on record, Tenure would add it again after its owner had removed it on purpose.
  const takenBack = (name: string): boolean => {
    if (!listed.has(name)) return secret.namespaces.length === 0;
    const health = healthByName.get(name);
    return !health?.checkError && removableAt(secret, health, timing) === Infinity;
  };
  const forget = suspensions.current.map(({ name }) => name).filter(takenBack);
  if (remove.length + restore.length + forget.length === 0 && suspensions.expired.length === 0) return undefined;
  return { remove, restore, forget, list: allowed ? list : secret.namespaces };
}
