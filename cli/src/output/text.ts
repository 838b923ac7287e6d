// The report for a terminal. Prose wraps between words, and a command has a line of its own that never wraps.
import type { NextStep, Severity } from '@tenure/findings';
import { printable, someOf } from '@tenure/text';
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import type { ChainLink, Entry, Page, PlanView } from './page';
import { limited, PLAN_LISTS, STEP_LABELS } from './sections';
import { padded, style, table } from './terminal';

const SEVERITY_STYLE: Record<Severity, (text: string) => string> = {
  error: style.red,
  warning: style.yellow,
  info: style.blue,
};
const STEP_STYLE: Record<NextStep['effect'], (text: string) => string> = {
  reads: style.dim,
  repairs: style.green,
  leaves: style.yellow,
  destroys: style.red,
};
/** A wider terminal would put a reason too far from its title. */
const WIDEST_HEADLINE = 100;

/** Scripts that are written without spaces, in which a line may end after any character. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

function wrapped(text: string, width: number): string[] {
  const broken = text.replace(/[^ ]+/g, (word) => (UNSPACED.test(word) ? wrapAnsi(word, width, { hard: true }) : word));
  // A word that wrapping moves to the start of a line could be a command to a CI runner.
  return wrapAnsi(broken, width)
    .split('\n')
    .map((line) => line.replace(/^\s*::/, printable));
}

/** `text` after `lead`, with its further lines indented as far. Both must be printable already. */
function hanging(lead: string, text: string, width: number): string[] {
  const indent = stringWidth(lead);
  const lines = width === Infinity ? [text] : wrapped(text, Math.max(20, width - indent));
  // A word that is longer than the line makes the library begin with an empty one.
  return lines
    .filter((line, at) => line !== '' || at > 0)
    .map((line, at) => (at === 0 ? lead : ' '.repeat(indent)) + line);
}

interface Row {
  label: string;
  colour?: (text: string) => string;
  text: string;
  command?: string | undefined;
}

const stepRow = ({ effect, text, command }: NextStep): Row => ({
  label: STEP_LABELS[effect],
  colour: STEP_STYLE[effect],
  text,
  command,
});

function labelledRows(rows: Row[], width: number): string[] {
  const labelWidth = rows.reduce((widest, { label }) => Math.max(widest, stringWidth(printable(label))), 0);
  return rows.flatMap(({ label, colour = style.dim, text, command }) => [
    ...hanging(`  ${colour(padded(printable(label), labelWidth))}  `, printable(text), width),
    ...(command === undefined ? [] : [`${' '.repeat(labelWidth + 6)}${style.cyan(printable(command))}`]),
  ]);
}

function headline({ severity, title, age, reason }: Entry, width: number): string[] {
  const words = style.bold(printable(title)) + (age ? ` (${age})` : '');
  const lines = hanging(`${SEVERITY_STYLE[severity](severity)}  `, words, width);
  const [last = '', tag] = [lines.pop(), style.dim(printable(reason))];
  const room = Math.min(width, WIDEST_HEADLINE) - stringWidth(tag);
  const fits = stringWidth(last) + 2 + stringWidth(tag) <= width;
  return fits
    ? [...lines, `${padded(`${last}  `, width === Infinity ? 0 : room)}${tag}`]
    : [...lines, last, `${padded('', room)}${tag}`];
}

function tree(chain: ChainLink[], width: number): string[] {
  const names = chain.map(
    ({ name }, depth) => `  ${depth === 0 ? '' : `${'   '.repeat(depth - 1)}└─ `}${printable(name)}`,
  );
  const nameWidth = names.reduce((widest, name) => Math.max(widest, stringWidth(name)), 0);
  return chain.flatMap(({ state }, depth) => {
    const name = names[depth] ?? '';
    if (state === '') return name;
    const aligned = `${padded(name, nameWidth)}  ${printable(state)}`;
    if (stringWidth(aligned) <= width) return aligned;
    const close = `${name}  ${printable(state)}`;
    return stringWidth(close) <= width ? close : [name, ...hanging(' '.repeat(3 * depth + 5), printable(state), width)];
  });
}

const entryLines = (entry: Entry, width: number): string[] => [
  ...headline(entry, width),
  ...tree(entry.chain, width),
  ...labelledRows([...entry.evidence, ...entry.steps.map(stepRow)], width),
];

function planLines(plan: PlanView, width: number): string[] {
  const stages = plan.stages.flatMap((stage, at) => limited(stage, ' ').map((text) => ({ label: `${at + 1}.`, text })));
  const stall =
    plan.onStall.length > 0 ? [{ label: 'if stalled', text: `Also deletes ${someOf(plan.onStall, 5)}.` }] : [];
  const lists = PLAN_LISTS.flatMap(({ key, label }) =>
    limited(plan[key], ': ').map((text) => ({
      label,
      text,
      colour: key === 'warnings' ? style.dim : style.yellow,
    })),
  );
  return [
    style.bold(`Plan for ${plan.kind ? `${plan.kind} ` : ''}${printable(plan.namespace)}`),
    ...labelledRows(
      plan.notChecked.map((text) => ({ label: 'not checked', text, colour: style.yellow })),
      width,
    ),
    ...labelledRows(stages, width),
    ...labelledRows([...stall, ...lists, ...(plan.advice ?? []).map(stepRow)], width),
  ];
}

const paragraphs = (blocks: string[][]): string[] =>
  blocks.filter((block) => block.length > 0).flatMap((block, at) => (at > 0 ? ['', ...block] : block));

/** The plans alone. A teardown prints them before it asks, and before its report. */
export const renderPlans = (plans: PlanView[], width: number): string[] =>
  paragraphs(plans.filter(({ stages }) => stages.length > 0).map((plan) => planLines(plan, width)));

/** Everything but the plans, which a terminal has shown by then. */
export function renderText({ verdict, services, plans, entries, unchecked, closing }: Page, width: number): string[] {
  const prose = (text: string, lead = ''): string[] => hanging(lead, printable(text), width);
  const results = plans.flatMap(({ result }) => result ?? []);
  return paragraphs([
    // With one namespace, the verdict would only repeat its result.
    results.length === 1 ? [] : prose(verdict).map(style.bold),
    ...results.map(({ text, evidence = [], steps }) => [
      ...prose(text).map(style.bold),
      ...labelledRows([...evidence, ...steps.map(stepRow)], width),
    ]),
    services ? table(services.head, services.rows) : [],
    ...entries.map((entry) => entryLines(entry, width)),
    unchecked.length > 0
      ? [style.bold('Not checked'), ...unchecked.flatMap(({ what, why }) => prose(`${what}: ${why}`, '  '))]
      : [],
    closing.flatMap(({ text, command }) => [
      ...prose(text),
      ...(command === undefined ? [] : [`  ${style.cyan(printable(command))}`]),
    ]),
  ]);
}
