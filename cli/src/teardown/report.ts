import { describeItem, describeRisk, refOf, warningsOf, type Consequence, type Step } from '@tenure/deletion';
import { uniqueBy, type Unchecked } from '@tenure/findings';
import { printable, sentences, someOf } from '@tenure/text';
import { findingAsJson } from '../output/shown';
import type { NamespaceTeardown } from './namespace-teardown';
import { EXIT_CODES } from './outcome';

const MOST_NAMED = 20;

/** How it ended, without the reasons for a refusal. */
export function verdictOf({ name, outcome, message, state, reasons }: NamespaceTeardown): string {
  if (outcome === 'Gone') return sentences(`Namespace ${name} is gone.`, message);
  if (outcome === 'Cleared') return `Namespace ${name} is ready for its owner to delete.`;
  if (outcome === 'Planned') return `Namespace ${name}: ${message}`;
  const where = { Active: 'It is still live.', Terminating: 'It is Terminating.', Gone: '', Unknown: '' }[state];
  // Only a refusal has reasons. It counts as stuck if it came after something had been deleted.
  const hangs =
    state === 'Gone'
      ? 'is gone, but its clean-up hangs'
      : reasons.length > 0
        ? 'is partly torn down, and the rest is refused'
        : 'hangs';
  const verdict = outcome === 'Refused' ? 'is refused' : outcome === 'Stuck' ? hangs : 'is not known to be gone';
  return sentences(`Namespace ${name} ${outcome === 'Declined' ? 'was kept' : verdict}.`, where, message);
}

export const whatIsGone = (teardown: NamespaceTeardown): string | false =>
  hasFailed(teardown) &&
  teardown.deleted.length > 0 &&
  `Already gone: ${someOf(teardown.deleted.map(describeItem), MOST_NAMED)}.`;

/** How it ended, in one paragraph. */
export const summary = (teardown: NamespaceTeardown): string =>
  sentences(
    verdictOf(teardown),
    ...teardown.reasons.map(({ text }) => text),
    ...teardown.remedies.flatMap(({ text }) => (text.includes('--allow-') ? text : [])),
    whatIsGone(teardown),
  );

const consequenceAsJson = ({ object, message, certain }: Consequence): object => ({ object, what: message, certain });
const stepAsJson = ({ item, finalizers, rank }: Step): object => ({ order: rank, object: refOf(item), finalizers });

export function asJson(teardowns: NamespaceTeardown[]): { namespaces: object[]; unchecked: Unchecked[] } {
  const namespaces = teardowns.map((each) => {
    const { steps = [], afterwards = [], destroys = [], leaves = [], breaks = [], blindSpots = [] } = each.plan ?? {};
    return {
      ...{ name: each.name, outcome: each.outcome, state: each.state, message: summary(each), remedies: each.remedies },
      notChecked: blindSpots,
      after: each.after,
      steps: steps.filter(({ optional, action }) => !optional && action !== 'await').map(stepAsJson),
      onStall: steps.filter(({ optional }) => optional).map(({ item }) => refOf(item)),
      awaited: [...steps, ...afterwards].filter(({ action }) => action === 'await').map(({ item }) => refOf(item)),
      destroys: destroys.map(consequenceAsJson),
      data: destroys.map(consequenceAsJson),
      leaves: leaves.map(consequenceAsJson),
      breaks: breaks.map(describeRisk),
      warnings: each.plan ? warningsOf(each.plan).map(describeRisk) : [],
      deleted: each.deleted.map(refOf),
      hanging: each.hanging.map(refOf),
      findings: each.findings.map(findingAsJson),
    };
  });
  return {
    namespaces,
    unchecked: uniqueBy(
      teardowns.flatMap(({ unchecked }) => unchecked),
      ({ what }) => what,
    ),
  };
}

export const hasFailed = ({ outcome = 'Failed' }: Pick<NamespaceTeardown, 'outcome'>): boolean =>
  EXIT_CODES[outcome] !== 0;

/** A workflow command of GitHub Actions. `printable` has taken out the line breaks, which would start another. */
export const errorAnnotation = (text: string): string =>
  `::error title=tenure teardown::${printable(text).replaceAll('%', '%25')}`;
