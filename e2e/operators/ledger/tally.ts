import type { Health } from './operator';

/** What truly happened to one object, and what the ledger says of it. */
export interface Outcome {
  name: string;
  operator: string;
  way: string;
  health: Health;
  retained: boolean;
  /** Someone other than its operator removed the finalizer. */
  stripped: boolean;
  /** The cloud still has the thing. */
  left: boolean;
  entry?: { state: string; why: string };
}

const leaked = ({ left, retained }: Outcome) => left && !retained;
const clean = ({ stripped, left }: Outcome) => !stripped && !left;
/** The finalizer was stripped, but the operator had already asked its cloud to delete the thing. */
const harmless = ({ stripped, left }: Outcome) => stripped && !left;
const recorded = ({ entry }: Outcome) => entry !== undefined;

export const COUNTS = {
  leaked,
  silent: (each) => leaked(each) && !recorded(each),
  clean,
  false: (each) => clean(each) && recorded(each),
  harmless,
  'harmless, entered': (each) => harmless(each) && recorded(each),
  retained: ({ retained }) => retained,
  'retained, entered': (each) => each.retained && recorded(each),
  'wrongly "is left"': ({ entry, left }) => entry?.state === 'confirmed' && !left,
} satisfies Record<string, (outcome: Outcome) => boolean>;

/** A table of the counts: in all, and by operator, by way and by health. */
export function tally(outcomes: Outcome[]): string {
  const groups = (['operator', 'way', 'health'] as const).flatMap((field) =>
    [...new Set(outcomes.map((each) => each[field]))].map(
      (value) => [value, outcomes.filter((each) => each[field] === value)] as const,
    ),
  );
  const row = (title: string, cell: (column: string) => string | number) =>
    [title.padEnd(38), ...Object.keys(COUNTS).map((column) => `${cell(column)}`.padStart(column.length))].join(' | ');
  return [
    row('', (column) => column),
    ...[['all', outcomes] as const, ...groups].map(([title, own]) =>
      row(title, (column) => own.filter(COUNTS[column]).length),
    ),
  ].join('\n');
}
