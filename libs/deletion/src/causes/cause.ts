import { causeOf, type Explained, type ObjectRef } from '@tenure/findings';
import type { Reason } from '../settings';

export const RETRIES = 'The namespace controller tries again within about a minute.';

export type { Explained };

export const cause: (reason: Reason, object: ObjectRef, details: Parameters<typeof causeOf>[2]) => Explained = causeOf;
