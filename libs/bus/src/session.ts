import { setImmediate } from 'node:timers/promises';
import {
  jetstream,
  jetstreamManager,
  type JetStreamClient,
  type JetStreamManager,
  type MsgRequest,
  type StoredMsg,
} from '@nats-io/jetstream';
import { connect, headers, type NatsConnection } from '@nats-io/transport-node';
import { abortable, childController, pause } from '@tenure/async';
import { classify, TenureError, type ErrorReason } from '@tenure/errors';
import { Subjects } from '@tenure/events';
import type { BusAddress } from './address';
import { classifyNats } from './nats-errors';

const CALL_TIMEOUT_MS = 5000;

export type StreamRole = 'events' | 'state' | 'audit' | 'timeline';

/** Errors that concern one message only, and so do not end the session. */
const ORDINARY = new Set<ErrorReason>([
  'WrongSequence',
  'MessageMissing',
  'MessageTooLarge',
  'StreamExists',
  'Cancelled',
]);

/**
 * One connection, and everything built on it. It never reconnects or repairs itself: after a restart NATS may hold
 * other contents under the same names and sequences, so at any doubt the whole session ends and a new one is built.
 */
export class BusSession {
  readonly subjects: Subjects;
  readonly signal: AbortSignal;
  /** The error that ended the session. It is not set after an orderly shutdown. */
  failure: TenureError | undefined;
  private readonly life: AbortController;
  private readonly tasks = new Set<Promise<void>>();
  private batch: Promise<void> | undefined;
  private clockOffsetMs = Date.now() - performance.now();

  private constructor(
    private readonly connection: NatsConnection,
    readonly client: JetStreamClient,
    readonly manager: JetStreamManager,
    readonly prefix: string,
    readonly mayConsume: boolean,
    parent: AbortSignal | undefined,
  ) {
    this.subjects = new Subjects(prefix);
    this.life = childController(parent);
    this.signal = this.life.signal;
  }

  static async open(address: BusAddress, prefix: string, name: string, signal?: AbortSignal): Promise<BusSession> {
    // Short pings, because a frozen server says nothing for over a minute on the defaults.
    const options = {
      ...address.options(),
      name,
      reconnect: false,
      timeout: 3000,
      pingInterval: 2000,
      maxPingOut: 3,
      noAsyncTraces: true,
    };
    const connection = await abortable(connect(options), signal).catch((error: unknown) => {
      throw classifyNats(`reach NATS at ${address.label}`, error);
    });
    // A leaf node needs no JetStream of its own to reach that of a domain.
    const { domain } = address;
    if (!connection.info?.jetstream && domain === undefined) {
      await connection.close();
      throw new TenureError(
        'Denied',
        'JetStreamOff',
        `NATS at ${address.label} has no JetStream: start it with --jetstream, set bus.domain if it is a leaf node, or see whether its disk is full`,
      );
    }
    const manager = await jetstreamManager(connection, { timeout: CALL_TIMEOUT_MS, domain, checkAPI: false });
    const session = new BusSession(
      connection,
      jetstream(connection, { timeout: CALL_TIMEOUT_MS, domain }),
      manager,
      prefix,
      address.mayConsume ?? true,
      signal,
    );
    void connection
      .closed()
      .then((error) =>
        session.doubt(classifyNats(`reach NATS at ${address.label}`, error ?? 'the connection was lost')),
      );
    return session;
  }

  get serverVersion(): string {
    return this.connection.info?.version ?? '';
  }

  /** The time on the NATS server, which is the one clock that all replicas and every reader share. */
  now(): number {
    return Math.round(performance.now() + this.clockOffsetMs);
  }

  /** Sets the clock of `now` from a timestamp that the server has just made. */
  observeTime(time: string): void {
    this.clockOffsetMs = Date.parse(time) - performance.now();
  }

  stream(role: StreamRole): string {
    return `${this.prefix}_${role}`;
  }

  /** Ends the session because of `error`. */
  doubt(error: TenureError): void {
    if (!this.signal.aborted) this.failure = error;
    this.life.abort();
  }

  /** Runs `operation` in the background. If it fails, the session ends. `close` waits for it. */
  spawn(operation: () => Promise<void>): void {
    const task = operation()
      .catch((error: unknown) => this.doubt(classify(error)))
      .finally(() => this.tasks.delete(task));
    this.tasks.add(task);
  }

  /** Repeats `operation` for the length of the session. */
  every(ms: number, operation: () => Promise<void> | void): void {
    this.spawn(async () => {
      while ((await pause(ms, this.signal), !this.signal.aborted)) await operation();
    });
  }

  /** A call to NATS, with its error classified. A call that timed out may still take effect, so it ends the session. */
  async call<T>(action: string, operation: () => Promise<T>, alsoOrdinary?: ErrorReason): Promise<T> {
    try {
      this.signal.throwIfAborted();
      return await abortable(operation(), this.signal);
    } catch (thrown) {
      const error = this.failure ?? classifyNats(action, thrown);
      if (!ORDINARY.has(error.reason) && error.reason !== alsoOrdinary) this.doubt(error);
      throw error;
    }
  }

  /**
   * The client makes a system call for each message that is sent alone. Callers that await this send together, in
   * order.
   */
  nextBatch(): Promise<void> {
    return (this.batch ??= setImmediate().then(() => (this.batch = undefined)));
  }

  /** Resolves to the stored message's sequence. */
  async publish(
    subject: string,
    payload: Uint8Array | string,
    fields: Record<string, string | undefined> = {},
  ): Promise<number> {
    const head = headers();
    for (const [name, value] of Object.entries(fields)) if (value !== undefined) head.set(name, value);
    await this.nextBatch();
    return (
      await this.call('publish to NATS', () => this.client.publish(subject, payload, { headers: head, retries: 1 }))
    ).seq;
  }

  async message(role: StreamRole, request: MsgRequest): Promise<StoredMsg | undefined> {
    return (
      (await this.call('read from NATS', () => this.manager.streams.getMessage(this.stream(role), request))) ??
      undefined
    );
  }

  lastMessage(role: StreamRole, subject: string): Promise<StoredMsg | undefined> {
    return this.message(role, { last_by_subj: subject });
  }

  /**
   * Deletes by sequence, because on NATS 2.9 a purge makes consumers skip their backlog. A failure only leaves an old
   * message behind.
   */
  async deleteMessage(role: StreamRole, sequence: number): Promise<void> {
    if (this.signal.aborted) return;
    await abortable(this.manager.streams.deleteMessage(this.stream(role), sequence, false), this.signal).catch(
      () => undefined,
    );
  }

  /** Sends one last message without waiting for an answer. Works after the session has ended, until it is closed. */
  farewell(subject: string, payload: string): void {
    if (!this.connection.isClosed()) this.connection.publish(subject, payload);
  }

  async close(): Promise<void> {
    this.life.abort();
    await Promise.all(this.tasks);
    // A flush to a frozen server never returns.
    await abortable(this.connection.flush(), AbortSignal.timeout(500)).catch(() => undefined);
    await abortable(this.connection.close(), AbortSignal.timeout(500)).catch(() => undefined);
  }
}
