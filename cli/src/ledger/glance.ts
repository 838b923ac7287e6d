// What `doctor` and `explain` take from the ledger. They work without it.
import { classify, known } from '@tenure/errors';
import { clusterShelf, isOpen, type LedgerEntry } from '@tenure/ledger';
import { command, counted } from '@tenure/text';
import type { Connection } from '../connect';
import { placeOf } from './place';
import { namespaceOf } from './wording';

export interface Glance {
  open: LedgerEntry[];
  /** The number of closed entries. */
  closed: number;
  /** A sentence for the verdict, if there may be a ledger and it could not be read. */
  failure?: string;
}

const NOTHING: Glance = { open: [], closed: 0 };

/** The entries of one namespace, or of all. It never rejects. A tenant, who may not see the installation, gets none. */
export async function glanceAtLedger(connection: Connection, namespace: string | undefined): Promise<Glance> {
  const { client, installation } = connection;
  if (!installation) return NOTHING;
  try {
    const place = placeOf(connection, known(installation));
    const { entries } = await clusterShelf(client, place).read();
    const own = entries.filter((each) => namespace === undefined || namespaceOf(each) === namespace);
    const open = own.filter(isOpen);
    return { open, closed: own.length - open.length };
  } catch (thrown) {
    const error = classify(thrown);
    if (installation.state !== 'found' && error.is('Forbidden')) return NOTHING;
    return { ...NOTHING, failure: `The ledger of leaks could not be read: ${error.message}.` };
  }
}

/** The sentence that `doctor` adds to its verdict. */
export function pointerToLeaks(
  count: number,
  { namespace, tenant }: { namespace?: string; tenant?: string[] },
): string | undefined {
  const flags = [...(namespace ? ['-n', namespace] : []), ...(tenant ? ['--tenant', tenant.join()] : [])];
  if (count === 0) return undefined;
  return `The ledger has ${counted(count, 'open leak')}: run "${command('tenure', 'leaks', ...flags)}".`;
}
