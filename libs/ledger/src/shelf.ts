import { Table, type BusSession } from '@tenure/bus';
import { known, lookUp } from '@tenure/errors';
import type { Unchecked } from '@tenure/findings';
import type { KubeClient } from '@tenure/kube';
import { CONFIG_MAPS, ledgerShards, type ConfigMap, type LedgerPlace } from './config-maps';
import { entrySchema, type LedgerEntry } from './entry';
import { readPage, type LedgerPage } from './page';

export interface LedgerContents {
  /** Open and closed entries, in no order. */
  entries: LedgerEntry[];
  /** What this copy is known to lack. */
  unchecked: Unchecked[];
  /** False if none of the ledger's ConfigMaps exists. */
  exists: boolean;
}

/** One of the ledger's two copies, as a command uses it. The `finalizer` service merges each copy into the other. */
export interface Shelf {
  read(): Promise<LedgerContents>;
  /** Stores closed entries. Closing wins over any other change, so this needs no version. */
  close(entries: LedgerEntry[]): Promise<void>;
}

/** The key in the `finalizer` service's findings under which it stores what the ledger lacks. */
export const LEDGER_GAPS_KEY = 'ledger gaps';

export function gapsIn(pages: LedgerPage[]): Unchecked[] {
  const dropped = pages.reduce((sum, { dropped }) => sum + (dropped?.count ?? 0), 0);
  const unreadable = pages.reduce((sum, page) => sum + page.unreadable, 0);
  const gaps = [
    dropped > 0 && {
      what: 'the oldest leaks',
      why: `the ledger was full, and has dropped open entries (${dropped} so far). The finalizer service logged each as "ledger entry dropped"`,
    },
    unreadable > 0 && {
      what: 'some entries of the ledger',
      why: `this version cannot read them (${unreadable} in all). They stay in the ledger's ConfigMaps`,
    },
  ];
  return gaps.filter((each) => each !== false);
}

/** The lasting copy, in ConfigMaps. */
export function clusterShelf(client: KubeClient, place: LedgerPlace): Shelf {
  const shards = ledgerShards(place);
  return {
    async read() {
      const get = (name: string) => lookUp(client.get<ConfigMap>(CONFIG_MAPS, { name, namespace: place.namespace }));
      const maps = (await Promise.all(shards.names.map(get))).map(known);
      const pages = maps.map(readPage);
      const entries = pages.flatMap((page) => [...page.entries.values()]);
      return { entries, unchecked: gapsIn(pages), exists: maps.some(Boolean) };
    },
    async close(entries) {
      for (const name of shards.names) {
        const own = entries.filter(({ id }) => shards.nameFor(id) === name);
        const data = Object.fromEntries(own.map((entry) => [entry.id, JSON.stringify(entry)]));
        if (own.length > 0) await shards.write(client, name, data, { exists: true });
      }
    },
  };
}

/** The working copy, in the state stream. Its subjects are `PREFIX.state.ledger.ID`. */
export const ledgerTable = (session: BusSession, options?: { readOnly: boolean }): Promise<Table<LedgerEntry>> =>
  Table.open(session, 'ledger', entrySchema, options);

export async function busShelf(session: BusSession): Promise<Shelf> {
  const table = await ledgerTable(session, { readOnly: true });
  return {
    read: () => Promise.resolve({ entries: table.entries().map(([, entry]) => entry), unchecked: [], exists: true }),
    async close(entries) {
      for (const entry of entries) await table.put(entry.id, entry);
    },
  };
}
