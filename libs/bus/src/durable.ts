import { AckPolicy, DeliverPolicy, type Consumer, type JsMsg } from '@nats-io/jetstream';
import { nanos } from '@nats-io/transport-node';
import { Notifier, onAbort, pause } from '@tenure/async';
import type { Kind } from '@tenure/events';
import { batchOf, PULL } from './follower';
import { classifyNats, hasNoResponders } from './nats-errors';
import type { BusSession } from './session';

const ACK_WAIT_MS = 15_000;
const ELECTION_MS = 3000;
const UNUSED_MS = 60 * 60_000;

/** The part of a message that its handler needs. */
export interface Delivery {
  subject: string;
  payload: Uint8Array;
  sequence: number;
  traceparent: string | undefined;
  /** Call this once the event is handled. Otherwise the message goes to another replica when this session ends. */
  ack: () => void;
}

/** A service's durable consumer of one kind's events, shared by its replicas. */
export class Durable {
  /** How many messages were waiting, as of the last one received or the last call to `lag`. */
  pending = 0;
  /** Notify this when the `capacity` of `consume` may have grown. */
  readonly room = new Notifier();
  private readonly held = new Set<JsMsg>();

  private constructor(
    private readonly session: BusSession,
    private readonly consumer: Consumer,
    readonly name: string,
    /** No replica had been given any message after this sequence when this one opened the consumer. */
    readonly openedAfter: number,
    private readonly batch: number,
  ) {}

  static async open(session: BusSession, service: string, kind: Kind): Promise<Durable> {
    const name = `${service}_${kind.token}`;
    const info = await session.call(`set up consumer ${name}`, () =>
      session.manager.consumers.add(session.stream('events'), {
        durable_name: name,
        filter_subject: session.subjects.ofKind(kind),
        deliver_policy: DeliverPolicy.All,
        ack_policy: AckPolicy.Explicit,
        ack_wait: nanos(ACK_WAIT_MS),
        // The server's count of unacknowledged messages sticks after a crash and then starves the consumer, so the
        // client limits them itself.
        max_ack_pending: -1,
        // A consumer that nobody reads any more would show as lag for ever. A new one reads the whole stream.
        inactive_threshold: nanos(UNUSED_MS),
      }),
    );
    const durable = new Durable(
      session,
      session.client.consumers.getConsumerFromInfo(info),
      name,
      info.delivered.stream_seq,
      batchOf(info),
    );
    durable.pending = info.num_pending;
    return durable;
  }

  /** Messages that no replica has been given yet. */
  async lag(): Promise<number> {
    const { num_pending } = await this.session.call(`check consumer ${this.name}`, () => this.consumer.info());
    this.pending = num_pending;
    return num_pending;
  }

  /** Takes only as many messages as `capacity` says, so that the rest stay on the server for other replicas. */
  consume(capacity: () => number, handle: (delivery: Delivery) => Promise<void>): void {
    const { session } = this;
    session.every(ACK_WAIT_MS / 3, () => this.held.forEach((message) => message.working()));
    const startedAt = performance.now();
    // In a NATS cluster, a consumer that another replica has just made answers no one until it has elected a leader.
    const awaitLeader = async (error: unknown): Promise<void> => {
      if (performance.now() - startedAt > ELECTION_MS || !hasNoResponders(error)) throw error;
      await pause(100, session.signal);
    };
    session.spawn(async () => {
      try {
        while (!session.signal.aborted) {
          const wanted = Math.min(capacity(), this.batch);
          await (wanted > 0 ? this.fetch(wanted, handle).catch(awaitLeader) : this.room.wait(1000, session.signal));
        }
      } catch (error) {
        throw classifyNats(`read consumer ${this.name}`, error);
      } finally {
        for (const message of this.held) session.farewell((message as JsMsg & { reply: string }).reply, '-NAK');
        this.held.clear();
      }
    });
  }

  private ack(message: JsMsg): void {
    this.session.spawn(async () => {
      await this.session.nextBatch();
      if (!this.session.signal.aborted && this.held.delete(message)) message.ack();
    });
  }

  private async fetch(wanted: number, handle: (delivery: Delivery) => Promise<void>): Promise<void> {
    const messages = await this.consumer.fetch({ ...PULL, max_messages: wanted });
    const release = onAbort(this.session.signal, () => messages.stop());
    try {
      for await (const message of messages) {
        this.held.add(message);
        this.pending = message.info.pending;
        await handle({
          subject: message.subject,
          payload: message.data,
          sequence: message.seq,
          traceparent: message.headers?.get('traceparent'),
          ack: () => this.ack(message),
        });
      }
    } finally {
      release();
    }
  }
}

export interface ConsumerLag {
  service: string;
  kind: string;
  lag: number;
}

export async function consumerLags(session: BusSession): Promise<ConsumerLag[]> {
  return session.call('list consumers', async () => {
    const lags: ConsumerLag[] = [];
    for await (const { config, num_pending } of session.manager.consumers.list(session.stream('events'))) {
      const [service, kind] = config.durable_name?.split('_') ?? [];
      if (service && kind) lags.push({ service, kind, lag: num_pending });
    }
    return lags;
  });
}
