import type { Counters } from '@tenure/bus';
import type { Config } from '@tenure/config';
import { lookUp, TenureError, type ErrorReason } from '@tenure/errors';
import { digestOf } from '@tenure/events';
import { describeRef, fact, finding, kubectl, next, type Finding } from '@tenure/findings';
import { FIELD_MANAGER, type KubeReader } from '@tenure/kube';
import { formatDuration } from '@tenure/text';
import * as z from 'zod';
import { repairId, targetOf, type Repair, type Reservation } from './repair';

const CONTEST = { undone: 3, windowMs: 10 * 60_000 };
const BUDGET_KEY = 'external-deletions';

export const tallySchema = z.array(
  z.object({
    at: z.number(),
    id: z.string().optional(),
    /** The deletion has a place in the budget, but has not been made. */
    reserved: z.boolean().optional(),
  }),
);
export type Tally = z.infer<typeof tallySchema>;

const within = (tally: Tally | undefined, windowMs: number): Tally =>
  tally?.filter(({ at }) => at > Date.now() - windowMs) ?? [];

/** A repair that a guard holds back. It is not a failure of the repair, so it brings its own finding. */
export class Withheld extends TenureError {
  constructor(
    reason: ErrorReason,
    readonly finding: Finding,
    retryAfterMs: number,
  ) {
    super('Pending', reason, finding.message, { retryAfterMs });
  }
}

/** For a command that runs once, with no bus. */
export function memoryCounters(): Counters<Tally> {
  const values = new Map<string, Tally>();
  return {
    get: (key) => values.get(key),
    update: (key, _ttlMs, change) => Promise.resolve().then(() => void values.set(key, change(values.get(key)))),
  };
}

/** Limits on repairs, counted across replicas and restarts. */
export class Guards {
  constructor(
    private readonly counters: Counters<Tally>,
    private readonly budget: Config['limits']['externalDeletions'],
    private readonly api: KubeReader,
  ) {}

  /** Throws `Withheld` if this change was made three times lately, and is due yet again. */
  async checkContest(repair: Repair): Promise<void> {
    const key = contestKey(repair);
    const made = key === undefined ? [] : within(this.counters.get(key), CONTEST.windowMs);
    if (made.length < CONTEST.undone) return;
    const { kind, object } = repair.change;
    const live = await lookUp(this.api.get(kind, object));
    // Removing a field leaves no entry in managedFields, so the last other writer is the best lead that there is.
    const others = (live.state === 'found' ? (live.value.metadata.managedFields ?? []) : []).filter(
      ({ manager }) => manager !== FIELD_MANAGER,
    );
    const lastToWrite = others.sort((a, b) => (a.time ?? '').localeCompare(b.time ?? '')).at(-1)?.manager;
    const held = finding('RepairContested', targetOf(repair), {
      title: `Something keeps undoing Tenure's repair of ${describeRef(targetOf(repair))}`,
      evidence: [
        fact(
          'why',
          `The repair of ${repair.finding.reason} was undone ${CONTEST.undone} times in ${formatDuration(CONTEST.windowMs)}, so it is paused.`,
        ),
        fact(
          'writer',
          lastToWrite
            ? `The last other field manager to write the object is "${lastToWrite}".`
            : 'The object names no other field manager.',
        ),
      ],
      steps: [
        next.repairs('Change the program that undoes the repair.'),
        next.leaves(
          'Or have Tenure leave the object alone.',
          kubectl('annotate', kind, object, 'tenure.dev/ignore=true'),
        ),
      ],
    });
    throw new Withheld('RepairContested', held, (made[0]?.at ?? 0) + CONTEST.windowMs - Date.now());
  }

  async countMade(repair: Repair): Promise<void> {
    const key = contestKey(repair);
    if (key !== undefined)
      await this.counters.update(key, CONTEST.windowMs, (made) => [
        ...within(made, CONTEST.windowMs),
        { at: Date.now() },
      ]);
  }

  /** Takes a place in the budget of external deletions, or throws `Withheld`. One object's retries share one place. */
  async reserveDeletion(repair: Repair): Promise<Reservation> {
    const { count, per } = this.budget;
    const { object } = repair.change;
    const id = 'uid' in object ? object.uid : repairId(repair);
    await this.counters.update(BUDGET_KEY, per, (tally) => {
      const others = within(tally, per);
      if (others.some((each) => each.id === id)) return others;
      if (others.length < count) return [...others, { at: Date.now(), id, reserved: true }];
      const held = finding('RepairBudgetExhausted', targetOf(repair), {
        title: `The deletion of ${describeRef(targetOf(repair))} waits, because Tenure has reached its limit`,
        state: 'over the limit',
        evidence: [
          fact(
            'limit',
            `Tenure has made its limit of ${count} server-side deletions in ${formatDuration(per)}, so this one waits.`,
          ),
        ],
        steps: [
          next.reads('Check that all these deletions were intended.'),
          next.destroys('If they were, wait, or raise limits.externalDeletions.count.'),
        ],
      });
      throw new Withheld('RepairBudgetExhausted', held, (others[0]?.at ?? Date.now()) + per - Date.now());
    });
    // Another replica may share the place, so one that did not delete never gives back a place that was used.
    return {
      close: (effect) =>
        this.counters.update(BUDGET_KEY, per, (tally) =>
          effect !== 'nothing'
            ? [...within(tally, per).filter((each) => each.id !== id), { at: Date.now(), id }]
            : within(tally, per).filter((each) => each.id !== id || !each.reserved),
        ),
    };
  }
}

function contestKey(repair: Repair): string | undefined {
  const { undoKey, change } = repair;
  return undoKey === undefined
    ? undefined
    : digestOf([repairId(repair), 'uid' in change.object && change.object.uid, undoKey]);
}
