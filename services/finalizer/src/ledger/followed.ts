import type { CacheReader } from '@tenure/bus';
import {
  Definitions,
  Holds,
  parseHoldName,
  TEMPORAL_FINALIZER,
  TemporalNamespaces,
  TemporalSchedules,
  type Hold,
  type Identity,
  type Kind,
  type Scope,
  type TemporalResource,
} from '@tenure/events';
import { entryId } from '@tenure/ledger';
import { LEFT_NAMESPACE_RULE, LEFT_SCHEDULE_RULE, mayLeaveData } from '../left-data-rules';

/** A kind whose objects are in the roster. */
export interface Followed<T extends Identity = Identity> {
  kind: Kind<T>;
  /** The name of the reconciler that judges such an object when it has gone. */
  rule: string;
  homeOf(object: T): string | undefined;
  /** `lasting` leaves out what changes often. There is no row for an object that can leak nothing. */
  rowOf(object: T): { id: string; lasting: T } | undefined;
  /** For an object that has a row, and that no longer asks for it. It is `settled` if there is nothing to judge. */
  fateOf(object: T, cache: CacheReader & { scopes(kind: Kind): Scope[] | undefined }): 'gone' | 'unknown' | 'settled';
}

/** Any resourceVersion will do, because nothing writes to an object that has gone. */
const UNVERSIONED = { resourceVersion: '1', deletedAt: undefined };

export const HOLD_RULE = 'hold';
export const homeOfHold = ({ namespace, serves }: Hold): string | undefined => namespace ?? serves;

const holds: Followed<Hold> = {
  kind: Holds,
  rule: HOLD_RULE,
  homeOf: homeOfHold,
  rowOf(hold) {
    const { conditions, fault, actedAt, clues, removedAt, ...lasting } = hold;
    return hold.kept ? undefined : { id: entryId(hold.uid, hold.finalizer), lasting: { ...lasting, ...UNVERSIONED } };
  },
  fateOf(hold, cache) {
    if (cache.get(Holds, hold).state === 'found') return 'settled';
    if (hold.unreadKinds) return cache.get(Holds, hold).state === 'absent' ? 'gone' : 'unknown';
    const { resource } = parseHoldName(hold.name);
    const scopes = (cache.scopes(Holds) ?? []).filter((each) => each.resource === resource);
    const scope = scopes.find(({ namespace }) => namespace === undefined || namespace === hold.namespace);
    if (scope) return scope.state === 'synced' ? 'gone' : 'unknown';
    if (scopes.length > 0) return 'settled';
    const isCustom = resource.includes('.') && !resource.endsWith('.networking.k8s.io');
    return isCustom && cache.get(Definitions, { name: resource }).state === 'absent' ? 'gone' : 'unknown';
  },
};

const temporal = (kind: Kind<TemporalResource>, rule: string): Followed<TemporalResource> => ({
  kind,
  rule,
  homeOf: ({ namespace }) => namespace,
  rowOf: (object) =>
    mayLeaveData({ kind, object })
      ? {
          id: entryId(object.uid, TEMPORAL_FINALIZER),
          lasting: { ...object, ...UNVERSIONED, operatorFailed: undefined },
        }
      : undefined,
  fateOf(object, cache) {
    const now = cache.get(kind, object);
    if (now.state !== 'unknown') return now.state === 'found' && now.value.uid === object.uid ? 'settled' : 'gone';
    return now.error.is('KindMissing') ? 'gone' : now.error.is('NotWatched') ? 'settled' : 'unknown';
  },
});

export const FOLLOWED: Followed[] = [
  holds,
  temporal(TemporalNamespaces, LEFT_NAMESPACE_RULE),
  temporal(TemporalSchedules, LEFT_SCHEDULE_RULE),
];
