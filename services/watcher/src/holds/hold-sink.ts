import { digestOf, eventFor, holdName, Holds, parseHoldName, type HoldFields, type Origin } from '@tenure/events';
import { idOf, qualifiedPlural, type KubeObject, type Resource, type Sink, type WatchEvent } from '@tenure/kube';
import type { Publisher } from '../publisher';

/** People remove a finalizer first and delete the object then, so a hold outlasts its finalizer by this long. */
const REMOVED_MS = 10 * 60_000;

export interface HoldSource {
  type: Resource;
  /** `undefined` stands for the whole cluster. */
  namespace: string | undefined;
  /** The object's holds. `former` names finalizers that it has lost, whose holds are wanted too. */
  holdsOn(object: KubeObject, former: string[]): HoldFields[];
  /** The finalizers that are known to be still there, although this source may no longer have holds for them. */
  stillHolding?(object: KubeObject): string[];
  /** Those of `finalizers` that another controller removes. */
  others(finalizer: string, finalizers: string[]): string[];
}

/** Turns the objects of one kind, in one scope, into events about their holds. */
export class HoldSink {
  /** The holds that were last published, and all the finalizers that their object had then, by the object's UID. */
  private readonly known = new Map<string, { holds: HoldFields[]; finalizers: string[] }>();
  /** A digest of each deleting object's status, as it was when the deletion was first seen. */
  private readonly statusAtDeletion = new Map<string, string>();

  constructor(
    private readonly source: HoldSource,
    private readonly publisher: Publisher,
    private readonly now: () => number,
  ) {}

  /** Receives one list, and the watch that follows it. */
  round(): Sink {
    const [published, live] = [new Set<string>(), new Set<string>()];
    return {
      page: (objects) =>
        this.publisher.each(objects, async (object) => {
          if (!object.metadata.deletionTimestamp) live.add(object.metadata.uid);
          for (const finalizer of this.source.stillHolding?.(object) ?? [])
            live.add(holdName(this.source.type, object.metadata.uid, finalizer));
          for (const name of await this.publish(object, this.holdsOn(object), 'list')) published.add(name);
        }),
      listed: async () => {
        await this.endAllBut(published, live);
        published.clear();
        live.clear();
      },
      changed: (event) => this.change(event),
    };
  }

  /** Ends the scope's other holds, although nobody saw them end. One whose name or UID is in `live` is only forgotten. */
  private async endAllBut(published: Set<string>, live: Set<string>): Promise<void> {
    const { publisher, source } = this;
    const prefix = `${qualifiedPlural(source.type)}:`;
    const vanished = publisher.living(Holds).filter((key) => {
      const { name, namespace } = idOf(key);
      return name.startsWith(prefix) && (source.namespace ?? namespace) === namespace && !published.has(name);
    });
    await publisher.each(vanished, async (key) => {
      const { name } = idOf(key);
      await (live.has(name) || live.has(parseHoldName(name).uid)
        ? publisher.forget(Holds, key, 'list')
        : publisher.bury(Holds, key));
    });
    const held = new Set([...published].map((name) => parseHoldName(name).uid));
    for (const uid of this.known.keys()) if (!held.has(uid)) this.drop(uid);
  }

  private async change({ type, object }: WatchEvent): Promise<void> {
    const { uid, deletionTimestamp, finalizers = [] } = object.metadata;
    const { holds: before = [], finalizers: had = [] } = this.known.get(uid) ?? {};
    const after = this.holdsOn(object);
    // The event for a deleted object shows it as it was before its last finalizers were removed.
    const left = type === 'DELETED' ? [] : after;
    const ended = [...after, ...before.filter((each) => !has(after, each))].filter((each) => !has(left, each));
    const removed = type === 'DELETED' ? finalizers : had.filter((each) => !finalizers.includes(each));
    for (const hold of ended) {
      const fields = { ...hold, endedAt: this.now(), endedWith: this.source.others(hold.finalizer, removed) };
      const event = this.eventFor(object, fields, 'deleted');
      const isJudged = has(after, hold) || (deletionTimestamp !== undefined && hold.removedAt === undefined);
      await (isJudged ? this.publisher.put(event, 'watch', 'ended') : this.publisher.forget(Holds, event.key, 'watch'));
    }
    await this.publish(object, left, 'watch');
  }

