import type { BusSession } from '@tenure/bus';
import { classify } from '@tenure/errors';
import type { Identity } from '@tenure/events';
import type { FindingStore, KeyRecord } from '@tenure/findings';
import { idOf, keyOf } from '@tenure/kube';
import { mergeRequests, newRequest, WorkQueue, type Priority, type Request } from './queue';
import { modeNow, reconcile, recordKey, type Environment } from './reconcile';
import type { Reconciler } from './reconciler';
import type { Result } from './result';

/** How long the replica that set a requeue timer has to act on it, before another replica's resync does. */
const TIMER_GRACE_MS = 5000;
/** A reconcile that comes later than this after a change begins its own trace, so that no trace grows without end. */
const SAME_TRACE_MS = 20_000;

export interface ControllerOptions extends Environment {
  store: FindingStore;
  session: BusSession;
  concurrency: number;
  onProgress: () => void;
}

/** Runs one reconciler from a work queue, and requeues its objects, for the length of one bus session. */
export class Controller {
  private readonly queue: WorkQueue;
  /** The requests that are waiting out the reconciler's delay. */
  private readonly delayed = new Map<string, Request>();
  /** The keys whose stored record may be older than this replica's cache. */
  private readonly outdated = new Set<string>();

  constructor(
    readonly reconciler: Reconciler,
    private readonly options: ControllerOptions,
  ) {
    const { concurrency, onProgress, session } = options;
    const run = (request: Request): Promise<void> =>
      this.process(request).catch((error: unknown) => session.doubt(classify(error)));
    this.queue = new WorkQueue({ concurrency, run, onProgress, signal: session.signal });
  }

  /** How many more messages it can usefully take. */
  get capacity(): number {
    const { concurrency } = this.options;
    return this.queue.load > concurrency ? 0 : 2 * concurrency - this.queue.load;
  }

  /**
   * Queues a request for an event. `fanOut` is set if the event is about another object, and says how many objects it
   * concerns. That may be thousands, so such requests let later events pass, and do not hurry a blocked object.
   */
  enqueue(request: Request, fanOut?: number): void {
    const { key } = request;
    if (this.canSkip(key)) return request.done.forEach((done) => done(false));
    let priority: Priority = 'event';
    if (fanOut !== undefined && this.record(key)?.failing?.blocked) priority = 'blocked';
    else if (fanOut !== undefined && fanOut > this.options.concurrency) priority = 'bulk';
    const { delayMs } = this.reconciler;
    if (!delayMs) return this.queue.add(request, priority);
    const earlier = this.delayed.get(key);
    this.delayed.set(key, earlier ? mergeRequests(earlier, request) : request);
    if (earlier) return;
    setTimeout(() => {
      this.queue.add(this.delayed.get(key) ?? request, priority);
      this.delayed.delete(key);
    }, delayMs).unref();
  }

  /** Every replica's cache sees every change, though only one replica is given the message to reconcile. */
  noticeChange(key: string): void {
    if (this.queue.isRunning(key) || this.record(key)) this.outdated.add(key);
  }

  /** The key of every object in the cache, and of every stored record. */
  keys(): string[] {
    const { store, readers } = this.options;
    const prefix = recordKey(this.reconciler, '');
    const stored = store.keys().flatMap((key) => (key.startsWith(prefix) ? [key.slice(prefix.length)] : []));
    return [...new Set([...readers.cache.list(this.reconciler.kind).map(keyOf), ...stored, ...this.outdated])];
  }

  /**
   * Queues the key unless it is already queued, or waits for a timer. Resolves once it has been reconciled. With
   * `distrust`, only a backoff counts as a timer, because a result from another configuration may no longer hold.
   */
  async resync(key: string, since: number, distrust: boolean): Promise<void> {
    if (this.queue.isRunning(key) || this.queue.isWaiting(key) || this.delayed.has(key) || this.canSkip(key)) return;
    const { wait, failing } = this.record(key) ?? {};
    if (wait?.mode === modeNow(this.options) && !this.outdated.has(key)) {
      const leftMs = wait.until + TIMER_GRACE_MS - Date.now();
      const backingOff = failing !== undefined && !wait.parked;
      if (leftMs > 0 && (backingOff || !distrust)) {
        // The replica that set the timer may have gone, so this one sets its own.
        if (!wait.parked && !this.queue.hasTimer(key))
          this.queue.after(key, leftMs, () => void this.resync(key, performance.now(), false));
        return;
      }
    }
    if (failing?.blocked) return this.queue.add(newRequest(key), 'blocked');
    await new Promise((done) => this.queue.add(newRequest(key, { since, done: [done] }), 'bulk'));
  }

