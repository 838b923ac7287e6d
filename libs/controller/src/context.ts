import { ObjectStore, type Cache, type Index } from '@tenure/bus';
import { absent, found, lookUp, type Lookup, type TenureError } from '@tenure/errors';
import { digestOf, type Identity, type Kind } from '@tenure/events';
import { keyOf, type KubeObject, type KubeReader, type ObjectId } from '@tenure/kube';
import type * as z from 'zod';
import type { Request } from './queue';
import type { Focus, ReadPolicy } from './read-policy';
import type { Context, Live } from './reconciler';
import { repairId, type Repair } from './repair/repair';
import type { SharedLists } from './shared-lists';
import type { SharedReads } from './shared-reads';

/** The ways to read the cluster, which all reconciles of one process share. */
export interface Readers {
  cache: Cache;
  api: KubeReader;
  reads: SharedReads;
  lists: SharedLists;
  policy: ReadPolicy;
  focus: Focus;
  load?: Context['load'];
  signal: AbortSignal;
}

export interface ContextOptions extends Pick<Request, 'since' | 'tombstone'> {
  acting: boolean;
  /** From the object's stored record. */
  memory?: unknown;
}

export interface Failure {
  repair: Repair;
  error: TenureError;
  /** The id of its `intended` audit record, if it got that far. */
  intentId?: string | undefined;
  /** Set if the error's reason does not say all of how the attempt ended. */
  endedAs?: string | undefined;
}

type Known = { object: Identity; raw?: KubeObject } | 'absent';

/** Lasts for one reconcile, across its inspections and repairs. */
export class ReconcileContext implements Context {
  readonly acting: boolean;
  readonly signal: AbortSignal;
  readonly api: KubeReader;
  readonly lists: SharedLists;
  readonly policy: ReadPolicy;
  readonly focus: Focus;
  readonly failures = new Map<string, Failure>();
  /** What the API server has said during this reconcile. It takes precedence over the cache. */
  private readonly overlay = new Map<Kind, Map<string, Known>>();
  /** The overlay's objects, for `list` and `find`. */
  private readonly learnt = new Map<Kind, ObjectStore>();
  /** When the newest thing that this reconcile has seen arrived. A shared live read must have begun later. */
  private since: number;

  constructor(
    private readonly readers: Readers,
    private readonly options: ContextOptions,
  ) {
    this.acting = options.acting;
    this.since = options.since;
    this.signal = readers.signal;
    this.api = readers.api;
    this.lists = readers.lists;
    this.policy = readers.policy;
    this.focus = readers.focus;
  }

  async load(kind: Kind): Promise<TenureError | undefined> {
    return this.readers.load?.(kind);
  }

  get<T extends Identity>(kind: Kind<T>, id: ObjectId): Lookup<T> {
    const newer = this.overlay.get(kind)?.get(keyOf(id));
    if (newer) return newer === 'absent' ? absent : found(newer.object as T);
    const lookup = this.readers.cache.get(kind, id);
    if (lookup.state === 'found') this.saw(lookup.value);
    return lookup;
  }

  list<T extends Identity>(kind: Kind<T>): T[] {
    return this.overlaid(kind, this.readers.cache.list(kind), this.learnt.get(kind)?.list());
  }

  find<T extends Identity>(index: Index<T>, value: string): T[] {
    return this.overlaid(
      index.kind,
      this.readers.cache.find(index, value),
      this.learnt.get(index.kind)?.find(index, value),
    );
  }

  gap(kind: Kind, namespace?: string): TenureError | undefined {
    return this.readers.cache.gap(kind, namespace);
  }

  now(): number {
    return this.api.now();
  }

