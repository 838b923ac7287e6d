import type { JsMsg } from '@nats-io/jetstream';
import { classify } from '@tenure/errors';
import { decodeEvent, encodeEvent, type Event, type Identity, type Kind, type Received } from '@tenure/events';
import { Follower } from './follower';
import type { BusSession } from './session';

const DIGEST = 'Tenure-Digest';
const UID = 'Tenure-Uid';

/** Long enough for a service that was restarting to see the deletion. */
const TOMBSTONE_AGE_MS = 5 * 60_000;

export interface Entry {
  sequence: number;
  digest: string;
  uid: string;
  /** Set only for a tombstone. */
  deletedAt?: number;
}

export interface Labels {
  /** The event's `contentDigest`. */
  digest: string;
  traceparent: string;
}

export interface StreamIndexOptions {
  signal: AbortSignal;
  /** Called when another publisher has written to a subject, whose message may therefore be wrong. */
  onIntrusion(subject: string): void;
}

/** The publisher's record of what the events stream holds. It is read from the stream, and follows it. */
export class StreamIndex {
  private readonly entries = new Map<string, Entry>();
  /** Subjects being published, each with the last sequence that the stream showed for it meanwhile. */
  private readonly publishing = new Map<string, number>();
  private loaded = false;

  private constructor(
    private readonly session: BusSession,
    private readonly options: StreamIndexOptions,
  ) {}

  static async open(session: BusSession, options: StreamIndexOptions): Promise<StreamIndex> {
    const index = new StreamIndex(session, options);
    await Follower.start(session, 'events', session.subjects.all, (message) => index.receive(message), {
      headersOnly: true,
      signal: options.signal,
    });
    index.loaded = true;
    return index;
  }

  entry(subject: string): Entry | undefined {
    return this.entries.get(subject);
  }

  /** The subjects of a kind's objects, without those that hold a tombstone. */
  living(kind: Kind): string[] {
    const { subjects } = this.session;
    const [root, coverage] = [subjects.ofKind(kind).slice(0, -1), subjects.coverage(kind)];
    const living: string[] = [];
    for (const [subject, { deletedAt }] of this.entries)
      if (deletedAt === undefined && subject.startsWith(root) && subject !== coverage) living.push(subject);
    return living;
  }

  async lastObject(kind: Kind, subject: string): Promise<Identity | undefined> {
    const message = await this.session.lastMessage('events', subject);
    const event = message && decodeEvent(this.session.subjects, kind, subject, message.data).event;
    return event?.type === 'updated' ? event.object : undefined;
  }

  /** One publish per subject at a time. An object whose event is too large is published as malformed. */
  async publish(subject: string, received: Received, labels: Labels): Promise<void> {
    const { event } = received;
    try {
      await this.send(subject, encodeEvent(received), event, labels);
    } catch (thrown) {
      const error = classify(thrown);
      if (!error.is('MessageTooLarge') || event.type === 'coverage') throw error;
      const { kind, key } = event;
      const small: Event =
        event.type === 'deleted'
          ? { ...event, object: undefined }
          : { type: 'malformed', kind, key, what: 'object', why: error.message };
      await this.send(subject, encodeEvent({ ...received, event: small }), event, labels);
    }
  }

  async deleteOldTombstones(kinds: Kind[]): Promise<void> {
    const ages = new Map(kinds.map(({ token, tombstoneMs }) => [token, tombstoneMs]));
    const ageOf = (subject: string): number => ages.get(this.session.subjects.kindToken(subject)) ?? TOMBSTONE_AGE_MS;
    for (const [subject, entry] of this.entries) {
      if (
        entry.deletedAt === undefined ||
        entry.deletedAt > this.session.now() - ageOf(subject) ||
        this.options.signal.aborted
      )
        continue;
      await this.session.deleteMessage('events', entry.sequence);
      if (this.entries.get(subject) === entry) this.entries.delete(subject);
    }
  }

  private async send(
    subject: string,
    payload: Uint8Array,
    event: Event,
    { digest, traceparent }: Labels,
  ): Promise<void> {
    const object = 'object' in event ? event.object : undefined;
    const uid = object?.uid ?? '';
    this.publishing.set(subject, 0);
    try {
      const sequence = await this.session.publish(subject, payload, {
        'Content-Type': 'application/cloudevents+json',
        traceparent,
        [DIGEST]: digest,
        [UID]: uid,
        'Tenure-Resource-Version': object?.resourceVersion,
      });
      const deletedAt = event.type === 'deleted' ? this.session.now() : undefined;
      this.entries.set(subject, { sequence, digest, uid, deletedAt });
      const latest = this.publishing.get(subject) ?? 0;
      if (latest > sequence) this.intruded(subject, latest);
    } finally {
      this.publishing.delete(subject);
    }
  }

  private receive(message: JsMsg): void {
    const { subject, seq: sequence } = message;
    if (!this.loaded) {
      // The client parses these when they are first read.
      const { headers, time } = message;
      const digest = headers?.get(DIGEST) ?? '';
      this.entries.set(subject, {
        sequence,
        digest,
        uid: headers?.get(UID) ?? '',
        deletedAt: digest === 'deleted' ? time.getTime() : undefined,
      });
    } else if (this.publishing.has(subject)) {
      this.publishing.set(subject, sequence);
    } else if (sequence > (this.entries.get(subject)?.sequence ?? 0)) {
      this.intruded(subject, sequence);
    }
  }

  /**
   * Records a message that this watcher did not expect: from a former leader, or from a publish that timed out and was
   * stored later. Its headers are not trusted.
   */
  private intruded(subject: string, sequence: number): void {
    this.entries.set(subject, { sequence, digest: '', uid: '' });
    this.options.onIntrusion(subject);
  }
}
