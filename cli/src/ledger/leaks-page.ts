import { LEFT_BEHIND } from '@tenure/controller';
import { describeRef, fact, fitTitle, homeOf, next, present, type NextStep, type Unchecked } from '@tenure/findings';
import { isOpen, LEDGER_REASONS, whatIsLeft, type LedgerEntry } from '@tenure/ledger';
import { counted, sentences } from '@tenure/text';
import { ageAt } from '../output/entries';
import type { Entry, Page } from '../output/page';
import { emptyPage, type Heading } from '../output/shown';
import { groupsOf } from '../output/similar';
import { toSeconds } from '../output/times';
import { stepsFor, type Listing } from './listing';
import { describeClosing, headlineOf, namespaceOf, shortId, stateInWords } from './wording';

/** Up to this many entries are each shown in full. */
const MOST_IN_FULL = 10;

export interface LeaksLayout {
  verbose: boolean;
  /** False for a page that has its own way to show a long list. */
  folds: boolean;
  unchecked: Unchecked[];
  /** The flags that chose the ledger, such as `--context`. */
  flags: string[];
}

const dayOf = (time: string): string => time.slice(0, time.indexOf('T'));

const frameOf = (entry: LedgerEntry, now: number): Omit<Entry, 'title' | 'evidence'> => ({
  severity: isOpen(entry) ? LEDGER_REASONS[LEFT_BEHIND] : 'info',
  reason: LEFT_BEHIND,
  object: entry.object,
  tenants: present([entry.tenant]),
  age: isOpen(entry) ? ageAt(now, entry.goneAt) : undefined,
  chain: [],
  steps: [],
  alike: 0,
});

function inFull(entry: LedgerEntry, verbose: boolean, now: number): Entry {
  const { things, why, tenant, goneAt, finalizer, resource, closed } = entry;
  const [namespace, headline] = [namespaceOf(entry), headlineOf(entry)];
  const title = fitTitle(headline);
  const owner = [
    tenant ? `Tenant ${tenant}` : 'No Tenant recorded',
    namespace ? `namespace ${namespace}` : 'no namespace',
  ];
  return {
    ...frameOf(entry, now),
    title,
    evidence: present([
      // A title may shorten a long name, and names only a few things.
      things.some((thing) => !title.includes(thing)) && fact('what', things.join(', ')),
      !title.includes(describeRef(entry.object)) && fact('object', describeRef(entry.object)),
      fact('why', why),
      fact('whose', `${owner.join(', ')}.`),
      fact('when', toSeconds(goneAt)),
      verbose && fact('held by', `${finalizer}, on ${resource}`),
      closed && fact('closed', describeClosing(closed)),
    ]),
    steps: stepsFor(entry),
  };
}

/** Entries of one Tenant with the same state and evidence. Each gets one row, under its id. */
function folded(group: [LedgerEntry, ...LedgerEntry[]], now: number): Entry {
  const [first] = group;
  const verb =
    group.length === 1 ? stateInWords(first) : stateInWords(first).replace(/^is/, 'are').replace(/^was/, 'were');
  const rows = group.map((entry) => {
    const { object, goneAt, closed } = entry;
    const served = homeOf(object) === undefined && entry.namespace && `namespace ${entry.namespace}`;
    const origin = present([describeRef(object), served, dayOf(goneAt)]).join(', ');
    const what = entry.things.join(', ') || 'an unnamed thing';
    return fact(shortId(entry), sentences(`${what} (${origin})`, closed && describeClosing(closed)));
  });
  return {
    ...frameOf(first, now),
    title: `${first.tenant ? `Tenant ${first.tenant}` : 'No Tenant recorded'}: ${counted(group.length, 'thing')} ${verb}`,
    age: undefined,
    evidence: [fact('why', first.why), ...rows],
    alike: group.length - 1,
  };
}

function foldedEntries(entries: LedgerEntry[], now: number): Entry[] {
  const rank = (entry: LedgerEntry): string =>
    [isOpen(entry) ? 0 : 1, entry.tenant === undefined ? 1 : 0, entry.tenant, entry.state].join(' ');
  return groupsOf(entries, (entry) => `${rank(entry)} ${entry.why}`)
    .sort(([a], [b]) => Number(rank(a) > rank(b)) - Number(rank(a) < rank(b)))
    .map((group) => folded(group, now));
}

function overviewOf(entries: LedgerEntry[], verbose: boolean, now: number): Page['overview'] & object {
  const notes = entries.some(({ closed }) => closed?.note);
  const rowOf = (entry: LedgerEntry): string[] => [
    shortId(entry),
    entry.closed?.how ?? stateInWords(entry),
    entry.tenant ?? '-',
    namespaceOf(entry) ?? '-',
    ageAt(now, entry.goneAt) ?? '-',
    entry.things.length > 0 ? whatIsLeft(entry) : `(unnamed, of ${entry.object.kind} ${entry.object.name})`,
    ...(notes ? [entry.closed?.note ?? '-'] : []),
    ...(verbose ? [describeRef(entry.object), entry.why] : []),
  ];
  const more = [...(notes ? ['NOTE'] : []), ...(verbose ? ['OBJECT', 'WHY'] : [])];
  return { head: ['ID', 'STATE', 'TENANT', 'NAMESPACE', 'AGE', 'WHAT', ...more], rows: entries.map(rowOf) };
}

function verdictOf({ entries, hidden, omitted }: Listing, isComplete: boolean): string {
  const open = entries.filter(isOpen);
  const confirmed = open.filter(({ state }) => state === 'confirmed').length;
  const states = present([
    confirmed > 0 && `${confirmed} ${confirmed === 1 ? 'is' : 'are'} left`,
    open.length > confirmed && `${open.length - confirmed} may be left`,
  ]);
  const none =
    hidden > 0
      ? 'No open leaks match.'
      : isComplete
        ? 'No open leaks are on record.'
        : 'No open leaks in what was read.';
  return sentences(
    open.length > 0 ? `${counted(open.length, 'open leak')}: ${states.join(', and ')}.` : none,
    entries.length > open.length && `${counted(entries.length - open.length, 'closed leak')}.`,
    hidden > 0 && `The filter hides ${counted(hidden, 'open leak')}.`,
    omitted > 0 && `--all adds ${counted(omitted, 'closed leak')}.`,
  );
}

export function leaksPage(listing: Listing, heading: Heading, { verbose, folds, unchecked, flags }: LeaksLayout): Page {
  const { entries } = listing;
  const now = Date.parse(heading.generatedAt);
  const isFolded = folds && !verbose && entries.length > MOST_IN_FULL;
  const closing = present<NextStep>([
    isFolded && next.reads('To see the steps for each leak, add --verbose. To see fewer, add --tenant, -n or --since.'),
    isFolded && next.leaves('If a thing is gone, or you want to keep it, close its entry.', 'tenure dismiss ID'),
    flags.length > 0 && next.reads(`Give "tenure dismiss" the same ${flags.join(' and ')} as this command.`),
  ]);
  return {
    ...emptyPage(heading),
    verdict: verdictOf(listing, unchecked.length === 0),
    overview: overviewOf(entries, verbose, now),
    entries: isFolded ? foldedEntries(entries, now) : entries.map((entry) => inFull(entry, verbose, now)),
    unchecked,
    closing: entries.some(isOpen) ? closing : [],
  };
}
