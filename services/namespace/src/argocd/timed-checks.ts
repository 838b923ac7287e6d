import { classify } from '@tenure/errors';
import type { Clock, Standing } from './standing';

export const SOONEST_RECHECK_MS = 2000;
/** An answer this old says nothing of the present, and starts no run of refusals. */
const FORGOTTEN_MS = 90_000;
/** Checks that fall due together share one inspection, and a timer that fires early still finds its check due. */
const EARLY_MS = 500;

interface Answer {
  standing: Standing;
  /** When the check began to come out this way. */
  since: number;
  recheckAt: number;
}

/**
 * One Secret's checks for which there is no event. Only in memory: after a restart, a refusal is timed anew, which can
 * delay a removal and never hasten one.
 */
export class TimedChecks {
  private readonly answers = new Map<string, Answer>();

  constructor(private readonly intervalMs: number) {}

  forgetOld(clock: Clock): void {
    for (const [key, { recheckAt }] of this.answers)
      if (recheckAt + FORGOTTEN_MS < clock.now()) this.answers.delete(key);
  }

  /** The remembered answer, unless it is due or `afresh`. */
  async ask(clock: Clock, key: string, afresh: boolean, check: () => Promise<Standing>): Promise<Standing> {
    const last = this.answers.get(key);
    const answer =
      last && !afresh && clock.now() < last.recheckAt - EARLY_MS ? last : await this.renew(clock, last, check);
    this.answers.set(key, answer);
    return { since: answer.since, ...answer.standing, recheckAt: answer.recheckAt };
  }

  private async renew(clock: Clock, last: Answer | undefined, check: () => Promise<Standing>): Promise<Answer> {
    const standing = await check().catch((error: unknown): Standing => ({
      state: 'unknown',
      ...last?.standing,
      doubt: classify(error),
    }));
    const now = clock.now();
    const unchanged = last?.standing.state === standing.state && !last.standing.doubt === !standing.doubt;
    const since = unchanged ? last.since : now;
    // Fresh trouble often passes: a new namespace gets its RoleBinding a moment later.
    const settled = standing.state === 'open' && !standing.doubt;
    const waitMs = settled ? this.intervalMs : Math.min(Math.max(now - since, SOONEST_RECHECK_MS), this.intervalMs);
    return { standing, since, recheckAt: now + waitMs };
  }
}
