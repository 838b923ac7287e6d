import type { Cause, ObjectRef } from '@tenure/findings';
import type { Reason } from '../settings';

export const RETRIES = 'The namespace controller tries again within about a minute.';

export type Explained = Cause & { remedy: string };

/** Every cause comes with the safest next step. */
export const cause = (reason: Reason, object: ObjectRef, rest: Omit<Explained, 'reason' | 'object'>): Explained => ({
  reason,
  object,
  ...rest,
});