  /** Whether the key is queued or running, or its last reconcile failed. */
  isBusyWith(key: string): boolean {
    return this.queue.isRunning(key) || this.queue.isWaiting(key) || this.record(key)?.failing !== undefined;
  }

  stopped(): Promise<void> {
    return this.queue.stopped();
  }

  private async process(request: Request): Promise<void> {
    const { key, tombstone, done } = request;
    this.outdated.delete(key);
    if (request.traceparents.length === 0) request.traceparents = this.recentTrace(key);
    const mode = modeNow(this.options);
    const result = await this.reconcileInSpan(request);
    const priority = (result?.record ?? this.record(key))?.failing?.blocked ? 'blocked' : 'event';
    // Another replica stored its result first. Neither can tell whose is the newer, so this one looks again.
    if (!result) return this.queue.add(newRequest(key, { tombstone, done }), priority);
    for (const each of done) each(result.applied.length + result.failures.length > 0);
    // The resync that follows a change of the pause has skipped this key, because it was running.
    if (mode !== modeNow(this.options)) return this.queue.add(newRequest(key), priority);

    // If the cache changed meanwhile, the replica that was given that event may have found no record to correct.
    const { record, requeueAfterMs } = result;
    const isStored = record.findings.length > 0 || record.memory !== undefined;
    if (!record.failing && this.outdated.delete(key) && isStored) this.enqueue(newRequest(key));
    if (requeueAfterMs === undefined) return;
    const traceparents = request.message ? request.traceparents.slice(0, 1) : [];
    this.queue.after(key, requeueAfterMs, () => {
      const { wait } = this.record(key) ?? {};
      const reconciledElsewhere = wait?.mode === modeNow(this.options) && wait.until !== record.wait?.until;
      if (!reconciledElsewhere || this.outdated.has(key)) this.queue.add(newRequest(key, { traceparents }), priority);
    });
  }

  /** Resolves to nothing if the result could not be stored because of a conflict. */
  private reconcileInSpan(request: Request): Promise<Result | undefined> {
    const { key, message, traceparents: causes } = request;
    const { telemetry } = this.options;
    const run = (): Promise<Result | undefined> =>
      reconcile(this.reconciler, request, this.options).catch((error: unknown) => {
        if (classify(error).errorClass !== 'Conflict') throw error;
        return undefined;
      });
    if (!message) return run();
    const attributes = { ...message.attributes, 'tenure.key': key, 'tenure.mode': modeNow(this.options) };
    return telemetry.tracing.span(
      `process ${message.kind}`,
      { kind: 'consumer', causes, attributes, startTime: message.receivedAt },
      run,
    );
  }

  /** An object that has a record, or may be about to get one, is never skipped, because that record must be closed. */
  private canSkip(key: string): boolean {
    const { reconciler } = this;
    if (!reconciler.isHealthy || this.record(key) || this.queue.isRunning(key) || this.outdated.has(key)) return false;
    const object = this.cached(key);
    try {
      return object !== undefined && reconciler.isHealthy(object, this.options.readers.cache);
    } catch (error) {
      this.options.telemetry.bug(error, { reconciler: reconciler.name, key });
      return false;
    }
  }

  /** A request with no message may still be acting on a recent change, and then belongs to that change's trace. */
  private recentTrace(key: string): string[] {
    const object = this.cached(key);
    const { at = 0, traceparent } = (object && this.options.readers.cache.arrivalOf(object)) ?? {};
    return traceparent && performance.now() - at < SAME_TRACE_MS ? [traceparent] : [];
  }

  private cached(key: string): Identity | undefined {
    const lookup = this.options.readers.cache.get(this.reconciler.kind, idOf(key));
    return lookup.state === 'found' ? lookup.value : undefined;
  }

  private record(key: string): KeyRecord | undefined {
    return this.options.store.get(recordKey(this.reconciler, key));
  }
}
