import { pause } from './waiting';

/** A token bucket. */
export class RateLimiter {
  /** When the last hold ends, or ended, by `performance.now()`. */
  heldUntil = 0;
  private tokens: number;
  private filledAt = performance.now();

  constructor(
    private readonly perSecond: number,
    private readonly burst = perSecond,
  ) {
    this.tokens = burst;
  }

  hasToken(): boolean {
    this.refill();
    return this.tokens >= 1;
  }

  /** Takes a token if there is one now. */
  tryTake(): boolean {
    if (!this.hasToken()) return false;
    this.tokens -= 1;
    return true;
  }

  /** Waits for a token, or until `signal` aborts. */
  async take(signal?: AbortSignal): Promise<void> {
    this.refill();
    this.tokens -= 1;
    if (this.tokens < 0) await pause((-this.tokens / this.perSecond) * 1000, signal);
    while (this.heldUntil > performance.now() && !signal?.aborted)
      await pause(this.heldUntil - performance.now(), signal);
  }

  /** Blocks every `take` for `ms`. */
  hold(ms: number): void {
    this.heldUntil = Math.max(this.heldUntil, performance.now() + ms);
  }

  private refill(): void {
    const now = performance.now();
    this.tokens = Math.min(this.burst, this.tokens + ((now - this.filledAt) / 1000) * this.perSecond);
    this.filledAt = now;
  }
}
