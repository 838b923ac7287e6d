import { RateLimiter } from '@tenure/async';
import type { Identity, Kind } from '@tenure/events';
import { untraced, type Attributes } from '@tenure/telemetry';

/**
 * Highest first.
 * - `event`: events and requeues.
 * - `bulk`: the resync, and the objects of one event that concerns very many. Without it, a new volume waited 7.5 s in
 *   place of 0.14 s (p50) behind a Tenant's 2,500 volumes.
 * - `blocked`: retries of objects that have been failing for a while. Without it, 5,000 refused volumes cost 366
 *   requests a second in place of 49.
 */
const PRIORITIES = ['event', 'bulk', 'blocked'] as const;
export type Priority = (typeof PRIORITIES)[number];

/** However many objects are blocked, each controller retries no more than this. */
const BLOCKED_PER_SECOND = 20;
const MOST_TRACE_LINKS = 32;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A request to reconcile one object. Requests that wait for the same key are merged into one. */
export interface Request {
  /** `NAME` or `NAMESPACE/NAME`. */
  key: string;
  /** When its cause arose, by `performance.now()`. A live read that began earlier cannot be shared with it. */
  since: number;
  /** The object's last projection, if its deletion is the cause. */
  tombstone?: { kind: Kind; object: Identity } | undefined;
  /** The first message behind it, which names its span and starts the latency clock. */
  message?: { kind: string; time: number; receivedAt: number; attributes: Attributes } | undefined;
  traceparents: string[];
  /** Called once the result is stored. `acted` says whether any repair was due. */
  done: ((acted: boolean) => void)[];
}

export const newRequest = (key: string, fields: Partial<Request> = {}): Request => ({
  key,
  since: performance.now(),
  traceparents: [],
  done: [],
  ...fields,
});

export function mergeRequests(earlier: Request, later: Request): Request {
  // The first trace becomes the span's parent, and a message's trace is a better parent than a requeue's.
  const [first, second] = earlier.message ? [earlier, later] : [later, earlier];
  for (const done of later.done) earlier.done.push(done);
  return {
    key: earlier.key,
    since: Math.max(earlier.since, later.since),
    tombstone: later.tombstone ?? earlier.tombstone,
    message: earlier.message ?? later.message,
    traceparents: [...first.traceparents, ...second.traceparents].slice(0, MOST_TRACE_LINKS),
    done: earlier.done,
  };
}

export interface QueueOptions {
  concurrency: number;
  /** Must not reject. */
  run: (request: Request) => Promise<void>;
  onProgress: () => void;
  signal: AbortSignal;
}

/** A priority work queue. It runs several keys at once, but never one key twice at once. */
export class WorkQueue {
  private readonly waiting = new Map<string, { request: Request; priority: Priority }>();
  /** The waiting keys that are not also running. */
  private readonly ready: Record<Priority, Set<string>> = {
    event: new Set(),
    bulk: new Set(),
    blocked: new Set(),
  };
  private readonly running = new Map<string, Promise<void>>();
  private readonly timers = new Map<string, NodeJS.Timeout>();
  private readonly blockedRate = new RateLimiter(BLOCKED_PER_SECOND);
  private rateTimer: NodeJS.Timeout | undefined;
  /** How many of the running keys are bulk or blocked. */
  private background = 0;

  constructor(private readonly options: QueueOptions) {}

  /** How many keys a new event would find ahead of it. */
  get load(): number {
    return this.ready.event.size + this.running.size - this.background;
  }

  isWaiting(key: string): boolean {
    return this.waiting.has(key);
  }

  isRunning(key: string): boolean {
    return this.running.has(key);
  }

  hasTimer(key: string): boolean {
    return this.timers.has(key);
  }

  add(request: Request, priority: Priority): void {
    const { key } = request;
    const earlier = this.waiting.get(key);
    const best =
      earlier && PRIORITIES.indexOf(earlier.priority) < PRIORITIES.indexOf(priority) ? earlier.priority : priority;
    if (earlier && earlier.priority !== best) this.ready[earlier.priority].delete(key);
    this.waiting.set(key, { request: earlier ? mergeRequests(earlier.request, request) : request, priority: best });
    if (!this.running.has(key)) this.ready[best].add(key);
    this.startReady();
  }

  /** Calls `requeue` after `ms`, unless the key runs before then. A key has at most one timer. */
  after(key: string, ms: number, requeue: () => void): void {
    clearTimeout(this.timers.get(key));
    const fire = (): void => {
      this.timers.delete(key);
      requeue();
    };
    const timer = untraced(() => setTimeout(fire, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS)));
    this.timers.set(key, timer);
  }

  /** Call it once the signal has aborted. It waits for the keys that were running. */
  async stopped(): Promise<void> {
    await Promise.all(this.running.values());
    for (const timer of [this.rateTimer, ...this.timers.values()]) clearTimeout(timer);
  }

  private startReady(): void {
    while (this.running.size < this.options.concurrency && !this.options.signal.aborted) {
      const priority = this.nextPriority();
      const [key] = priority ? this.ready[priority] : [];
      const next = key === undefined ? undefined : this.waiting.get(key);
      if (!next) return;
      this.start(next.request, next.priority);
    }
  }

  /** Background keys get at most half of the workers, and blocked keys a quarter, so that an event always finds one free. */
  private nextPriority(): Priority | undefined {
    if (this.ready.event.size > 0) return 'event';
    const { concurrency } = this.options;
    if (this.background >= Math.ceil(concurrency / 2)) return undefined;
    if (this.ready.bulk.size > 0) return 'bulk';
    if (this.ready.blocked.size === 0 || this.background >= Math.ceil(concurrency / 4)) return undefined;
    if (this.blockedRate.tryTake()) return 'blocked';
    this.rateTimer ??= setTimeout(() => {
      this.rateTimer = undefined;
      this.startReady();
    }, 1000 / BLOCKED_PER_SECOND);
    return undefined;
  }

  private start(request: Request, priority: Priority): void {
    const { key } = request;
    this.ready[priority].delete(key);
    this.waiting.delete(key);
    clearTimeout(this.timers.get(key));
    this.timers.delete(key);
    const background = priority !== 'event';
    if (background) this.background++;
    const run = Promise.resolve()
      .then(() => untraced(() => this.options.run(request)))
      .finally(() => {
        if (background) this.background--;
        this.running.delete(key);
        const again = this.waiting.get(key);
        if (again) this.ready[again.priority].add(key);
        this.startReady();
        this.options.onProgress();
      });
    this.running.set(key, run);
  }
}
