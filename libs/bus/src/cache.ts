import { absent, found, TenureError, unknown, type Lookup } from '@tenure/errors';
import type { Event, Identity, Kind, ObjectEvent, Scope } from '@tenure/events';
import { keyOf, qualifiedPlural, type ObjectId } from '@tenure/kube';
import { ObjectStore, type Index } from './object-store';

/** Reads from memory. They make no request, and may be out of date. */
export interface CacheReader {
  get<T extends Identity>(kind: Kind<T>, id: ObjectId): Lookup<T>;
  /** The cached objects. `gap` says whether any may be missing. */
  list<T extends Identity>(kind: Kind<T>): T[];
  find<T extends Identity>(index: Index<T>, value: string): T[];
  /**
   * Why objects of this kind may be missing from the cache, in `namespace` or else anywhere. `undefined` if none are.
   */
  gap(kind: Kind, namespace?: string): TenureError | undefined;
}

export type Malformed = Extract<ObjectEvent, { type: 'malformed' }>;

/** Details of the NATS message that delivered an event. */
export interface MessageInfo {
  subject: string;
  sequence: number;
  /** When the watcher saw the change, in epoch milliseconds. */
  time: number;
  traceparent?: string | undefined;
}

/** How one version of an object came into the cache. `at` is on the clock of `performance.now()`. */
export interface Arrival extends Omit<MessageInfo, 'subject'> {
  at: number;
}

const NO_MESSAGE: MessageInfo = { subject: '', sequence: 0, time: 0 };

interface KindStore {
  objects: ObjectStore;
  malformed: Map<string, Malformed>;
  scopes?: Scope[];
}

/** The latest projection of every object of some kinds, in memory. */
export class Cache implements CacheReader {
  readonly kinds: Kind[];
  private readonly stores: Map<Kind, KindStore>;
  private readonly arrivals = new WeakMap<Identity, Arrival>();

  constructor(kinds: Kind[]) {
    this.kinds = [...new Set(kinds)];
    this.stores = new Map(kinds.map((kind) => [kind, { objects: new ObjectStore(), malformed: new Map() }]));
  }

  holds(kind: Kind): boolean {
    return this.stores.has(kind);
  }

  apply(event: Event, { subject, sequence, time, traceparent } = NO_MESSAGE): void {
    const store = this.storeOf(event.kind);
    if (event.type === 'coverage') {
      store.scopes = event.scopes;
      store.malformed.delete(subject);
      return;
    }
    store.objects.set(event.key, event.type === 'updated' ? event.object : undefined);
    store.malformed.delete(event.key);
    if (event.type === 'malformed') store.malformed.set(event.key, event);
    if (event.type === 'updated')
      this.arrivals.set(event.object, { at: performance.now(), sequence, time, traceparent });
  }

  get<T extends Identity>(kind: Kind<T>, id: ObjectId): Lookup<T> {
    const store = this.storeOf(kind);
    const key = keyOf(id);
    const object = store.objects.get(key);
    if (object && this.isInScope(store, object)) return found(object as T);
    const malformed = store.malformed.get(key);
    const error = malformed
      ? new TenureError('Pending', 'Malformed', `cannot read ${kind.kind} ${key}: ${malformed.why}`)
      : this.gap(kind, id.namespace);
    return error ? unknown(error) : absent;
  }

  list<T extends Identity>(kind: Kind<T>): T[] {
    const store = this.storeOf(kind);
    return store.objects.list().filter((object) => this.isInScope(store, object)) as T[];
  }

  find<T extends Identity>(index: Index<T>, value: string): T[] {
    const store = this.storeOf(index.kind);
    return store.objects.find(index, value).filter((object) => this.isInScope(store, object)) as T[];
  }

  gap(kind: Kind, namespace?: string): TenureError | undefined {
    const { scopes } = this.storeOf(kind);
    const plural = qualifiedPlural(kind);
    if (!scopes) return new TenureError('Pending', 'ViewUnavailable', `${plural} have not been listed yet`);
    const scope = scopeOf(scopes, namespace);
    if (!scope)
      return new TenureError(
        'Pending',
        'NotWatched',
        `${plural} are not watched ${namespace ? `in ${namespace}` : 'across the cluster'}`,
      );
    if (scope.state === 'absent')
      return new TenureError('Pending', 'KindMissing', scope.why ?? `${plural} are not installed`);
    return scope.state === 'unavailable'
      ? new TenureError('Pending', 'ViewUnavailable', scope.why ?? `${plural} cannot be listed`)
      : undefined;
  }

  /** `undefined` until the watcher's first list of the kind has succeeded or failed. */
  scopes(kind: Kind): Scope[] | undefined {
    return this.storeOf(kind).scopes;
  }

  malformed(kind: Kind): ReadonlyMap<string, Malformed> {
    return this.storeOf(kind).malformed;
  }

  arrivalOf(object: Identity): Arrival | undefined {
    return this.arrivals.get(object);
  }

  /** False for an object left over from a deleted CRD, or from a namespace that is no longer watched. */
  private isInScope({ scopes }: KindStore, { namespace }: Identity): boolean {
    return !scopes || (scopeOf(scopes, namespace)?.state ?? 'absent') !== 'absent';
  }

  private storeOf(kind: Kind): KindStore {
    const store = this.stores.get(kind);
    // Answering "not listed yet" would leave the rule waiting for ever.
    if (!store)
      throw new TypeError(
        `a rule read ${qualifiedPlural(kind)} from the cache, but its service's manifest does not list that kind`,
      );
    return store;
  }
}

function scopeOf(scopes: Scope[], namespace: string | undefined): Scope | undefined {
  return scopes.find((scope) => scope.namespace === undefined || scope.namespace === namespace);
}
