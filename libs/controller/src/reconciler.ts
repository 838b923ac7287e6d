import type { CacheReader } from '@tenure/bus';
import type { Lookup, TenureError } from '@tenure/errors';
import type { Identity, Kind } from '@tenure/events';
import type { Finding, Unchecked } from '@tenure/findings';
import type { KubeObject, KubeReader, ObjectId } from '@tenure/kube';
import type * as z from 'zod';
import type { Focus, ReadPolicy } from './read-policy';
import type { LeftBehind, Repair } from './repair/repair';
import type { SharedLists } from './shared-lists';

/**
 * The rules for one kind of object. A reconciler only reads the cluster: `reconcile` calls it, and makes the repairs that it asks for.
 * `State` is whatever the inspections of one reconcile need to share.
 */
export interface Reconciler<State = unknown> {
  /** Stored findings are keyed by this name, so it never changes. */
  readonly name: string;
  /** The kind whose objects are reconciled, one at a time. An event about such an object always reconciles it. */
  readonly kind: Kind;
  /** Maps the events of other kinds to the objects that they concern. */
  readonly triggers: readonly Trigger[];
  /** How long to wait after an event, so that a burst of events shares one reconcile. */
  readonly delayMs?: number;
  /** Returning true skips the reconcile. Do so only if `inspect` would find nothing, using nothing but the cache. */
  isHealthy?(object: Identity, cache: CacheReader): boolean;
  /** Called once at the start of each reconcile. */
  newState?(): State;
  /**
   * Says what is wrong and which repairs are due. After repairs were tried it is called again, with their results in
   * the context, until nothing new is due. If it throws, the object's findings stay as they were, and the error's class
   * decides when it is tried again.
   */
  inspect(id: ObjectId, context: Context, state: State): Promise<Verdict> | Verdict;
}

export interface Trigger<T extends Identity = Identity> {
  kind: Kind<T>;
  /** The objects to reconcile. `object` is the new projection, or the last one if it was deleted. */
  objects(object: T, cache: CacheReader): readonly ObjectId[];
}

export const on = <T extends Identity>(kind: Kind<T>, objects: Trigger<T>['objects']): Trigger => ({
  kind,
  objects,
});

export const kindsOf = ({ kind, triggers }: Reconciler): Kind[] => [kind, ...triggers.map(({ kind }) => kind)];

/** What one inspection concludes. A healthy object gets `{}`. */
export interface Verdict {
  findings?: Finding[];
  /** These may be made at the same time. If one repair must follow another, return it from the next inspection. */
  repairs?: Repair[];
  unchecked?: Unchecked[];
  /** Audit records to write, in either mode. Only those of a reconcile's first inspection are written. */
  leftBehind?: LeftBehind[];
  /** JSON that is stored with the findings, for the object's next reconcile in any replica. Leave it out to forget it. */
  memory?: object | undefined;
  /** Reconcile again after this long. While there are findings, a resync skips the object until then. */
  requeueAfterMs?: number | undefined;
}

export interface Live<T, Raw> {
  object: T;
  /** Build a replacement list from this, so that fields which Tenure does not know survive. */
  raw: Raw;
}

/** How a reconciler reads the cluster: the cache, overlaid with what this reconcile has read live and written. */
export interface Context extends CacheReader {
  /** Whether repairs will be made. */
  readonly acting: boolean;
  readonly signal: AbortSignal;
  /** For lists, access reviews, and reads that must be neither shared nor remembered. */
  readonly api: KubeReader;
  /** For reads that only findings depend on. */
  readonly lists: SharedLists;
  readonly policy: ReadPolicy;
  readonly focus: Focus;
  /**
   * Has a command list a kind into the cache, unless it already has. Resolves to the error if the list failed. A
   * service's cache is always filled.
   */
  load(kind: Kind): Promise<TenureError | undefined>;
  /** The API server's time, in epoch milliseconds. Compare any time that is stored in the cluster with this. */
  now(): number;
  /**
   * Reads an object on whose absence or ownership a write depends. When acting, this is a live read that began after
   * everything that this reconcile has seen so far, and other reconciles may share it. Otherwise the cache answers if it
   * can. The kind need not be watched.
   */
  confirm<T extends Identity>(kind: Kind<T>, id: ObjectId): Promise<Lookup<T>>;
  /** The object as the last `confirm` of any reconcile found it, if that live read began at most `maxAgeMs` ago. */
  recent<T extends Identity>(kind: Kind<T>, id: ObjectId, maxAgeMs: number): T | undefined;
  /** Reads the whole object live, for a write that replaces a list. It is read once, and again after a conflict. */
  read<T extends Identity, Raw extends KubeObject = KubeObject>(
    kind: Kind<T>,
    id: ObjectId,
  ): Promise<Lookup<Live<T, Raw>>>;
  /** The object as this reconcile last read or wrote it live, and otherwise the one that is given. */
  latest<T extends Identity>(kind: Kind<T>, object: T): T | undefined;
  /** The `memory` of the object's last verdict. A command that looks once has none. */
  recall<T>(schema: z.ZodType<T>): T | undefined;
  /** The object's last projection, if its deletion caused this reconcile. */
  tombstone<T extends Identity>(kind: Kind<T>): T | undefined;
  /**
   * Why this repair failed earlier in this reconcile. The object is requeued whatever the verdict now says, but
   * `RepairFailed` is reported only if the verdict still holds the repair.
   */
  failure(repair: Repair): TenureError | undefined;
}
