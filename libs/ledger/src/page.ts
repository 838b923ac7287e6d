import * as z from 'zod';
import { parseJson, type ConfigMap } from './config-maps';
import { entrySchema, isOpen, latestOf, type LedgerEntry } from './entry';

export const PAGE_LIMIT = { entries: 500, bytes: 800_000 };
const DROPPED_KEY = 'dropped';

const droppedSchema = z.object({
  count: z.number(),
  /** The place in time of the last unconfirmed one, and of the last confirmed one, so that none is counted twice. */
  upTo: z.string(),
  upToConfirmed: z.string().optional(),
});

/** The entries of one of the ledger's ConfigMaps. */
export interface LedgerPage {
  entries: Map<string, LedgerEntry>;
  /** The open entries that were dropped to make room. */
  dropped?: z.infer<typeof droppedSchema> | undefined;
  /** The number of keys that this version cannot read. They are left as they are. */
  unreadable: number;
}

export function readPage(map: Pick<ConfigMap, 'data'> | undefined): LedgerPage {
  const { [DROPPED_KEY]: dropped = '', ...rows } = map?.data ?? {};
  const entries = new Map<string, LedgerEntry>();
  for (const [id, text] of Object.entries(rows)) {
    const entry = entrySchema.safeParse(parseJson(text)).data;
    if (entry?.id === id) entries.set(id, entry);
  }
  const unreadable = Object.keys(rows).length - entries.size;
  return { entries, dropped: droppedSchema.safeParse(parseJson(dropped)).data, unreadable };
}

const placeInTime = ({ recordedAt, id }: LedgerEntry): string => `${recordedAt} ${id}`;

/**
 * Adds entries to a page, and keeps the page within its limit. Closed entries make room first, then unconfirmed ones,
 * and then confirmed ones, each oldest first. `lost` holds the open entries that this merge was the first to drop.
 */
export function mergePage(
  page: LedgerPage,
  others: LedgerEntry[],
  limit = PAGE_LIMIT,
): { page: LedgerPage; lost: LedgerEntry[] } {
  const entries = new Map(page.entries);
  for (const other of others) entries.set(other.id, latestOf(entries.get(other.id) ?? other, other));
  const rank = (each: LedgerEntry): string =>
    `${!isOpen(each) ? 0 : each.state === 'unconfirmed' ? 1 : 2} ${placeInTime(each)}`;
  const dropped = { count: 0, upTo: '', ...page.dropped };
  const lost: LedgerEntry[] = [];
  let [count, bytes] = [0, 0];
  for (const entry of [...entries.values()].sort((a, b) => (rank(a) < rank(b) ? 1 : -1))) {
    bytes += Buffer.byteLength(JSON.stringify(entry));
    if (++count <= limit.entries && bytes <= limit.bytes) continue;
    entries.delete(entry.id);
    if (!isOpen(entry)) continue;
    const [place, mark] = [placeInTime(entry), entry.state === 'confirmed' ? 'upToConfirmed' : 'upTo'] as const;
    if (page.entries.has(entry.id) || place > (page.dropped?.[mark] ?? '')) lost.push(entry);
    if (place > (dropped[mark] ?? '')) dropped[mark] = place;
  }
  dropped.count += lost.length;
  return { page: { ...page, entries, dropped: dropped.count > 0 ? dropped : undefined }, lost };
}

/** The keys of the ConfigMap that must change to turn one page into the other. */
export function pageChanges(before: LedgerPage, after: LedgerPage): Record<string, string | null> {
  const textsOf = ({ entries, dropped }: LedgerPage): Map<string, string> =>
    new Map(
      [...entries, ...(dropped ? [[DROPPED_KEY, dropped] as const] : [])].map(([key, value]) => [
        key,
        JSON.stringify(value),
      ]),
    );
  return differences(textsOf(before), textsOf(after));
}

/** The merge patch that turns one ConfigMap's data into another's. */
export function differences(before: Map<string, string>, after: Map<string, string>): Record<string, string | null> {
  return Object.fromEntries(
    [...new Set([...before.keys(), ...after.keys()])]
      .filter((key) => before.get(key) !== after.get(key))
      .map((key) => [key, after.get(key) ?? null]),
  );
}
