import { absent, found, TenureError, unknown, type Lookup } from '@tenure/errors';
import type { Event, Identity, Kind, ObjectEvent, Scope } from '@tenure/events';
import { keyOf, qualifiedPlural, type ObjectId } from '@tenure/kube';

/** A way to find objects by something other than their name. The cache builds it at first use. */
export interface Index<T extends Identity = Identity> {
  kind: Kind<T>;
  values(object: T): readonly (string | undefined)[];
}

export const indexOn = <T extends Identity>(kind: Kind<T>, values: Index<T>['values']): Index<T> => ({ kind, values });

/** Reads that cost nothing, and may be out of date. */
export interface CacheReader {
  get<T extends Identity>(kind: Kind<T>, id: ObjectId): Lookup<T>;
  /** What is known. `gap` says whether that is everything. */
  list<T extends Identity>(kind: Kind<T>): T[];
  find<T extends Identity>(index: Index<T>, value: string): T[];
  /** Why objects of this kind may be missing here, in `namespace` or else anywhere. Nothing when all are known. */
  gap(kind: Kind, namespace?: string): TenureError | undefined;
}

export type Malformed = Extract<ObjectEvent, { type: 'malformed' }>;

/** The message that brought an event. */
export interface Carrier {
  subject: string;
  sequence: number;
  /** When the watcher saw the change, in epoch milliseconds. */
  time: number;
  traceparent?: string | undefined;
}

/** How one version of an object came into the cache. `at` is on the clock of `performance.now()`. */
export interface Arrival extends Omit<Carrier, 'subject'> {
  at: number;
}

const NO_CARRIER: Carrier = { subject: '', sequence: 0, time: 0 };

interface Shelf {
  objects: Map<string, Identity>;
  malformed: Map<string, Malformed>;
  indexes: Map<Index, Map<string, Set<Identity>>>;
  scopes?: Scope[];
}

function file(entries: Map<string, Set<Identity>>, index: Index, object: Identity, action: 'add' | 'delete'): void {
  for (const value of index.values(object)) {
    if (value === undefined) continue;
    const objects = entries.get(value) ?? new Set();
    objects[action](object);
    if (objects.size > 0) entries.set(value, objects);
    else entries.delete(value);
  }
}

/** The latest projection of every object of some kinds, in memory. */
export class Cache implements CacheReader {
  readonly kinds: Kind[];
  private readonly shelves: Map<Kind, Shelf>;
  private readonly arrivals = new WeakMap<Identity, Arrival>();

  constructor(kinds: Kind[]) {
    this.kinds = [...new Set(kinds)];
    this.shelves = new Map(
      kinds.map((kind) => [kind, { objects: new Map(), malformed: new Map(), indexes: new Map() }]),
    );
  }

  holds(kind: Kind): boolean {
    return this.shelves.has(kind);
  }

  apply(event: Event, { subject, sequence, time, traceparent } = NO_CARRIER): void {
    const shelf = this.shelf(event.kind);
    if (event.type === 'coverage') {
      shelf.scopes = event.scopes;
      shelf.malformed.delete(subject);
      return;
    }
    const previous = shelf.objects.get(event.key);
    if (previous) for (const [index, entries] of shelf.indexes) file(entries, index, previous, 'delete');
    shelf.objects.delete(event.key);
    shelf.malformed.delete(event.key);
    if (event.type === 'malformed') shelf.malformed.set(event.key, event);
    if (event.type !== 'updated') return;
    shelf.objects.set(event.key, event.object);
    this.arrivals.set(event.object, { at: performance.now(), sequence, time, traceparent });
    for (const [index, entries] of shelf.indexes) file(entries, index, event.object, 'add');
  }

  get<T extends Identity>(kind: Kind<T>, id: ObjectId): Lookup<T> {
    const shelf = this.shelf(kind);
    const key = keyOf(id);
    const object = shelf.objects.get(key);
    if (object && this.counts(shelf, object)) return found(object as T);
    const malformed = shelf.malformed.get(key);
    const error = malformed
      ? new TenureError('Pending', 'Malformed', `cannot read ${kind.kind} ${key}: ${malformed.why}`)
      : this.gap(kind, id.namespace);
    return error ? unknown(error) : absent;
  }

  list<T extends Identity>(kind: Kind<T>): T[] {
    const shelf = this.shelf(kind);
    return [...shelf.objects.values()].filter((object) => this.counts(shelf, object)) as T[];
  }

  find<T extends Identity>(index: Index<T>, value: string): T[] {
    const shelf = this.shelf(index.kind);
    let entries = shelf.indexes.get(index);
    if (!entries) {
      shelf.indexes.set(index, (entries = new Map<string, Set<Identity>>()));
      for (const object of shelf.objects.values()) file(entries, index, object, 'add');
    }
    return [...(entries.get(value) ?? [])].filter((object) => this.counts(shelf, object)) as T[];
  }

  gap(kind: Kind, namespace?: string): TenureError | undefined {
    const { scopes } = this.shelf(kind);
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

  /** Nothing until the kind's first list has ended, well or badly. */
  scopes(kind: Kind): Scope[] | undefined {
    return this.shelf(kind).scopes;
  }

  malformed(kind: Kind): ReadonlyMap<string, Malformed> {
    return this.shelf(kind).malformed;
  }

  arrivalOf(object: Identity): Arrival | undefined {
    return this.arrivals.get(object);
  }

  /** An object left over from a CRD that has gone, or from a namespace that is no longer watched, does not count. */
  private counts({ scopes }: Shelf, { namespace }: Identity): boolean {
    return !scopes || (scopeOf(scopes, namespace)?.state ?? 'absent') !== 'absent';
  }

  private shelf(kind: Kind): Shelf {
    const shelf = this.shelves.get(kind);
    // Answering "not listed yet" would leave the rule waiting for ever.
    if (!shelf)
      throw new TypeError(
        `a rule read ${qualifiedPlural(kind)} from the cache, but its service's manifest does not list that kind`,
      );
    return shelf;
  }
}

function scopeOf(scopes: Scope[], namespace: string | undefined): Scope | undefined {
  return scopes.find((scope) => scope.namespace === undefined || scope.namespace === namespace);
}
