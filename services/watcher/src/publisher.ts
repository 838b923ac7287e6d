import { cancelled } from '@tenure/async';
import type { BusSession, StreamIndex } from '@tenure/bus';
import {
  contentDigest,
  eventFor,
  isOfKind,
  type Event,
  type Kind,
  type ObjectEvent,
  type Origin,
  type Scope,
} from '@tenure/events';
import { idOf, keyOf, type KubeObject, type Leadership, type Sink, type WatchEvent } from '@tenure/kube';
import { traceparentOf, type Telemetry } from '@tenure/telemetry';

const PUBLISHES_AT_ONCE = 64;

/** Keeps the events stream equal to the cluster, by publishing only where the two differ. */
export class Publisher {
  constructor(
    private readonly session: BusSession,
    private readonly index: StreamIndex,
    private readonly leadership: Leadership,
    private readonly telemetry: Telemetry,
  ) {}

  /** Receives one list of one scope, and the watch that follows it, for a kind and its subsets. */
  sink(kinds: Kind[], namespace: string | undefined): Sink {
    const listed = new Set<string>();
    return {
      page: async (objects) => {
        for (const kind of kinds) {
          const included = objects.filter((raw) => isOfKind(kind, raw));
          await this.each(included, async (raw) => void listed.add(await this.upsert(kind, raw, 'list')));
        }
      },
      listed: async () => {
        for (const kind of kinds) {
          const isInScope = (subject: string): boolean =>
            namespace === undefined || namespace === this.namespaceOf(kind, subject);
          const vanished = this.index.living(kind).filter((subject) => !listed.has(subject) && isInScope(subject));
          await this.each(vanished, (subject) => this.burySubject(kind, subject));
        }
        listed.clear();
      },
      changed: async (change) => {
        for (const kind of kinds) await this.change(kind, change);
      },
    };
  }

  /** Drops what lies outside the watched namespaces. */
  async forgetOutside(kind: Kind, namespaces: (string | undefined)[]): Promise<void> {
    if (namespaces.includes(undefined)) return;
    const outside = this.index.living(kind).filter((subject) => !namespaces.includes(this.namespaceOf(kind, subject)));
    await this.each(outside, (subject) => this.forgetSubject(kind, subject, 'list'));
  }

  coverage(kind: Kind, scopes: Scope[]): Promise<void> {
    return this.publish(this.session.subjects.coverage(kind), { type: 'coverage', kind, scopes }, 'list', 'listed');
  }

  /** The keys of the objects that the stream has. */
  living(kind: Kind): string[] {
    return this.index.living(kind).map((subject) => this.session.subjects.key(kind, subject));
  }

  /** Publishes an event of a derived kind, unless the stream already has it. `what` names the change in its span. */
  put(event: ObjectEvent, origin: Origin, what: string): Promise<void> {
    return this.publish(this.session.subjects.object(event.kind, event.key), event, origin, what);
  }

  forget(kind: Kind, key: string, origin: Origin): Promise<void> {
    return this.forgetSubject(kind, this.session.subjects.object(kind, key), origin);
  }

  bury(kind: Kind, key: string): Promise<void> {
    return this.burySubject(kind, this.session.subjects.object(kind, key));
  }

  namespaceOf(kind: Kind, subject: string): string | undefined {
    return idOf(this.session.subjects.key(kind, subject)).namespace;
  }

  /** Waits for every publish that has begun, even after one fails, so that none overlaps with the next list. */
  async each<T>(items: T[], action: (item: T) => Promise<void>): Promise<void> {
    for (let at = 0; at < items.length; at += PUBLISHES_AT_ONCE) {
      const results = await Promise.allSettled(items.slice(at, at + PUBLISHES_AT_ONCE).map(action));
      for (const result of results) if (result.status === 'rejected') throw result.reason;
    }
  }

  private async change(kind: Kind, { type, object }: WatchEvent): Promise<void> {
    const { subjects } = this.session;
    if (!isOfKind(kind, object)) {
      const subject = subjects.object(kind, keyOf(object.metadata));
      if (this.index.entry(subject)) await this.forgetSubject(kind, subject, 'watch');
    } else if (type === 'DELETED') {
      const event = eventFor(kind, object, 'deleted');
      await this.publish(subjects.object(kind, event.key), event, 'watch', 'deleted');
    } else await this.upsert(kind, object, 'watch');
  }

  private async upsert(kind: Kind, raw: KubeObject, origin: Origin): Promise<string> {
    const event = eventFor(kind, raw);
    const subject = this.session.subjects.object(kind, event.key);
    const entry = this.index.entry(subject);
    const known = entry !== undefined && entry.deletedAt === undefined;
    if (known && entry.uid && entry.uid !== raw.metadata.uid && event.type === 'updated')
      await this.burySubject(kind, subject);
    const what = raw.metadata.deletionTimestamp
      ? 'terminating'
      : origin === 'list'
        ? 'listed'
        : known
          ? 'changed'
          : 'created';
    await this.publish(subject, event, origin, what);
    return subject;
  }

  /** This tombstone carries no object, because the object is not known to be gone. */
  private forgetSubject(kind: Kind, subject: string, origin: Origin): Promise<void> {
    const key = this.session.subjects.key(kind, subject);
    return this.publish(subject, { type: 'deleted', kind, key, object: undefined }, origin, 'unwatched');
  }

  /** Publishes a tombstone for an object that a list no longer has, or that has been replaced. */
  private async burySubject(kind: Kind, subject: string): Promise<void> {
    // A list may lack an object only because that has left the subset.
    if (kind.subset) return this.forgetSubject(kind, subject, 'list');
    // Another publisher's message has no digest here. It is no evidence that the object existed, so the tombstone omits
    // it.
    const object = this.index.entry(subject)?.digest ? await this.index.lastObject(kind, subject) : undefined;
    await this.publish(
      subject,
      { type: 'deleted', kind, key: this.session.subjects.key(kind, subject), object },
      'list',
      'deleted',
    );
  }

  private async publish(subject: string, event: Event, origin: Origin, what: string): Promise<void> {
    const digest = contentDigest(event);
    if (this.index.entry(subject)?.digest === digest) return;
    if (!this.leadership.holds()) throw cancelled();
    const { kind } = event.kind;
    const attributes = {
      'messaging.system': 'nats',
      'messaging.operation.name': 'publish',
      'messaging.operation.type': 'send',
      'messaging.destination.name': subject,
      'messaging.destination.template': this.session.subjects.ofKind(event.kind),
      'tenure.key': event.type === 'coverage' ? undefined : event.key,
      'tenure.origin': origin,
    };
    const name = event.type === 'coverage' ? `${kind} coverage changed` : `${kind} ${what}`;
    await this.telemetry.tracing.span(name, { kind: 'producer', causes: [], attributes }, (span) =>
      this.index.publish(subject, { event, time: Date.now(), origin }, { digest, traceparent: traceparentOf(span) }),
    );
    this.telemetry.metrics.count('tenure_events_published', { kind });
  }
}
