import type { Readable } from 'node:stream';
import { abortable, RateLimiter } from '@tenure/async';
import { classify, TenureError } from '@tenure/errors';
import type { Telemetry } from '@tenure/telemetry';
import pLimit from 'p-limit';
import { Credentials, type Access } from './credentials';
import type { KubeConfig } from './kubeconfig';
import { ServerClock } from './server-clock';
import { exchange, readText, type Call } from './transport';

export const FIELD_MANAGER = 'tenure';
const LONGEST_HOLD_MS = 30_000;
/** The usual Retry-After is one second. A write may wait that out, or a busy server would starve every write. */
const TOLERATED_HOLD_MS = 2000;

export interface ClientOptions {
  userAgent?: string;
  requestsPerSecond?: number;
  concurrency?: number;
  timeoutMs?: number;
  /** How long a call waits for a credential plugin. By default it waits for as long as the plugin may run. */
  credentialTimeoutMs?: number;
  telemetry?: Telemetry;
}

type Consume<T> = (body: Readable) => Promise<T>;

/** Sends requests to the API server, with a credential, a rate limit and a deadline. Every failure is classified. */
export class Requester {
  /** Called after every request, with its error if it failed. */
  onOutcome: ((error?: TenureError) => void) | undefined;
  /** Called by `assertFresh`, and so just before a repair leaves the process. It may throw, to stop that repair. */
  beforeRepair: (() => void) | undefined;
  readonly credentials: Credentials;
  readonly clock = new ServerClock();
  private readonly rateLimiter: RateLimiter;
  private readonly slots;

  /** `load` is called again from time to time, to pick up a rotated credential. */
  constructor(
    load: (() => KubeConfig) | Credentials,
    protected readonly options: ClientOptions = {},
  ) {
    this.credentials = load instanceof Credentials ? load : new Credentials(load);
    this.rateLimiter = new RateLimiter(options.requestsPerSecond ?? 1000);
    this.slots = pLimit(options.concurrency ?? 32);
  }

  get userAgent(): string {
    return this.options.userAgent ?? FIELD_MANAGER;
  }

  /** A request for JSON from any path, such as discovery. `verb` labels its metric. */
  async request<T>(verb: string, call: Call, spanName = call.action): Promise<T> {
    return (await this.fetch(verb, call, spanName, async (body) => parse(call, await readText(body)))) as T;
  }

  protected fetch<T>(verb: string, call: Call, spanName: string, consume: Consume<T>): Promise<T> {
    const attempt = (): Promise<T> =>
      abortable(
        this.slots(() => this.send(verb, call, consume)),
        call.signal,
      );
    const withRetries = async (tries: number): Promise<T> => {
      try {
        return await attempt();
      } catch (thrown) {
        const error = classify(thrown);
        if (!error.is('Throttled')) throw error;
        // The server asked this client to slow down, so every request waits, not only the one that was refused.
        this.rateLimiter.hold(Math.min(error.retryAfterMs ?? 1000, LONGEST_HOLD_MS));
        // A write is not sent again from here: after the wait, the reads behind it may be out of date.
        if (call.method !== 'GET' || tries === 1) throw error;
        return withRetries(tries - 1);
      }
    };
    const attributes = {
      'http.request.method': call.method,
      'url.path': call.path,
      'server.address': this.credentials.server.hostname,
    };
    return this.options.telemetry?.tracing.call(spanName, attributes, () => withRetries(3)) ?? withRetries(3);
  }

  /** Whether a 429 or a sign-in has delayed this client's requests since `time`, by `performance.now()`. */
  wasDelayedSince(time: number): boolean {
    return this.rateLimiter.heldUntil > time && performance.now() - time > TOLERATED_HOLD_MS;
  }

  /**
   * Throws a Conflict if a 429 or a sign-in has delayed this client's requests since `decidedAt`. The reads behind a
   * write may then be out of date, so the caller must read and decide again.
   */
  assertFresh(decidedAt: number): void {
    this.beforeRepair?.();
    if (this.wasDelayedSince(decidedAt))
      throw new TenureError('Conflict', 'Conflict', 'requests had to wait after this change was decided');
  }

  close(): void {
    this.credentials.close();
  }

  /** The wait for a credential is no part of a call's deadline, because a person may be signing in. */
  private async access(signal: AbortSignal | undefined): Promise<Access> {
    const { credentialTimeoutMs: ms } = this.options;
    const askedAt = performance.now();
    let timer: NodeJS.Timeout | undefined;
    const access = new Promise<Access>((resolve, reject) => {
      this.credentials.access().then(resolve, reject);
      if (ms)
        timer = setTimeout(() => reject(this.credentials.failure(`its plugin gave none within ${ms / 1000} s`)), ms);
    });
    try {
      return await abortable(access, signal);
    } finally {
      clearTimeout(timer);
      if (performance.now() - askedAt > TOLERATED_HOLD_MS) this.rateLimiter.hold(0);
    }
  }

  protected async send<T>(verb: string, call: Call, consume: Consume<T>): Promise<T> {
    const { telemetry, timeoutMs = 15_000 } = this.options;
    const record = (error?: TenureError): void => {
      telemetry?.metrics.count('tenure_api_requests', { verb, outcome: error?.errorClass ?? 'OK' });
      this.onOutcome?.(error);
    };
    const failed = (error: unknown): never => {
      if (!call.signal?.aborted) record(classify(error));
      throw error;
    };
    await this.rateLimiter.take(call.signal);
    const access = this.credentials.ready() ?? (await this.access(call.signal).catch(failed));
    if (call.decidedAt !== undefined) this.assertFresh(call.decidedAt);
    const sentAt = performance.now();
    const timed = { ...call, timeoutMs: call.timeoutMs ?? timeoutMs };
    return exchange(this.credentials, access, timed, this.userAgent, (body, headers) => {
      this.clock.observe(headers.date, performance.now() - sentAt);
      record();
      return consume(body);
    }).catch(failed);
  }
}

/** The parser's own message is not kept: it quotes the text, which may be a Secret. */
export function parse(call: Call, json: string): object {
  try {
    const value: unknown = JSON.parse(json);
    if (typeof value === 'object' && value !== null) return value;
  } catch {
    // Reported below.
  }
  throw new TenureError('Transient', 'BadAnswer', `cannot ${call.action}: the answer is not a JSON object`);
}
