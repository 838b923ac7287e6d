import type { BusSession } from '@tenure/bus';
import { LEFT_BEHIND } from '@tenure/controller';
import { UsageError } from '@tenure/errors';
import { describeRef, findingId, FindingStore, objectId, uniqueBy, type Finding } from '@tenure/findings';
import { busShelf, closed, findingOf, isOpen, NOTE_LIMIT, type LedgerEntry, type Shelf } from '@tenure/ledger';
import { printable } from '@tenure/text';
import { givenNats, visit } from '../installation/visit';
import type { InstallationOptions, OutputOptions } from '../options';
import { checkNamespace } from '../output/shown';
import { groupsOf } from '../output/similar';
import { print, printJson } from '../output/terminal';
import { adviseOnRefusal, openLedger } from './place';
import { checkTarget, select, type Dismissable, type Wish } from './selection';

export interface DismissOptions extends InstallationOptions, OutputOptions {
  namespace?: string;
  all?: boolean;
  note?: string;
}

const objectOf = ({ object }: Dismissable): string => objectId(object);

/** Resolves to one finding for each object. */
async function close(shelf: Shelf, entries: LedgerEntry[], note: string | undefined): Promise<Finding[]> {
  await shelf.close(entries.map((entry) => closed(entry, 'dismissed', Date.now(), note)));
  return groupsOf(entries, objectOf).map(findingOf);
}

async function inCluster(wish: Wish, options: DismissOptions): Promise<Finding[]> {
  const { shelf, entries } = await openLedger('dismiss', options);
  return close(shelf, select(entries.filter(isOpen), wish), options.note);
}

/** Closes the stored findings too, so that `status` stops showing them at once, even if no service runs. */
async function onBus(session: BusSession, wish: Wish, note: string | undefined): Promise<Finding[]> {
  const [shelf, reports] = await Promise.all([busShelf(session), FindingStore.read(session, 'finalizer')]);
  const open = (await shelf.read()).entries.filter(isOpen);
  const stored = reports.flatMap(({ findings }) => findings).filter(({ reason }) => reason === LEFT_BEHIND);
  const inLedger = new Set(open.map(objectOf));
  const chosen = new Set(
    select<Dismissable>([...open, ...stored.filter((each) => !inLedger.has(objectOf(each)))], wish),
  );
  const fromEntries = await close(
    shelf,
    open.filter((entry) => chosen.has(entry)),
    note,
  );

  // A finding stays while its object has another open entry.
  const finished = new Set([...chosen].map(objectOf));
  for (const entry of open) if (!chosen.has(entry)) finished.delete(objectOf(entry));
  const wanted = (each: Finding): boolean => each.reason === LEFT_BEHIND && finished.has(objectOf(each));
  return uniqueBy([...(await FindingStore.dismiss(session, 'finalizer', wanted)), ...fromEntries], findingId);
}

export async function dismiss(target: string | undefined, options: DismissOptions): Promise<void> {
  const { namespace, note, all = false } = options;
  if (all === (target !== undefined)) throw new UsageError('name one object as KIND/NAME or by its id, or pass --all');
  if (target !== undefined) checkTarget(target);
  checkNamespace(namespace);
  if (note !== undefined && note.length > NOTE_LIMIT)
    throw new UsageError(`--note has ${note.length} characters, and may have at most ${NOTE_LIMIT}`);

  const wish = { target, namespace };
  const findings = await (givenNats(options) === undefined
    ? inCluster(wish, options).catch(adviseOnRefusal('dismisser'))
    : visit(options, (session) => onBus(session, wish, note)));
  if (findings.length === 0)
    throw new UsageError(`no such ${LEFT_BEHIND} finding is open; "tenure leaks" lists those that are`);
  if (options.output === 'json') return printJson({ dismissed: findings });
  print(...findings.map(({ object }) => printable(`Dismissed ${LEFT_BEHIND} on ${describeRef(object)}.`)));
}
