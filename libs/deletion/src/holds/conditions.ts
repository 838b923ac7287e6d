// A condition's message may hold a credential, and some controllers put that message into `reason`. So only single
// words are kept.
import type { HoldFields } from '@tenure/events';
import type { KubeObject } from '@tenure/kube';
import { quote } from '@tenure/text';
import * as z from 'zod';
import { valuesAt } from '../catalogue/fields';

type Condition = NonNullable<HoldFields['fault']>;

const FAULT_TYPE = /Error|Fail|Recoverable|Terminal$|Blocked|Stalled|Stuck|Paused/;
const FAULT_REASON = /error|fail|denied|forbidden|blocked|paused/i;

const word = (pattern: RegExp) =>
  z
    .string()
    .regex(pattern)
    .refine((text) => quote(text) === text);
const conditionSchema = z.object({
  type: word(/^[A-Za-z][\w./-]{0,99}$/),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: word(/^[A-Za-z]{1,64}$/)
    .optional()
    .catch(undefined),
});

export const conditionsOf = (object: KubeObject): Condition[] =>
  valuesAt(object, 'status.conditions').flatMap((value) => conditionSchema.safeParse(value).data ?? []);

/** Whether a condition reports an error. `Ready=False` alone does not, because a healthy deletion sets that too. */
export const isFault = ({ type, status, reason = '' }: Condition): boolean =>
  FAULT_TYPE.test(type) ? status === 'True' : FAULT_REASON.test(reason) && !/^No[A-Z]/.test(reason);
