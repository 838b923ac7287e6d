import type { BusSession } from '@tenure/bus';
import { FindingStore, next, present, type Unchecked } from '@tenure/findings';
import { busShelf, isOpen, LEDGER_GAPS_KEY, type LedgerContents, type LedgerPlace } from '@tenure/ledger';
import { isServed, readReplicas } from '@tenure/service';
import { printable } from '@tenure/text';
import { clusterOf, givenNats, visit } from '../installation/visit';
import type { FormatOptions, InstallationOptions } from '../options';
import { tell } from '../output/conversation';
import { show } from '../output/formats';
import { checkFilters, checkNamespace, headingOf } from '../output/shown';
import { print, printJson } from '../output/terminal';
import { sinceMsOf } from '../output/times';
import { leaksPage } from './leaks-page';
import { leakAsJson, leaksAsCsv, listingOf } from './listing';
import { adviseOnRefusal, openLedger } from './place';

export interface LeaksOptions extends InstallationOptions, Pick<FormatOptions, 'tenant' | 'verbose'> {
  output: FormatOptions['output'] | 'csv';
  namespace?: string;
  since?: string;
  all?: boolean;
}

const CHOOSING_FLAGS = ['kubeconfig', 'context', 'installation', 'nats', 'prefix', 'config'] as const;

type Source = LedgerContents & { cluster: string; place?: LedgerPlace };

/** The gaps that the `finalizer` service reports. After NATS has lost its data, only that service fills the copy again. */
export async function gapsOfWorkingCopy(session: BusSession): Promise<Unchecked[]> {
  const [replicas, [reported]] = await Promise.all([
    readReplicas(session),
    FindingStore.read(session, 'finalizer', LEDGER_GAPS_KEY),
  ]);
  const gaps = reported?.unchecked ?? [];
  if (isServed(replicas, 'finalizer')) return gaps;
  const why = 'no replica of finalizer is ready, so the copy of the ledger in NATS may be out of date';
  return [{ what: 'leaks that only Kubernetes has on record', why }, ...gaps];
}

async function readWorkingCopy(session: BusSession): Promise<Source> {
  const [shelf, unchecked, cluster] = await Promise.all([
    busShelf(session),
    gapsOfWorkingCopy(session),
    clusterOf(session),
  ]);
  return { ...(await shelf.read()), unchecked, cluster };
}

export async function showLeaks(options: LeaksOptions): Promise<void> {
  const { output, tenant, namespace, all, verbose = false } = options;
  checkFilters({ ...(tenant && { tenant }) });
  checkNamespace(namespace);
  const from = Date.now() - sinceMsOf(options.since);
  const source: Source = await (givenNats(options) === undefined
    ? openLedger('leaks', options).catch(adviseOnRefusal('reader'))
    : visit(options, readWorkingCopy));
  const { cluster, place, unchecked, exists } = source;
  const listing = listingOf(source.entries, { tenant, namespace, from, all });
  const heading = headingOf('leaks', cluster);

  process.exitCode = listing.entries.some(isOpen) ? 1 : unchecked.length > 0 ? 3 : 0;
  if (output === 'json') {
    const [ledger, leaks] = [place ? { ...place, exists } : null, listing.entries.map(leakAsJson)];
    return printJson({ cluster, generatedAt: heading.generatedAt, ledger, leaks, unchecked });
  }
  if (output === 'csv') {
    tell(...unchecked.map(({ what, why }) => printable(`Not checked: ${what}: ${why}`)));
    return print(...leaksAsCsv(listing.entries));
  }
  const flags = CHOOSING_FLAGS.filter((flag) => options[flag] !== undefined).map((flag) => `--${flag}`);
  const page = leaksPage(listing, heading, { verbose, folds: output !== 'html', unchecked, flags });
  const unwritten =
    !exists &&
    next.reads(
      `Tenure has written no ledger in namespace ${place?.namespace} yet. If it is not running, or may not write ConfigMaps there, a leak would not show here.`,
    );
  await show({ ...page, closing: [...page.closing, ...present([unwritten])] }, { output });
}
