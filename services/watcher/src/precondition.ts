import { abortable, Notifier } from '@tenure/async';
import type { Scope } from '@tenure/events';

/** Why a scope cannot be watched. */
export interface Unavailability {
  state: Exclude<Scope['state'], 'synced'>;
  why: string;
  /** Set when the fault lies with this namespace, and so affects every kind in it. */
  namespace?: string;
  remedy?: string;
}

export interface PreconditionCheck {
  /** Resolves to `undefined` when the precondition is met. Must not reject. */
  check(): Promise<Unavailability | undefined>;
  /** The wait before the next check, after `attempt` failed checks in a row. `invalidate` resets the count. */
  retryMs(attempt: number, unavailability: Unavailability): number;
}

/**
 * A condition that many watches wait for, and that is checked once for all of them: a kind is served, or a namespace
 * can be read.
 */
export class Precondition {
  /** `undefined` while the precondition is met, and `unchecked` until the first check has ended. */
  unavailability: Unavailability | 'unchecked' | undefined = 'unchecked';
  private readonly notifier = new Notifier();
  private readonly listeners: (() => void)[] = [];
  private readonly waiters: (() => void)[] = [];
  private attempt = 0;

  constructor(
    private readonly condition: PreconditionCheck,
    private readonly signal: AbortSignal,
  ) {}

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** Checks again at once, because something has happened that may change the result. */
  invalidate(): void {
    this.attempt = 0;
    this.notifier.notify();
  }

  /**
   * Waits for a check that begins after this call. Concurrent callers share that check. If the precondition is already
   * unmet, this returns at once and leaves its retries as they are.
   */
  async recheck(): Promise<void> {
    if (this.unavailability) return;
    this.notifier.notify();
    await abortable(new Promise<void>((resolve) => this.waiters.push(resolve)), this.signal).catch(() => undefined);
  }

  async run(): Promise<void> {
    while (!this.signal.aborted) {
      const waiters = this.waiters.splice(0);
      const unavailability = await this.condition.check();
      if (this.signal.aborted as boolean) return;
      const changed = JSON.stringify(unavailability) !== JSON.stringify(this.unavailability);
      this.unavailability = unavailability;
      if (changed) for (const listener of this.listeners) listener();
      if (unavailability) {
        // The precondition is unmet, so callers that arrived during this check need no further one.
        const late = this.waiters.splice(0);
        if (late.length > 0) await this.notifier.wait(0);
        waiters.push(...late);
      }
      for (const resolve of waiters) resolve();
      this.attempt = unavailability ? this.attempt + 1 : 0;
      await this.notifier.wait(
        unavailability ? this.condition.retryMs(this.attempt, unavailability) : Infinity,
        this.signal,
      );
    }
  }
}
