import { describeItem, describeRisk, refOf, type Consequence, type Step } from '@tenure/deletion';
import { uniqueBy } from '@tenure/findings';
import { printable, sentences, someOf } from '@tenure/text';
import { heldBy } from '../inspect/locked-out';
import { labelled } from '../output/report';
import { renderTrees } from '../output/tree';
import type { NamespaceTeardown } from './namespace-teardown';
import { EXIT_CODES } from './outcome';
import { MOST_NAMED, warningsOf } from './plan';

/** How it ended, in one line. */
export function summary({ name, outcome, message, state, deleted }: NamespaceTeardown): string {
  if (outcome === 'Gone') return sentences(`Namespace ${name} is gone.`, message);
  if (outcome === 'Planned') return `Namespace ${name}: ${message}`;
  const where = { Active: 'It is still live.', Terminating: 'It is Terminating.', Gone: '', Unknown: '' }[state];
  const hangs = state === 'Gone' ? 'is gone, but its clean-up hangs' : 'hangs';
  const verdict = outcome === 'Refused' ? 'is refused' : outcome === 'Stuck' ? hangs : 'is not known to be gone';
  const gone = deleted.length > 0 && `Already gone: ${someOf(deleted.map(describeItem), MOST_NAMED)}.`;
  return sentences(`Namespace ${name} ${outcome === 'Declined' ? 'was kept' : verdict}.`, message, where, gone);
}

export function renderOutcome(teardown: NamespaceTeardown): string[] {
  const { name, findings, namespace, outcome, remedies } = teardown;
  const trees = renderTrees(findings, name);
  const conditions = outcome === 'Stuck' && findings.length === 0 && namespace ? heldBy(namespace) : '';
  return [
    printable(sentences(summary(teardown), conditions)),
    ...remedies.map((each) => `  ${labelled('next', each)}`),
    ...(trees.length > 0 ? ['', ...trees] : []),
  ];
}

const consequenceAsJson = ({ object, message, certain }: Consequence): object => ({ object, what: message, certain });
const stepAsJson = ({ item, finalizers, rank }: Step): object => ({ order: rank, object: refOf(item), finalizers });

export function asJson(teardowns: NamespaceTeardown[]): object {
  const namespaces = teardowns.map((each) => {
    const { steps = [], afterwards = [], destroys = [], leaves = [], breaks = [], blindSpots = [] } = each.plan ?? {};
    return {
      ...{ name: each.name, outcome: each.outcome, state: each.state, message: summary(each), remedies: each.remedies },
      notChecked: blindSpots,
      steps: steps.filter(({ optional, action }) => !optional && action !== 'await').map(stepAsJson),
      onStall: steps.filter(({ optional }) => optional).map(({ item }) => refOf(item)),
      awaited: [...steps, ...afterwards].filter(({ action }) => action === 'await').map(({ item }) => refOf(item)),
      destroys: destroys.map(consequenceAsJson),
      data: destroys.map(consequenceAsJson),
      leaves: leaves.map(consequenceAsJson),
      breaks: breaks.map(describeRisk),
      warnings: each.plan ? warningsOf(each.plan) : [],
      deleted: each.deleted.map(refOf),
      hanging: each.hanging.map(refOf),
      findings: each.findings,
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

export const hasFailed = ({ outcome = 'Failed' }: NamespaceTeardown): boolean => EXIT_CODES[outcome] !== 0;

/** A workflow command of GitHub Actions. `printable` has taken out the line breaks, which would start another. */
export const errorAnnotation = (text: string): string =>
  `::error title=tenure teardown::${printable(text).replaceAll('%', '%25')}`;
