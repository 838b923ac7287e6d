import { describeRef, uniqueBy } from '@tenure/findings';
import { refOfItem, type Step } from '@tenure/deletion';
import { printable, sentences, someOf } from '@tenure/text';
import { heldBy } from '../inspect/locked-out';
import { labelled } from '../output/report';
import { style } from '../output/terminal';
import { renderTrees } from '../output/tree';
import type { NamespaceTeardown } from './namespace-teardown';
import { EXIT_CODES } from './outcome';
import { describeItem } from './steps';

const MOST_NAMED = 20;

function limited(lines: string[]): string[] {
  const more = lines.length - MOST_NAMED;
  return [...lines.slice(0, MOST_NAMED), ...(more > 0 ? [`… and ${more} more, which -o json lists`] : [])];
}

function describeStep({ item, finalizers, orphan }: Step): string {
  const why = finalizers.length > 0 ? `held by ${someOf(finalizers)}` : 'so that a held object can go';
  return `${describeItem(item)} (${why}${orphan ? '; what it owns stays for now' : ''})`;
}

/** The kinds that no cluster is without come last, because an operator's are the ones that can hang. */
function uncheckedLine({ unchecked }: NamespaceTeardown): string[] {
  const isCustom = (what: string): number => Number(/^\S+\.\S+\.\S+ in /.test(what) && !what.includes('.k8s.io'));
  const names = unchecked.map(({ what }) => what).sort((a, b) => isCustom(b) - isCustom(a) || a.localeCompare(b));
  return names.length > 0 ? [labelled('not checked', `${someOf(names, 3)}; -o json says why`)] : [];
}

export function renderPlan(teardown: NamespaceTeardown): string[] {
  const { name, plan } = teardown;
  if (!plan) return teardown.outcome ? [] : [`Namespace ${name} is Terminating already.`, ''];
  const last = (plan.steps.at(-1)?.rank ?? 0) + 1;
  const lines = [
    ...limited(plan.steps.map((step) => printable(`${step.rank}. ${describeStep(step)}`))),
    `${last}. Namespace ${name}, with everything ${last > 1 ? 'else ' : ''}in it`,
    ...limited(plan.data.map(({ object, what }) => labelled('data', `with ${describeRef(object)} goes ${what}`))),
    ...limited(plan.breaks.map((each) => labelled('breaks', each))),
    ...limited(plan.warnings.map((each) => labelled('warning', each))),
    ...uncheckedLine(teardown),
  ];
  return [style.bold(`Plan for ${name}`), ...lines.map((line) => `  ${line}`), ''];
}

/** How it ended, in one line. */
export function summary({ name, outcome, message, state, deleted }: NamespaceTeardown): string {
  if (outcome === 'Gone') return sentences(`Namespace ${name} is gone.`, message);
  if (outcome === 'Planned') return `Namespace ${name}: ${message}`;
  const where = { Active: 'It is still live.', Terminating: 'It is Terminating.', Gone: '', Unknown: '' }[state];
  const verdict = outcome === 'Refused' ? 'is refused' : outcome === 'Stuck' ? 'hangs' : 'is not known to be gone';
  const gone = deleted.length > 0 && `Already gone: ${someOf(deleted.map(describeItem), MOST_NAMED)}.`;
  return sentences(`Namespace ${name} ${outcome === 'Declined' ? 'was kept' : verdict}.`, message, where, gone);
}

export function renderOutcome(teardown: NamespaceTeardown): string[] {
  const { name, findings, namespace, outcome } = teardown;
  const trees = renderTrees(findings, name);
  const conditions = outcome === 'Stuck' && findings.length === 0 && namespace ? heldBy(namespace) : '';
  return [printable(sentences(summary(teardown), conditions)), ...(trees.length > 0 ? ['', ...trees] : [])];
}

export function asJson(teardowns: NamespaceTeardown[]): object {
  const namespaces = teardowns.map((each) => ({
    ...{ name: each.name, outcome: each.outcome, state: each.state, message: summary(each) },
    steps: (each.plan?.steps ?? []).map(({ item, finalizers, rank }) => ({
      order: rank,
      object: refOfItem(item),
      finalizers,
    })),
    data: each.plan?.data ?? [],
    breaks: each.plan?.breaks ?? [],
    warnings: each.plan?.warnings ?? [],
    deleted: each.deleted.map(refOfItem),
    hanging: each.hanging.map(refOfItem),
    findings: each.findings,
  }));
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
