import type { Item } from '@tenure/deletion';
import type { LabelledFact, NextStep } from '@tenure/findings';

/** How a namespace's teardown can end, with the exit code of each. */
export const EXIT_CODES = {
  Gone: 0,
  Cleared: 0,
  Planned: 0,
  Declined: 1,
  Refused: 1,
  Stuck: 1,
  Unknown: 1,
  Failed: 2,
} as const;
export type Outcome = keyof typeof EXIT_CODES;

/** Ends the teardown of one namespace. `hanging` are the objects whose deletion began and has not ended. */
export class Stop extends Error {
  constructor(
    readonly outcome: Outcome,
    message: string,
    readonly details: { hanging?: Item[]; reasons?: LabelledFact[]; remedies?: NextStep[] } = {},
  ) {
    super(message);
  }
}
