import type { Oracle } from '../oracle/oracle';
import type { Random } from '../random';
import type { World } from '../world/world';

export interface Strike {
  world: World;
  oracle: Oracle;
  random: Random;
  /** How long the fault lasts, for those that may choose. */
  ms: number;
}

/** Resolves once its cause is gone. One that needs a certain request gives `false` if none came. */
export type Fault = (strike: Strike) => Promise<boolean | void>;

/**
 * How long a fault waits for the request that it needs. The other faults of its phase can hold that request up, so this
 * covers both their length and the 90 s in which Tenure must recover from them.
 */
export const AMBUSH_MS = 120_000;

/** For a fault that needs NATS, which the other faults of its phase may keep away one after another. */
export const FOR_NATS = { timeout: 150_000 };
