import { setImmediate } from 'node:timers/promises';
import { abortable, Notifier, pause } from '@tenure/async';
import type { Durable } from '@tenure/bus';
import type { Controller } from './controller';

const INTERVAL_MS = 50_000;
const BATCH = 200;
/** A consumer's lag leaves out the last messages, which other replicas have taken and are still working on. */
const AFTER_BACKLOG_MS = 1000;
const LONGEST_YIELD_MS = 5 * 60_000;

/** Reconciles every object at start and about once a minute. That makes up for a lost timer or a change of mode. */
export class Resync {
  /** Notify it to resync now. */
  readonly notifier = new Notifier();

  constructor(
    private readonly controller: Controller,
    private readonly consumers: Durable[],
    private readonly signal: AbortSignal,
  ) {}

  async run(): Promise<void> {
    for (let distrust = true; !this.signal.aborted;) {
      await this.resyncAll(distrust);
      distrust = await this.notifier.wait(INTERVAL_MS * (0.9 + Math.random() / 5), this.signal);
    }
  }

  private async resyncAll(distrust: boolean): Promise<void> {
    const deadline = Date.now() + LONGEST_YIELD_MS;
    await this.yieldToBacklog(deadline);
    const since = performance.now();
    // Each replica starts at a different key, so that they do not race for the same repairs all the way.
    const keys = this.controller.keys();
    const rotated = keys.splice(Math.floor(Math.random() * keys.length)).concat(keys);
    for (let at = 0; at < rotated.length; at += BATCH) {
      if (this.consumers.some(({ pending }) => pending > 0)) await this.yieldToBacklog(deadline);
      const batch = rotated.slice(at, at + BATCH).map((key) => this.controller.resync(key, since, distrust));
      await abortable(Promise.all(batch), this.signal);
      await setImmediate();
    }
  }

  /** Replicas share the messages, but each resyncs every object. During a backlog that would do the same work twice. */
  private async yieldToBacklog(deadline: number): Promise<void> {
    for (let calmAt = 0; Date.now() < deadline;) {
      const lags = await Promise.all(this.consumers.map((consumer) => consumer.lag()));
      if (lags.some((lag) => lag > 0)) calmAt = Date.now() + AFTER_BACKLOG_MS;
      else if (Date.now() >= calmAt) return;
      await pause(250, this.signal);
    }
  }
}