  private async publish(object: KubeObject, holds: HoldFields[], origin: Origin): Promise<string[]> {
    const { uid, deletionTimestamp, finalizers = [] } = object.metadata;
    for (const hold of holds)
      await this.publisher.put(this.eventFor(object, hold), origin, deletionTimestamp ? 'terminating' : 'seen');
    if (holds.length > 0) this.known.set(uid, { holds, finalizers });
    else this.drop(uid);
    return holds.map(({ finalizer }) => holdName(this.source.type, uid, finalizer));
  }

  /** The holds of the object's finalizers, and of those that it lost a short while ago, before any deletion began. */
  private holdsOn(object: KubeObject): HoldFields[] {
    const { uid, finalizers = [], deletionTimestamp } = object.metadata;
    const now = this.now();
    const before = this.known.get(uid)?.holds ?? [];
    const former = before
      .filter(({ finalizer }) => !finalizers.includes(finalizer))
      .map((hold) => ({ ...hold, removedAt: hold.removedAt ?? (deletionTimestamp ? undefined : now) }))
      .filter(({ removedAt }) => removedAt !== undefined && now - removedAt < REMOVED_MS);
    const names = former.map(({ finalizer }) => finalizer);
    return this.source.holdsOn(object, names).flatMap((hold) => {
      const earlier = former.find(({ finalizer }) => finalizer === hold.finalizer);
      // A controller also lets go of a live object that no longer has the thing, such as a Service of another type.
      if (earlier && hold.things.length === 0 && earlier.things.length > 0) return [];
      const last = before.find(({ finalizer }) => finalizer === hold.finalizer);
      // The thing's name may leave the status before the thing has gone.
      const named = hold.things.length > 0 ? hold : last;
      return {
        ...hold,
        ...unreadSoFar(hold, last),
        things: named?.things ?? [],
        removedAt: earlier?.removedAt,
        actedAt: this.actedAt(object, hold),
      };
    });
  }

  /** Times are in whole seconds. A write in the second of the deletion came after it only if the status has changed since. */
  private actedAt(
    { metadata, status }: KubeObject & { status?: unknown },
    { actedAt }: HoldFields,
  ): string | undefined {
    const { uid, deletionTimestamp } = metadata;
    if (!deletionTimestamp) return undefined;
    const now = digestOf(status ?? null);
    const first = this.statusAtDeletion.get(uid) ?? now;
    this.statusAtDeletion.set(uid, first);
    return actedAt === deletionTimestamp && first === now ? undefined : actedAt;
  }

  private drop(uid: string): void {
    this.known.delete(uid);
    this.statusAtDeletion.delete(uid);
  }

  private eventFor({ metadata }: KubeObject, hold: HoldFields, type: 'updated' | 'deleted' = 'updated') {
    const name = holdName(this.source.type, metadata.uid, hold.finalizer);
    return eventFor(Holds, { ...hold, metadata: { ...metadata, name } }, type);
  }
}

/** A namespace also stands in for the unread objects that have already gone, since any of them may have leaked. */
const unreadSoFar = ({ unreadKinds, unreadCount = 0 }: HoldFields, last: HoldFields | undefined) =>
  unreadKinds && {
    unreadKinds: [...new Set([...(last?.unreadKinds ?? []), ...unreadKinds])],
    unreadCount: Math.max(unreadCount, last?.unreadCount ?? 0),
  };

const has = (holds: HoldFields[], { finalizer }: HoldFields): boolean =>
  holds.some((each) => each.finalizer === finalizer);
