import type { KubeObject } from '@tenure/kube';
import { cut, quote } from '@tenure/text';
import * as z from 'zod';

export const KEEP_UNTIL_ANNOTATION = 'tenure.dev/keep-until';

const DAY_MS = 86_400_000;
const LONGEST_SHOWN = 40;
const [date, time] = [z.iso.date(), z.iso.datetime({ offset: true })];

/** When the protection ends, in epoch milliseconds. A date lasts to the end of that day in UTC. A time must name its zone. */
export function parseKeepUntil(value: string): number | undefined {
  const text = value.trim();
  if (date.safeParse(text).success) return Date.parse(text) + DAY_MS;
  return time.safeParse(text).success ? Date.parse(text) : undefined;
}

export interface Keeping {
  reason: 'Kept' | 'KeepUntilUnreadable';
  /** Whole sentences, which follow the object's name. */
  message: string;
}

/** Why `tenure.dev/keep-until` spares this object, if it does. `now` is the API server's time. */
export function keepingOf({ metadata }: KubeObject, now: number): Keeping | undefined {
  const value = metadata.annotations?.[KEEP_UNTIL_ANNOTATION];
  if (value === undefined) return undefined;
  const until = parseKeepUntil(value);
  if (until === undefined)
    return {
      reason: 'KeepUntilUnreadable',
      message: `Its annotation ${KEEP_UNTIL_ANNOTATION} is ${JSON.stringify(quote(value, LONGEST_SHOWN))}, which cannot be read. Write a date such as 2030-01-31, or a time such as 2030-01-31T18:00:00Z.`,
    };
  return now < until
    ? { reason: 'Kept', message: `It is annotated ${KEEP_UNTIL_ANNOTATION}=${cut(value.trim(), 0, LONGEST_SHOWN)}.` }
    : undefined;
}
