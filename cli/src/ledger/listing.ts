// Which entries `tenure leaks` shows, and their form in JSON and CSV.
import { stepToDelete } from '@tenure/controller';
import { next, present, type NextStep } from '@tenure/findings';
import { isOpen, type LedgerEntry } from '@tenure/ledger';
import { command } from '@tenure/text';
import { csvLines } from '../output/csv';
import { namespaceOf, shortId } from './wording';

export interface LeakFilter {
  tenant?: string[] | undefined;
  namespace?: string | undefined;
  /** The earliest time at which the object went, in epoch milliseconds. */
  from: number;
  all?: boolean | undefined;
}

export interface Listing {
  /** Open entries come first, and then the newest. */
  entries: LedgerEntry[];
  /** The number of open entries that the filter hides. */
  hidden: number;
  /** The number of closed entries that `--all` would add. */
  omitted: number;
}

export function listingOf(ledger: LedgerEntry[], { tenant, namespace, from, all }: LeakFilter): Listing {
  const matching = ledger.filter(
    (each) =>
      (tenant?.includes(each.tenant ?? '') ?? true) &&
      (namespace === undefined || namespaceOf(each) === namespace) &&
      Date.parse(each.goneAt) >= from,
  );
  const entries = matching
    .filter((each) => all || isOpen(each))
    .sort(
      (a, b) =>
        Number(isOpen(b)) - Number(isOpen(a)) || Date.parse(b.goneAt) - Date.parse(a.goneAt) || (a.id < b.id ? -1 : 1),
    );
  const hidden = ledger.filter(isOpen).length - matching.filter(isOpen).length;
  return { entries, hidden, omitted: matching.length - entries.length };
}

/** A closed entry has none, because its thing may be in use again. An id closes no other entry of the same name. */
export function stepsFor(entry: LedgerEntry): NextStep[] {
  if (!isOpen(entry)) return [];
  return present([
    !entry.remedy && next.reads('Look for it in its cloud or on its server. Tenure has not looked there.'),
    next.leaves(
      'If it is gone, or you want to keep it, close this entry.',
      command('tenure', 'dismiss', shortId(entry)),
    ),
    entry.remedy && stepToDelete(entry.remedy),
  ]);
}

export function leakAsJson(entry: LedgerEntry): object {
  const { id, state, things, why, object, resource, finalizer, goneAt, recordedAt } = entry;
  return {
    ...{ id, state, things, why, tenant: entry.tenant ?? null, namespace: namespaceOf(entry) ?? null },
    ...{ object, resource, finalizer, goneAt, recordedAt, steps: stepsFor(entry), closed: entry.closed ?? null },
  };
}

const COLUMNS: Record<string, (entry: LedgerEntry) => string | undefined> = {
  id: ({ id }) => id,
  state: ({ state }) => state,
  things: ({ things }) => things.join(', '),
  tenant: ({ tenant }) => tenant,
  namespace: namespaceOf,
  goneAt: ({ goneAt }) => goneAt,
  kind: ({ object }) => object.kind,
  name: ({ object }) => object.name,
  resource: ({ resource }) => resource,
  finalizer: ({ finalizer }) => finalizer,
  why: ({ why }) => why,
  closedAt: ({ closed }) => closed?.at,
  closedHow: ({ closed }) => closed?.how,
  note: ({ closed }) => closed?.note,
};

export const leaksAsCsv = (entries: LedgerEntry[]): string[] =>
  csvLines(
    Object.keys(COLUMNS),
    entries.map((entry) => Object.values(COLUMNS).map((column) => column(entry) ?? '')),
  );
