import type { TenureError } from '@tenure/errors';
import type { Cause, LabelledFact, NextStep, ObjectRef, Unchecked } from '@tenure/findings';
import type { Item } from '../read/item';
import type { BlindSpot } from './facts';

/** Something that a deletion would do to an object. */
export interface Risk {
  object: ObjectRef;
  /** Whole sentences, which follow the object's name. */
  message: string;
  /** What to do about it. */
  steps: NextStep[];
  /** For its finding, if the usual title of its list does not fit. */
  title?: string | undefined;
  /** For its finding, in place of `message`. */
  evidence?: LabelledFact[] | undefined;
  /** Set if it is no fault. */
  harmless?: boolean | undefined;
  causes?: Cause[] | undefined;
  /** For a break that ends once certain other namespaces have gone: all of those. */
  reliers?: string[] | undefined;
  /** For a break that deletes other namespaces: their names. */
  takesAlong?: string[] | undefined;
}

/** Something that is destroyed or left behind. Without `certain`, the message says "may". */
export interface Consequence extends Risk {
  certain: boolean;
}

export interface Hang extends Risk {
  /** Any deletion would hang on it `always`, or only one `withoutOrder`, or there is only a sign that one `may`. */
  when: 'always' | 'withoutOrder' | 'may';
}

/** How long a teardown has made no progress. */
export type Stall = 'short' | 'long';

/** One object that goes before the namespace does. */
export interface Step {
  item: Item;
  /**
   * `delete` and `orphan` delete it, and with `orphan` what it owns stays. `await` only waits for an object that
   * something else deletes.
   */
  action: 'delete' | 'orphan' | 'await';
  /** A third party's finalizers. There are none on an object that only goes so that a held one can. */
  finalizers: string[];
  /** The steps whose objects must be gone first. */
  after: Step[];
  /** The steps whose objects should be gone first. After a stall it is enough that their deletion has begun. */
  preferablyAfter: Step[];
  /** It begins once all steps of lower phases are over. */
  phase: number;
  /** After a stall of this length it begins out of turn. */
  onStall?: Stall | undefined;
  /** It begins only after a stall, and nothing waits for it. */
  optional: boolean;
  /** From 1: its place in the order. Steps of one rank go side by side. */
  rank: number;
}

/** What deleting one live namespace would do. `explain` prints it, and `teardown` acts on it. */
export interface Forecast {
  destroys: Consequence[];
  leaves: Consequence[];
  /** What would stop working, or be deleted, for others. */
  breaks: Risk[];
  hangs: Hang[];
  /** Why `teardown` does not delete it, whatever flag is given. */
  refusals: Risk[];
  /** What the caller's rights hide, and could make the deletion leak. Only `--allow-unchecked` accepts these. */
  unverified: Risk[];
  /** What to know before a teardown, although it is no reason to refuse one. */
  cautions: Risk[];
  /** What was looked at, and shows no sign of a fault. */
  notes: Risk[];

  /** The deletions that come before the namespace's own, in order. */
  steps: Step[];
  /** What to wait for once the namespace has gone. */
  afterwards: Step[];
  /** Everything that was listed in the namespace. An item must never be printed whole. */
  items: Item[];
  /** The objects, other than steps, whose deletion a webhook or policy may refuse. */
  admitted: Item[];
  /** Whether a GitOps tool has marked an object that is to go. */
  managed: boolean;

  blindSpots: BlindSpot[];
  unchecked: Unchecked[];
  /** Reads that failed in a way that may pass. A deletion must not rest on bad luck. */
  failures: TenureError[];
}

export interface ForecastOptions {
  /** Every namespace that is deleted together with this one. */
  going: string[];
  /** The namespaces whose forecasts are made from the same evidence, so that one list can serve them all. */
  together?: string[];
  /** Those of `going` that are known to be gone. */
  gone?: string[];
  /** The namespace is left for its owner to delete. */
  keepNamespace?: boolean | undefined;
  /** The `temporal.addresses` setting. */
  addresses: Record<string, string>;
  /** The objects that were seen to come back after a deletion, by `slotOf`. */
  cameBack?: ReadonlySet<string>;
}
