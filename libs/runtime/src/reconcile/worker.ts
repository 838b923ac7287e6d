import type { BusSession } from '@tenure/bus';
import { classify } from '@tenure/errors';
import type { Identity } from '@tenure/events';
import { idOf, keyOf } from '@tenure/kube';
import { untraced } from '@tenure/telemetry';
import type { KeyRecord } from '../findings/store';
import { OwnWrites } from './own-writes';
import { KeyedQueue, type Lane } from './queue';
import type { Reconciler } from './reconciler';
import { KeyTimers } from './timers';
import { recordKey, takeTurn, type TurnParts } from './turn';
import { mergeWork, newWork, type Work } from './work';

/** Time for the replica that set a timer to act on it, before another's sweep does. */
const TIMER_GRACE_MS = 5000;
/** Turns that come later than this after a change begin their own traces, so that no trace grows without end. */
const SAME_TRACE_MS = 20_000;

export interface WorkerParts extends TurnParts {
  session: BusSession;
  concurrency: number;
  onProgress: () => void;
}

/** Decides when each of one reconciler's keys takes its turn, for the length of one bus session. */
export class Worker {
  private readonly queue: KeyedQueue<Work>;
  private readonly timers = new KeyTimers();
  private readonly ownWrites = new OwnWrites();
  private readonly gathering = new Map<string, Work>();
  /** Keys whose stored verdict may be older than this replica's view. */
  private readonly outdated = new Set<string>();

  constructor(
    readonly reconciler: Reconciler,
    private readonly parts: WorkerParts,
  ) {
    const { concurrency, onProgress, session } = parts;
    const run = (key: string, work: Work): Promise<void> =>
      untraced(() => this.run(key, work)).catch((error: unknown) => session.doubt(classify(error)));
    this.queue = new KeyedQueue({ concurrency, merge: mergeWork, run, onProgress, signal: session.signal });
  }

  /** How many more messages it can usefully take. */
  get capacity(): number {
    const { concurrency } = this.parts;
    return this.queue.load > concurrency ? 0 : 2 * concurrency - this.queue.load;
  }

  /**
   * Work that an event asks for, on `among` keys in all. An event about another object may concern thousands, so those
   * let later events pass, and blocked ones wait their turn. One about the subject itself is what a blocked key has
   * been waiting for.
   */
  submit(key: string, work: Work, aboutSubject: boolean, among = 1): void {
    if (this.needsNoTurn(key)) return work.done.forEach((done) => done(false));
    let lane: Lane = 'fresh';
    if (!aboutSubject && this.record(key)?.failing?.blocked) lane = 'blocked';
    else if (!aboutSubject && among > this.parts.concurrency) lane = 'bulk';
    const { gatherMs } = this.reconciler;
    if (!gatherMs) return this.queue.add(key, work, lane);
    const earlier = this.gathering.get(key);
    this.gathering.set(key, earlier ? mergeWork(earlier, work) : work);
    if (earlier) return;
    setTimeout(() => {
      this.queue.add(key, this.gathering.get(key) ?? work, lane);
      this.gathering.delete(key);
    }, gatherMs).unref();
  }

  /** Every replica's view sees every change, though only one replica is given its message. */
  noticeChange(key: string): void {
    if (this.queue.isRunning(key) || this.record(key)) this.outdated.add(key);
  }

  sweepKeys(): string[] {
    const { store, sources } = this.parts;
    const prefix = recordKey(this.reconciler, '');
    const stored = store.keys().flatMap((key) => (key.startsWith(prefix) ? [key.slice(prefix.length)] : []));
    return [...new Set([...sources.view.list(this.reconciler.subject).map(keyOf), ...stored, ...this.outdated])];
  }

  /**
   * Queues the key unless it is being seen to, and says whether `done` will be called. `anew` is for a new session or
   * new coverage: it respects only backoff, because a verdict made under another config or view may no longer hold.
   */
  sweep(key: string, since: number, anew: boolean, done: () => void): boolean {
    if (this.queue.isRunning(key) || this.queue.isWaiting(key) || this.gathering.has(key)) return false;
    if (this.needsNoTurn(key)) return false;
    const { wait, failing } = this.record(key) ?? {};
    if (wait?.mode === this.parts.mode && !this.outdated.has(key)) {
      const leftMs = wait.until + TIMER_GRACE_MS - Date.now();
      const backingOff = failing !== undefined && !wait.parked;
      if (leftMs > 0 && (backingOff || !anew)) {
        // The replica that set the timer may be gone.
        if (!wait.parked && !this.timers.has(key))
          this.timers.set(key, leftMs, () => this.sweep(key, performance.now(), false, () => undefined));
        return false;
      }
    }
    if (failing?.blocked) this.queue.add(key, newWork(), 'blocked');
    else this.queue.add(key, newWork({ since, done: [done] }), 'sweep');
    return !failing?.blocked;
  }

  async stopped(): Promise<void> {
    await this.queue.stopped();
    this.timers.clearAll();
  }

  /** A stored verdict has to be closed, and so has one that a turn under way may yet store. */
  private needsNoTurn(key: string): boolean {
    const { reconciler } = this;
    if (!reconciler.isPlainlyHealthy || this.record(key) || this.queue.isRunning(key) || this.outdated.has(key))
      return false;
    const subject = this.inView(key);
    return subject !== undefined && reconciler.isPlainlyHealthy(subject, this.parts.sources.view);
  }

  private inView(key: string): Identity | undefined {
    const subject = this.parts.sources.view.get(this.reconciler.subject, idOf(key));
    return subject.state === 'found' ? subject.value : undefined;
  }

  /** A sweep, a retry or a key that passes a backlog has no message, but may still be acting on a recent change. */
  private recentTrace(subject: Identity | undefined): string[] {
    const { at = 0, traceparent } = (subject && this.parts.sources.view.arrivalOf(subject)) ?? {};
    return traceparent && performance.now() - at < SAME_TRACE_MS ? [traceparent] : [];
  }

  private record(key: string): KeyRecord | undefined {
    return this.parts.store.get(recordKey(this.reconciler, key));
  }

  private async run(key: string, work: Work): Promise<void> {
    this.timers.clear(key);
    this.outdated.delete(key);
    const seen = this.inView(key);
    if (work.traceparents.length === 0) work.traceparents = this.recentTrace(seen);
    const occasion = { ...work, written: this.ownWrites.after(seen) };
    const { record, nextMs, overtaken, acted, written } = await takeTurn(this.reconciler, key, occasion, this.parts);
    if (seen && written) this.ownWrites.note(seen, written);
    const lane = record.failing?.blocked ? 'blocked' : 'fresh';
    // Neither replica can tell whose verdict is the newer, so look once more.
    if (overtaken) return this.queue.add(key, newWork({ done: work.done, tombstone: work.tombstone }), lane);
    for (const done of work.done) done(acted);

    // The view moved during this turn. The replica that was given that event may have found nothing stored to close.
    const stored = record.findings.length > 0 || record.memory !== undefined;
    if (!record.failing && this.outdated.delete(key) && stored) this.submit(key, newWork(), true);
    if (nextMs === undefined) return;
    // The next try belongs to the event's trace, also if that event was about another object.
    const traceparents = work.message ? work.traceparents.slice(0, 1) : [];
    this.timers.set(key, nextMs, () => {
      const { wait } = this.record(key) ?? {};
      const runElsewhereSince = wait?.mode === this.parts.mode && wait.until !== record.wait?.until;
      if (!runElsewhereSince || this.outdated.has(key)) this.queue.add(key, newWork({ traceparents }), lane);
    });
  }
}
