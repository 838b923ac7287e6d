import { abortable, Notifier } from '@tenure/async';
import type { Scope } from '@tenure/events';

/** Why a scope cannot be watched. */
export interface Unavailability {
  state: Exclude<Scope['state'], 'synced'>;
  why: string;
  /** Set when the fault is the namespace's, whatever the kind. */
  namespace?: string;
  remedy?: string;
}

export interface PreconditionCheck {
  /** Resolves to nothing when the way is open. Must not reject. */
  check(): Promise<Unavailability | undefined>;
  /** How long to wait after the `attempt`th check in a row, since the last poke, that found this unavailability. */
  retryMs(attempt: number, unavailability: Unavailability): number;
}

/** One check that many watches wait behind: whether a kind is served, or a namespace can be read. */
export class Precondition {
  /** `unchecked` until the first check has ended. */
  unavailability: Unavailability | 'unchecked' | undefined = 'unchecked';
  private readonly notifier = new Notifier();
  private readonly listeners: (() => void)[] = [];
  private readonly askers: (() => void)[] = [];
  private attempt = 0;

  constructor(
    private readonly rules: PreconditionCheck,
    private readonly signal: AbortSignal,
  ) {}

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** Something has happened that may change the answer. */
  poke(): void {
    this.attempt = 0;
    this.notifier.notify();
  }

  /** Waits for a check that begins after this call. All who ask meanwhile share it, and a shut precondition keeps its pace. */
  async recheck(): Promise<void> {
    if (this.unavailability) return;
    this.notifier.notify();
    await abortable(new Promise<void>((resolve) => this.askers.push(resolve)), this.signal).catch(() => undefined);
  }

  async run(): Promise<void> {
    while (!this.signal.aborted) {
      const askers = this.askers.splice(0);
      const unavailability = await this.rules.check();
      if (this.signal.aborted as boolean) return;
      const changed = JSON.stringify(unavailability) !== JSON.stringify(this.unavailability);
      this.unavailability = unavailability;
      if (changed) for (const listener of this.listeners) listener();
      if (unavailability) {
        // Those who asked during this check need no other: the precondition is shut either way.
        const late = this.askers.splice(0);
        if (late.length > 0) await this.notifier.wait(0);
        askers.push(...late);
      }
      for (const resolve of askers) resolve();
      this.attempt = unavailability ? this.attempt + 1 : 0;
      await this.notifier.wait(
        unavailability ? this.rules.retryMs(this.attempt, unavailability) : Infinity,
        this.signal,
      );
    }
  }
}
