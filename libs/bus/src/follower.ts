import { randomUUID } from 'node:crypto';
import {
  AckPolicy,
  DeliverPolicy,
  type Consumer,
  type ConsumerInfo,
  type ConsumerMessages,
  type JsMsg,
} from '@nats-io/jetstream';
import { nanos } from '@nats-io/transport-node';
import { abortable, childController, onAbort, pause } from '@tenure/async';
import { classifyNats } from './nats-errors';
import { isAtLeast } from './server-version';
import type { BusSession, StreamRole } from './session';

export type Message = JsMsg;

export const PULL = { expires: 30_000, idle_heartbeat: 2000 };

/** How many messages to ask for at once. A consumer inherits the server's max_request_batch, and refuses more. */
export const batchOf = ({ config }: ConsumerInfo): number => Math.min(500, config.max_batch || Infinity);

const TROUBLE = new Set([
  'heartbeats_missed',
  'no_responders',
  'consumer_deleted',
  'consumer_not_found',
  'stream_not_found',
  'reset',
]);

/** NATS 2.9 has one filter for a consumer. Until this version, 2.10 may deliver the messages of several out of order. */
const SEVERAL_FILTERS_SINCE = '2.10.14';

export interface FollowOptions {
  /** The parts of the filter that the reader needs. An older server sends the rest too. */
  only?: string[];
  headersOnly?: boolean;
  /** Stops following before the session ends. */
  signal?: AbortSignal;
}

async function endSessionOnTrouble(
  session: BusSession,
  messages: ConsumerMessages,
  what: string,
  signal: AbortSignal,
): Promise<void> {
  for await (const { type } of messages.status()) {
    if (TROUBLE.has(type) && !signal.aborted) session.doubt(classifyNats(what, type.replaceAll('_', ' ')));
  }
}

/**
 * Reads all that a stream holds under a filter, in order, and then keeps reading. The client's ordered consumer is
 * not used: when a stream is re-created it keeps its old cursor, and silently skips the new contents.
 */
export class Follower {
  /** The stream sequence of the last message received. */
  sequence = 0;
  private delivered = 0;
  private waiters: { reached: () => boolean; resolve: () => void }[] = [];

  private constructor(
    private readonly session: BusSession,
    private readonly consumer: Consumer,
    private readonly life: AbortController,
  ) {}

  /** Resolves once `onMessage` has seen all that the stream held. */
  static async start(
    session: BusSession,
    role: StreamRole,
    filter: string,
    onMessage: (message: JsMsg) => void,
    options: FollowOptions = {},
  ): Promise<Follower> {
    const what = `follow stream ${session.stream(role)}`;
    const name = `follow-${randomUUID()}`;
    const life = childController(session.signal);
    onAbort(
      life.signal,
      onAbort(options.signal, () => life.abort()),
    );
    // Left to expire, the consumers of earlier sessions would use up an account's max_consumers.
    onAbort(
      life.signal,
      () => void session.manager.consumers.delete(session.stream(role), name).catch(() => undefined),
    );
    const narrow = options.only && isAtLeast(session.serverVersion, SEVERAL_FILTERS_SINCE);
    const info = await session.call(what, () =>
      session.manager.consumers.add(session.stream(role), {
        name,
        ...(narrow ? { filter_subjects: options.only } : { filter_subject: filter }),
        deliver_policy: DeliverPolicy.All,
        ack_policy: AckPolicy.None,
        headers_only: options.headersOnly,
        mem_storage: true,
        num_replicas: 1,
        inactive_threshold: nanos(30_000),
      }),
    );
    session.observeTime(info.created);
    const consumer = session.client.consumers.getConsumerFromInfo(info);
    const follower = new Follower(session, consumer, life);
    await follower.read(what, batchOf(info), onMessage);
    await follower.catchUp();
    return follower;
  }

  /**
   * Waits until nothing is pending. Reaching the stream's last sequence would prove nothing, because an object that
   * changes meanwhile moves past it.
   */
  async catchUp(): Promise<void> {
    for (;;) {
      const info = await this.session.call('check a consumer', () => abortable(this.consumer.info(), this.life.signal));
      await this.until(() => this.delivered >= info.delivered.consumer_seq, this.life.signal);
      if (info.num_pending === 0) return;
      await pause(20, this.life.signal);
    }
  }

  /**
   * Waits for `sequence` or a later one. That message may have been deleted, so after a second this waits for `catchUp`
   * instead.
   */
  async reach(sequence: number): Promise<void> {
    if (this.sequence >= sequence) return;
    const timeout = childController(this.life.signal);
    const timer = setTimeout(() => timeout.abort(), 1000);
    try {
      await this.until(() => this.sequence >= sequence, timeout.signal);
    } catch {
      await this.catchUp();
    } finally {
      clearTimeout(timer);
      timeout.abort();
    }
  }

  private until(reached: () => boolean, signal: AbortSignal): Promise<void> {
    return abortable(
      reached() ? Promise.resolve() : new Promise<void>((resolve) => this.waiters.push({ reached, resolve })),
      signal,
    );
  }

  private async read(what: string, batch: number, onMessage: (message: JsMsg) => void): Promise<void> {
    const callback = (message: JsMsg): void => {
      if (this.life.signal.aborted) return;
      if (message.info.deliverySequence !== ++this.delivered) throw new Error('a message was lost on the way');
      onMessage(message);
      this.sequence = message.seq;
      if (this.waiters.length > 0)
        this.waiters = this.waiters.filter(({ reached, resolve }) => !reached() || (resolve(), false));
    };
    const messages = await this.session.call(what, () =>
      this.consumer.consume({ ...PULL, max_messages: batch, abort_on_missing_resource: true, callback }),
    );
    onAbort(this.life.signal, () => messages.stop());
    void endSessionOnTrouble(this.session, messages, what, this.life.signal).catch(() => undefined);
    void messages.closed().then((error) => {
      if (!this.life.signal.aborted) this.session.doubt(classifyNats(what, error ?? 'the connection was lost'));
    });
  }
}
