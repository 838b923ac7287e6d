import { classify } from '@tenure/errors';
import { LRUCache } from 'lru-cache';
import type { Clock, NamespaceHealth } from './namespace-health';

export const SOONEST_RECHECK_MS = 2000;
/** An answer expires this long after its recheck was due. A refusal that follows such a gap is timed from the start. */
const EXPIRY_MS = 90_000;
/** A check counts as due this early, so that checks which are due at about the same time share one inspection. */
const EARLY_MS = 500;

interface Answer {
  health: NamespaceHealth;
  /** Since when the check has had this result. */
  since: number;
  recheckAt: number;
}

/**
 * Caches one Secret's polled checks, such as access reviews. Nothing is stored, so after a restart a refusal is timed
 * from the start. That can delay a removal, and never hastens one.
 */
export class TimedChecks {
  /** One entry for each namespace that was checked in the last two minutes. */
  private readonly answers: LRUCache<string, Answer>;

  constructor(
    private readonly intervalMs: number,
    private readonly clock: Clock,
  ) {
    this.answers = new LRUCache({ ttl: EXPIRY_MS, ttlAutopurge: true, ttlResolution: 0, perf: clock });
  }

  /** Returns the cached answer, and calls `check` only if that is due or `bypassCache` is set. */
  async ask(key: string, bypassCache: boolean, check: () => Promise<NamespaceHealth>): Promise<NamespaceHealth> {
    const last = this.answers.get(key);
    const usable = last && !bypassCache && this.clock.now() < last.recheckAt - EARLY_MS;
    const { since, health, recheckAt } = usable ? last : await this.renew(key, last, check);
    return { since, ...health, recheckAt };
  }

  private async renew(key: string, last: Answer | undefined, check: () => Promise<NamespaceHealth>): Promise<Answer> {
    const health = await check().catch((error: unknown): NamespaceHealth => ({
      state: 'unknown',
      ...last?.health,
      checkError: classify(error),
    }));
    const now = this.clock.now();
    const unchanged = last?.health.state === health.state && !last.health.checkError === !health.checkError;
    const since = unchanged ? last.since : now;
    // A new problem is checked again soon, because it often passes: a new namespace gets its RoleBinding a moment later.
    const settled = health.state === 'open' && !health.checkError;
    const waitMs = settled ? this.intervalMs : Math.min(Math.max(now - since, SOONEST_RECHECK_MS), this.intervalMs);
    const answer = { health, since, recheckAt: now + waitMs };
    this.answers.set(key, answer, { ttl: Math.ceil(waitMs) + EXPIRY_MS });
    return answer;
  }
}