  async confirm<T extends Identity>(kind: Kind<T>, id: ObjectId): Promise<Lookup<T>> {
    const seen = this.readers.cache.holds(kind) ? this.get(kind, id) : undefined;
    const notInstalled = seen?.state === 'unknown' && seen.error.reason === 'KindMissing' && !kind.labelSelector;
    if (seen && (notInstalled || (seen.state !== 'unknown' && !this.acting))) return seen;
    const live = await this.readers.reads.get(kind, id, this.since);
    const held = this.overlay.get(kind)?.get(keyOf(id));
    // An object that was read whole is kept, because a write that is built from it must carry that same version.
    if (live.state !== 'unknown' && (typeof held !== 'object' || !held.raw))
      this.remember(kind, id, live.state === 'found' ? { object: live.value } : 'absent');
    return live;
  }

  recent<T extends Identity>(kind: Kind<T>, id: ObjectId, maxAgeMs: number): T | undefined {
    return this.readers.reads.recent(kind, id, maxAgeMs);
  }

  async read<T extends Identity, Raw extends KubeObject>(kind: Kind<T>, id: ObjectId): Promise<Lookup<Live<T, Raw>>> {
    const held = this.overlay.get(kind)?.get(keyOf(id));
    if (held === 'absent') return absent;
    return (held?.raw ? found(held) : await this.readAgain(kind, id)) as Lookup<Live<T, Raw>>;
  }

  latest<T extends Identity>(kind: Kind<T>, object: T): T | undefined {
    const newer = this.overlay.get(kind)?.get(keyOf(object));
    return newer === 'absent' ? undefined : ((newer?.object ?? object) as T);
  }

  get hasMemory(): boolean {
    return this.options.memory !== undefined;
  }

  recall<T>(schema: z.ZodType<T>): T | undefined {
    return schema.safeParse(this.options.memory).data;
  }

  /** Whether the API server itself has described the object in just this way, during this reconcile. */
  isConfirmed(kind: Kind, object: Identity): boolean {
    const held = this.overlay.get(kind)?.get(keyOf(object));
    return typeof held === 'object' && (held.object === object || digestOf(held.object) === digestOf(object));
  }

  /** The whole object at just this version, if this reconcile has read or written it. */
  rawOf(kind: Kind, object: Identity): KubeObject | undefined {
    const held = this.overlay.get(kind)?.get(keyOf(object));
    return typeof held === 'object' && held.object.resourceVersion === object.resourceVersion ? held.raw : undefined;
  }

  tombstone<T extends Identity>(kind: Kind<T>): T | undefined {
    const { tombstone } = this.options;
    return tombstone?.kind === kind ? (tombstone.object as T) : undefined;
  }

  failure(repair: Repair): TenureError | undefined {
    return this.failures.get(repairId(repair))?.error;
  }

  async readAgain(kind: Kind, id: ObjectId): Promise<Lookup<Live<Identity, KubeObject>>> {
    const live = await lookUp(this.api.get(kind, id).then((raw) => ({ object: kind.project(raw), raw })));
    if (live.state !== 'unknown') this.learn(kind, id, live.state === 'found' ? live.value : 'absent');
    return live;
  }

  /** Takes in what the API server has just said of an object. */
  learn(kind: Kind, id: ObjectId, known: Known): void {
    this.since = performance.now();
    this.remember(kind, id, known);
  }

  private remember(kind: Kind, id: ObjectId, known: Known): void {
    this.overlay.set(kind, (this.overlay.get(kind) ?? new Map<string, Known>()).set(keyOf(id), known));
    const store = this.learnt.get(kind) ?? new ObjectStore();
    store.set(keyOf(id), known === 'absent' ? undefined : known.object);
    this.learnt.set(kind, store);
  }

  private saw(object: Identity): void {
    this.since = Math.max(this.since, this.readers.cache.arrivalOf(object)?.at ?? 0);
  }

  private overlaid<T extends Identity>(kind: Kind<T>, cached: T[], learnt: Identity[] = []): T[] {
    for (const object of cached) this.saw(object);
    const newer = this.overlay.get(kind);
    return newer ? [...cached.filter((object) => !newer.has(keyOf(object))), ...(learnt as T[])] : cached;
  }
}
