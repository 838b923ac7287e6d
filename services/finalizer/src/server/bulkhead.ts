import { TenureError } from '@tenure/errors';
import { Outage } from './refusals';

/** How long a caller waits for a free place, from the start of the latest call. */
const PATIENCE_MS = 1000;
/** The same during an outage. A frontend that is back answers within this time. */
const OUTAGE_PATIENCE_MS = 200;

export class Crowded extends TenureError {
  constructor() {
    super('Pending', 'Crowded', 'earlier calls to its frontend have yet to be answered', { retryAfterMs: PATIENCE_MS });
  }
}

/**
 * Keeps one frontend from filling the work queue. A few calls run at a time, and only one during an outage. The others
 * wait while calls keep finishing, and are rejected once no call has started for a second.
 */
export class Bulkhead {
  private running = 0;
  private movedAt = 0;
  private outage: Outage | undefined;
  private readonly waiting = new Set<() => void>();

  constructor(private readonly places: number) {}

  async pass<T>(work: () => Promise<T>): Promise<T> {
    while (this.running >= (this.outage ? 1 : this.places)) {
      const patienceMs = this.movedAt + (this.outage ? OUTAGE_PATIENCE_MS : PATIENCE_MS) - performance.now();
      if (patienceMs <= 0) throw this.outage ?? new Crowded();
      await this.nextExit(patienceMs);
      if (this.outage) throw this.outage;
    }
    this.running++;
    this.movedAt = performance.now();
    try {
      const result = await work();
      this.outage = undefined;
      return result;
    } catch (error) {
      this.outage = error instanceof Outage ? error : undefined;
      throw error;
    } finally {
      this.running--;
      for (const wake of this.waiting) wake();
    }
  }

  private nextExit(withinMs: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.waiting.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, withinMs);
      this.waiting.add(wake);
    });
  }
}
