import { cancelled } from '@tenure/async';
import type { BusSession, StreamIndex } from '@tenure/bus';
import { contentDigest, eventFor, type Event, type Kind, type Origin, type Scope } from '@tenure/events';
import { idOf, type KubeObject, type Leadership, type Sink } from '@tenure/kube';
import type { Telemetry } from '@tenure/telemetry';

const PUBLISHES_AT_ONCE = 64;

/** Keeps the events stream equal to the cluster, by publishing only where the two differ. */
export class Publisher {
  constructor(
    private readonly session: BusSession,
    private readonly index: StreamIndex,
    private readonly leadership: Leadership,
    private readonly telemetry: Telemetry,
  ) {}

  /** Receives one list of one scope, and the watch that follows it. */
  sink(kind: Kind, namespace: string | undefined): Sink {
    const listed = new Set<string>();
    return {
      page: (objects) => this.each(objects, async (raw) => void listed.add(await this.upsert(kind, raw, 'list'))),
      listed: async () => {
        const vanished = this.index
          .living(kind)
          .filter(
            (subject) =>
              !listed.has(subject) &&
              (namespace ?? this.namespaceOf(kind, subject)) === this.namespaceOf(kind, subject),
          );
        listed.clear();
        await this.each(vanished, (subject) => this.bury(kind, subject));
      },
      changed: async ({ type, object }) => {
        if (type !== 'DELETED') {
          await this.upsert(kind, object, 'watch');
          return;
        }
        const event = eventFor(kind, object, 'deleted');
        await this.publish(this.session.subjects.object(kind, event.key), event, 'watch', 'deleted');
      },
    };
  }

  /** Drops what lies outside the watched namespaces. These tombstones carry no object, since none is known to be gone. */
  async forgetOutside(kind: Kind, namespaces: (string | undefined)[]): Promise<void> {
    if (namespaces.includes(undefined)) return;
    const outside = this.index.living(kind).filter((subject) => !namespaces.includes(this.namespaceOf(kind, subject)));
    await this.each(outside, (subject) =>
      this.publish(
        subject,
        { type: 'deleted', kind, key: this.session.subjects.key(kind, subject), object: undefined },
        'list',
        'unwatched',
      ),
    );
  }

  coverage(kind: Kind, scopes: Scope[]): Promise<void> {
    return this.publish(this.session.subjects.coverage(kind), { type: 'coverage', kind, scopes }, 'list', 'listed');
  }

  namespaceOf(kind: Kind, subject: string): string | undefined {
    return idOf(this.session.subjects.key(kind, subject)).namespace;
  }

  /** Waits for every publish that has begun, even after one fails, so that none overlaps with the next list. */
  private async each<T>(items: T[], action: (item: T) => Promise<void>): Promise<void> {
    for (let at = 0; at < items.length; at += PUBLISHES_AT_ONCE) {
      const results = await Promise.allSettled(items.slice(at, at + PUBLISHES_AT_ONCE).map(action));
      for (const result of results) if (result.status === 'rejected') throw result.reason;
    }
  }

  private async upsert(kind: Kind, raw: KubeObject, origin: Origin): Promise<string> {
    const event = eventFor(kind, raw);
    const subject = this.session.subjects.object(kind, event.key);
    const entry = this.index.entry(subject);
    const known = entry !== undefined && entry.deletedAt === undefined;
    if (known && entry.uid && entry.uid !== raw.metadata.uid && event.type === 'updated')
      await this.bury(kind, subject);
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

  /** Publishes a tombstone for an object that a list no longer has, or that has been replaced. */
  private async bury(kind: Kind, subject: string): Promise<void> {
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
    const attributes = { 'tenure.key': event.type === 'coverage' ? undefined : event.key, 'tenure.origin': origin };
    const name = event.type === 'coverage' ? `${kind} coverage changed` : `${kind} ${what}`;
    await this.telemetry.tracing.span(name, { causes: [], attributes }, () =>
      this.index.publish(subject, { event, time: Date.now(), origin }, digest),
    );
    this.telemetry.metrics.count('tenure_events_published', { kind });
  }
}
