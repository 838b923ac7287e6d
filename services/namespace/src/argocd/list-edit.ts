import type { ClusterSecret } from '@tenure/events';
import { isNamespaceName } from '@tenure/kube';
import type { Impact } from './impact';
import type { Standing, Standings } from './standing';
import type { Suspensions } from './suspensions';

/** A time this far ahead is no replica's clock, and would hold edits back for as long as someone liked. */
const CLOCK_SKEW_MS = 60_000;

/** All that is known of one Secret, at one moment. */
export interface Situation {
  secret: ClusterSecret;
  suspensions: Suspensions;
  standings: Standings;
  /** The API server's time. */
  now: number;
  /** Whether the Secret means the cluster that it is in. */
  local?: boolean;
  /** Set when some entry is in trouble. */
  impact?: Impact | undefined;
}

export interface Timing {
  stuckAfter: number;
  minEditInterval: number;
}

export interface ListEdit {
  remove: string[];
  restore: string[];
  /** Suspended names that the list's owner has taken back. */
  forget: string[];
  /** The list afterwards. */
  list: string[];
}

export const optedIn = ({ prune }: ClusterSecret): boolean => prune === 'missing' || prune === 'inaccessible';

export const listedNames = ({ namespaces }: ClusterSecret): string[] => [
  ...new Set(namespaces.filter(isNamespaceName)),
];

/** The suspended names that are out of the list. A list that its owner has emptied means every namespace. */
export function suspendedNames({ secret, suspensions }: Pick<Situation, 'secret' | 'suspensions'>): string[] {
  if (secret.namespaces.length === 0) return [];
  const listed = new Set(secret.namespaces);
  return suspensions.current.map(({ name }) => name).filter((name) => !listed.has(name));
}

/** When a listed namespace may be removed, if it stays as it is. */
export function removableAt(secret: ClusterSecret, standing: Standing | undefined, { stuckAfter }: Timing): number {
  if (!standing || standing.doubt || !optedIn(secret)) return Infinity;
  if (standing.state === 'missing') return 0;
  const inaccessible = standing.state === 'terminating' || standing.state === 'forbidden';
  return inaccessible && secret.prune === 'inaccessible' && !standing.operatorManaged
    ? (standing.since ?? Infinity) + stuckAfter
    : Infinity;
}

export function lastEditAt({ editedAt }: ClusterSecret, now: number): number {
  const at = Date.parse(editedAt ?? '');
  return at <= now + CLOCK_SKEW_MS ? at : -Infinity;
}

export const nextEditAt = ({ secret, now }: Situation, { minEditInterval }: Timing): number =>
  lastEditAt(secret, now) + minEditInterval;

/** The names whose standing calls for taking them out of the list, or putting them back. */
export function candidates(situation: Situation, timing: Timing): Pick<ListEdit, 'remove' | 'restore'> {
  const { secret, standings, now } = situation;
  return {
    remove: listedNames(secret).filter((name) => removableAt(secret, standings.get(name), timing) <= now),
    restore: suspendedNames(situation).filter((name) => {
      const standing = standings.get(name);
      return standing?.state === 'open' && !standing.doubt;
    }),
  };
}

/** The edit that is due now, if any. */
export function planEdit(situation: Situation, timing: Timing): ListEdit | undefined {
  const { secret, suspensions, standings, now } = situation;
  if (!optedIn(secret)) return undefined;
  const wanted = candidates(situation, timing);
  const [listed, leaving] = [new Set(secret.namespaces), new Set(wanted.remove)];
  const list = [...secret.namespaces.filter((name) => !leaving.has(name)), ...wanted.restore];
  // An empty list means the whole cluster. Removing all but one dead name would heal nothing, so then none goes.
  const allowed = list.some(isNamespaceName) && nextEditAt(situation, timing) <= now;
  const { remove, restore } = allowed ? wanted : { remove: [], restore: [] };

  // If such a name stayed on record, Tenure would add it again after its owner had removed it on purpose.
  const takenBack = (name: string): boolean => {
    if (!listed.has(name)) return secret.namespaces.length === 0;
    const standing = standings.get(name);
    return !standing?.doubt && removableAt(secret, standing, timing) === Infinity;
  };
  const forget = suspensions.current.map(({ name }) => name).filter(takenBack);
  if (remove.length + restore.length + forget.length === 0 && suspensions.expired.length === 0) return undefined;
  return { remove, restore, forget, list: allowed ? list : secret.namespaces };
}
