import type { Index, View } from '@tenure/bus';
import { absent, found, lookUp, type Lookup, type TenureError } from '@tenure/errors';
import { digestOf, type Identity, type Kind } from '@tenure/events';
import { keyOf, type KubeObject, type KubeReader, type ObjectId } from '@tenure/kube';
import type * as z from 'zod';
import { repairId, type Repair } from '../repair/repair';
import type { Inspection, Live, SurveyFocus } from './reconciler';
import type { SharedLists } from './shared-lists';
import type { SharedReads } from './shared-reads';

export interface Sources {
  view: View;
  api: KubeReader;
  reads: SharedReads;
  lists: SharedLists;
  survey?: SurveyFocus;
  signal: AbortSignal;
}

export interface Occasion {
  acting: boolean;
  /** When the work began to wait, on the clock of `performance.now()`. An earlier live read cannot serve it. */
  since: number;
  tombstone?: { kind: Kind; object: Identity } | undefined;
  memory?: unknown;
}

export interface Failure {
  repair: Repair;
  error: TenureError;
  /** The id of its `intended` audit record, if it got that far. */
  intentId?: string | undefined;
}

type Known = { object: Identity; raw?: KubeObject } | 'absent';

/** Lasts for one run of one key, across its inspections and repairs. */
export class KeyInspection implements Inspection {
  readonly acting: boolean;
  readonly signal: AbortSignal;
  readonly api: KubeReader;
  readonly lists: SharedLists;
  readonly survey: SurveyFocus | undefined;
  readonly failures = new Map<string, Failure>();
  private readonly overlay = new Map<Kind, Map<string, Known>>();
  /** The time of the newest thing seen so far. */
  private since: number;

  constructor(
    private readonly sources: Sources,
    private readonly occasion: Occasion,
  ) {
    this.acting = occasion.acting;
    this.since = occasion.since;
    this.signal = sources.signal;
    this.api = sources.api;
    this.lists = sources.lists;
    this.survey = sources.survey;
  }

  get<T extends Identity>(kind: Kind<T>, id: ObjectId): Lookup<T> {
    const newer = this.overlay.get(kind)?.get(keyOf(id));
    if (newer) return newer === 'absent' ? absent : found(newer.object as T);
    const lookup = this.sources.view.get(kind, id);
    if (lookup.state === 'found') this.saw(lookup.value);
    return lookup;
  }

  list<T extends Identity>(kind: Kind<T>): T[] {
    return this.overlaid(kind, this.sources.view.list(kind), () => true);
  }

  find<T extends Identity>(index: Index<T>, value: string): T[] {
    return this.overlaid(index.kind, this.sources.view.find(index, value), (object) =>
      index.values(object).includes(value),
    );
  }

  gap(kind: Kind, namespace?: string): TenureError | undefined {
    return this.sources.view.gap(kind, namespace);
  }

  now(): number {
    return this.api.now();
  }

  async confirm<T extends Identity>(kind: Kind<T>, id: ObjectId): Promise<Lookup<T>> {
    const seen = this.get(kind, id);
    if (seen.state === 'unknown' ? seen.error.reason === 'KindMissing' && !kind.labelSelector : !this.acting)
      return seen;
    const live = await this.sources.reads.get(kind, id, this.since);
    const held = this.overlay.get(kind)?.get(keyOf(id));
    // What was read whole stays, because a write that is built from it is guarded by its version.
    if (live.state !== 'unknown' && (typeof held !== 'object' || !held.raw))
      this.remember(kind, id, live.state === 'found' ? { object: live.value } : 'absent');
    return live;
  }

  async read<T extends Identity, Raw extends KubeObject>(kind: Kind<T>, id: ObjectId): Promise<Lookup<Live<T, Raw>>> {
    const held = this.overlay.get(kind)?.get(keyOf(id));
    if (held === 'absent') return absent;
    return (held?.raw ? found(held) : await this.readAgain(kind, id)) as Lookup<Live<T, Raw>>;
  }

  get hasMemory(): boolean {
    return this.occasion.memory !== undefined;
  }

  recall<T>(schema: z.ZodType<T>): T | undefined {
    return schema.safeParse(this.occasion.memory).data;
  }

  /** Whether the API server itself has described the object in just this way, during this run. */
  isConfirmed(kind: Kind, object: Identity): boolean {
    const held = this.overlay.get(kind)?.get(keyOf(object));
    return typeof held === 'object' && (held.object === object || digestOf(held.object) === digestOf(object));
  }

  tombstone<T extends Identity>(kind: Kind<T>): T | undefined {
    const { tombstone } = this.occasion;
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
  }

  private saw(object: Identity): void {
    this.since = Math.max(this.since, this.sources.view.arrivalOf(object)?.at ?? 0);
  }

  private overlaid<T extends Identity>(kind: Kind<T>, objects: T[], wanted: (object: T) => boolean): T[] {
    for (const object of objects) this.saw(object);
    const newer = this.overlay.get(kind);
    if (!newer) return objects;
    const learnt = [...newer.values()].flatMap((known) => (known === 'absent' ? [] : [known.object as T]));
    return [...objects.filter((object) => !newer.has(keyOf(object))), ...learnt.filter(wanted)];
  }
}
