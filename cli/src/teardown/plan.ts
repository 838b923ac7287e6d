// How a plan is shown, before anything is deleted.
import { describeItem, describeRisk, type Forecast, type Step } from '@tenure/deletion';
import { uniqueBy } from '@tenure/findings';
import { printable, someOf } from '@tenure/text';
import { labelled } from '../output/report';
import { style } from '../output/terminal';
import type { NamespaceTeardown } from './namespace-teardown';

export const MOST_NAMED = 20;

function limited(lines: string[]): string[] {
  const more = lines.length - MOST_NAMED;
  return [...lines.slice(0, MOST_NAMED), ...(more > 0 ? [`… and ${more} more, which -o json lists`] : [])];
}

/** Objects that hang for one reason are given by the first of them. */
export const warningsOf = ({ hangs, cautions }: Forecast): string[] =>
  uniqueBy([...hangs.filter(({ when }) => when === 'may'), ...cautions], ({ message }) => message).map(describeRisk);

function describeStep({ item, finalizers, action, rank }: Step): string {
  if (action === 'await') return `${rank}. Wait for ${describeItem(item)}, in which the clean-up goes on`;
  const why = finalizers.length > 0 ? `held by ${someOf(finalizers)}` : 'so that a clean-up can finish';
  return `${rank}. ${describeItem(item)} (${why}${action === 'orphan' ? '; what it owns stays for now' : ''})`;
}

/** An operator's kinds are all named, because they are the ones that can hang or leak. */
function uncheckedLines({ plan, unchecked }: NamespaceTeardown): string[] {
  const isOperators = (what: string): boolean => /^\S+\.\S+\.\S+ in /.test(what) && !what.includes('.k8s.io');
  const all = unchecked.map(({ what }) => what).sort();
  const names = [...all.filter(isOperators), ...all.filter((each) => !isOperators(each))];
  const most = Math.min(Math.max(3, all.filter(isOperators).length), MOST_NAMED);
  return [
    ...(plan?.blindSpots ?? []).map(({ check, stake }) => labelled('not checked', `${check} ${stake}`)),
    ...(names.length > 0 ? [labelled('not read', `${someOf(names, most)}; -o json says why`)] : []),
  ];
}

function orderLines({ steps, afterwards }: Forecast, name: string): string[] {
  const required = steps.filter(({ optional }) => !optional);
  const names = (some: Step[]): string =>
    someOf(
      some.map(({ item }) => describeItem(item)),
      5,
    );
  const optional = names(steps.filter((step) => step.optional));
  const last = (required.at(-1)?.rank ?? 0) + 1;
  return [
    ...limited(required.map(describeStep)),
    ...(optional ? [`   Only if one of those stalls: ${optional}`] : []),
    `${last}. Namespace ${name}, with everything ${last > 1 ? 'else ' : ''}in it`,
    ...(afterwards.length > 0 ? [`${last + 1}. Wait for ${names(afterwards)}`] : []),
  ].map(printable);
}

export function renderPlan(teardown: NamespaceTeardown): string[] {
  const { name, plan, state } = teardown;
  if (!plan) return state === 'Terminating' ? [`Namespace ${name} is Terminating already.`, ''] : [];
  const list = (label: string, texts: string[]): string[] => limited(texts.map((each) => labelled(label, each)));
  const faults = plan.leaves.filter(({ harmless }) => !harmless);
  const lines = [
    ...uncheckedLines(teardown),
    ...orderLines(plan, name),
    ...list('destroys', plan.destroys.map(describeRisk)),
    ...list('leaves behind', plan.leaves.map(describeRisk)),
    ...list(
      'to avoid that',
      [...new Set(uniqueBy(faults, ({ object }) => JSON.stringify(object)).map(({ remedy }) => remedy))].slice(0, 3),
    ),
    ...list('breaks', plan.breaks.map(describeRisk)),
    ...list('warning', warningsOf(plan)),
  ];
  return [style.bold(`Plan for ${name}`), ...lines.map((line) => `  ${line}`), ''];
}
