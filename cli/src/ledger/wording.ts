// The words that every command uses for an entry of the ledger.
import { homeOf } from '@tenure/findings';
import { whatIsLeft, whatWent, type Closing, type LedgerEntry } from '@tenure/ledger';
import { sentences } from '@tenure/text';
import { toSeconds } from '../output/times';

/** Reports show this much of an id, and `dismiss` accepts it. */
export const SHORT_ID = 8;

const CLOSINGS: Record<Closing['how'], string> = {
  dismissed: 'Someone dismissed it',
  claimed: 'A live object claimed the same thing',
  gone: 'Its server confirmed that it is gone',
};

export const shortId = ({ id }: LedgerEntry): string => id.slice(0, SHORT_ID);

export const namespaceOf = ({ namespace, object }: Pick<LedgerEntry, 'namespace' | 'object'>): string | undefined =>
  namespace ?? homeOf(object);

/** `is left` or `may be left`. For a closed entry it is in the past tense. */
export function stateInWords({ state, closed }: LedgerEntry): string {
  if (closed) return state === 'confirmed' ? 'was left' : 'may have been left';
  return state === 'confirmed' ? 'is left' : 'may be left';
}

export const headlineOf = (entry: LedgerEntry): string =>
  `${whatWent(entry)} is gone, but ${whatIsLeft(entry)} ${stateInWords(entry)}`;

export const describeClosing = ({ how, at, note }: Closing): string =>
  sentences(`${CLOSINGS[how]} at ${toSeconds(at)}.`, note && `Note: ${note}`);
