// What a run of a sweep records about each namespace. These are pure functions.
import { DELETED_SHOWN_MS, timeOf, type SweepEntry } from '@tenure/deletion';
import { cut, sentences } from '@tenure/text';
import type { NamespaceTeardown } from '../teardown/namespace-teardown';

const LONGEST_WHY = 400;
const MOST_DELETED = 1000;

/**
 * A message names what failed before its first colon, and may quote a webhook, a condition or a log after it. A record
 * goes onto the bus, so it keeps only the first part.
 */
export const ownWords = (message: string): string =>
  cut(message.split(': ', 1)[0] ?? '', 0, LONGEST_WHY).replace(/(?<=[^.])$/, '.');

const OBJECTIONS: Partial<Record<string, string>> = {
  'would break': 'The deletion would break what relies on',
  'would hang': 'The deletion would hang on',
  unchecked: "The sweep's rights do not cover",
};

type Ended = Pick<NamespaceTeardown, 'outcome' | 'message' | 'reasons' | 'deleted' | 'state' | 'plan' | 'settings'>;

/**
 * `due` is the entry that the namespace had before its teardown, and `wasBegun` says that an earlier run left it stuck.
 * There is no entry for a namespace that someone else has deleted.
 */
export function entryAfter(due: SweepEntry, teardown: Ended, wasBegun: boolean, now: number): SweepEntry | undefined {
  const { outcome, message, reasons, deleted, state, plan, settings } = teardown;
  if (outcome === 'Planned') return due;
  const { name, uid, tenant } = due;
  const ended = { name, uid, tenant, at: timeOf(now) };
  if (outcome === 'Gone') return plan || wasBegun ? { ...ended, state: 'Deleted' } : undefined;
  const objections = reasons
    .filter(({ text }) => text.includes(': '))
    .map(({ label, text }) => `${OBJECTIONS[label] ?? 'It is refused because of'} ${ownWords(text)}`);
  const why = cut(sentences(ownWords(message), ...new Set(objections)), 0, LONGEST_WHY);
  const hasBegun =
    wasBegun || outcome === 'Stuck' || deleted.length > 0 || (state !== 'Active' && outcome !== 'Refused');
  return { ...ended, state: hasBegun && !settings.untried ? 'Stuck' : 'Refused', why };
}

export const recentlyDeleted = (entries: SweepEntry[], now: number): SweepEntry[] =>
  entries
    .filter(({ state, at }) => state === 'Deleted' && now - Date.parse(at) < DELETED_SHOWN_MS)
    .slice(-MOST_DELETED);
