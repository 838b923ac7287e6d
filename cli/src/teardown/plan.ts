// A teardown as the renderers show it.
import { describeItem, warningsOf, type Forecast, type Risk, type Step } from '@tenure/deletion';
import { describeRef, fact, safestFirst, uniqueBy } from '@tenure/findings';
import { someOf } from '@tenure/text';
import { heldBy } from '../inspect/locked-out';
import type { PlanLine, PlanView } from '../output/page';
import { groupsOf } from '../output/similar';
import type { NamespaceTeardown } from './namespace-teardown';
import { hasFailed, verdictOf, whatIsGone } from './report';

const MOST_NAMED = 20;
const MOST_ADVICE = 3;

function stepLine({ item, finalizers, action }: Step): PlanLine {
  const why =
    finalizers.length > 0 ? `held by ${someOf(finalizers)}` : 'deleted so that an object with a finalizer can finish';
  const text = action === 'await' ? 'its controller deletes it, and teardown waits' : why;
  return { object: describeItem(item), text: `(${text}${action === 'orphan' ? '; what it owns stays for now' : ''})` };
}

function stagesOf({ steps, afterwards }: Forecast, { name, after, settings }: NamespaceTeardown): PlanLine[][] {
  const ordered = groupsOf(
    steps.filter(({ optional }) => !optional),
    ({ rank }) => String(rank),
  );
  const end = settings.keepNamespace
    ? '(stays for its owner to delete; the rest of this plan includes what that deletion does)'
    : `(with everything ${ordered.length > 0 ? 'else ' : ''}in it)`;
  const earlier = after.map((each) => ({
    object: `Namespace ${each}`,
    text: `(goes first, because it relies on ${name})`,
  }));
  const later = afterwards.filter(({ item }) => !earlier.some(({ object }) => object === describeItem(item)));
  return [
    ...(earlier.length > 0 ? [earlier] : []),
    ...ordered.map((stage) => stage.map(stepLine)),
    [{ object: `Namespace ${name}`, text: end }],
    ...(later.length > 0 ? [later.map(stepLine)] : []),
  ];
}

/** An operator's kinds are all named, because they are the ones that can hang or leak. */
function notChecked({ plan, unchecked }: NamespaceTeardown): string[] {
  const isOperators = (what: string): boolean => /^\S+\.\S+\.\S+ in /.test(what) && !what.includes('.k8s.io');
  const all = unchecked.map(({ what }) => what).sort();
  const names = [...all.filter(isOperators), ...all.filter((each) => !isOperators(each))];
  const most = Math.min(Math.max(3, all.filter(isOperators).length), MOST_NAMED);
  return [
    ...(plan?.blindSpots ?? []).map(({ check, stake }) => `${check} ${stake}`),
    ...(names.length > 0 ? [`Could not read ${someOf(names, most)}. -o json says why.`] : []),
  ];
}

function resultOf(teardown: NamespaceTeardown): PlanView['result'] {
  const { outcome, findings, namespace, reasons, remedies } = teardown;
  if (!outcome) return undefined;
  const conditions = outcome === 'Stuck' && findings.length === 0 && namespace ? heldBy(namespace) : '';
  const gone = whatIsGone(teardown);
  return {
    failed: hasFailed(teardown),
    text: verdictOf(teardown),
    evidence: [
      ...reasons,
      ...(conditions ? [fact('conditions', conditions)] : []),
      ...(gone ? [fact('deleted', gone)] : []),
    ],
    steps: remedies,
  };
}

export function planViewOf(teardown: NamespaceTeardown): PlanView {
  const { name, plan } = teardown;
  const lines = (risks: Risk[] = []): PlanLine[] =>
    risks.map(({ object, message }) => ({ object: describeRef(object), text: message }));
  const faults = uniqueBy(plan?.leaves.filter(({ harmless }) => !harmless) ?? [], ({ object }) => describeRef(object));
  const result = resultOf(teardown);
  return {
    namespace: name,
    notChecked: notChecked(teardown),
    stages: plan ? stagesOf(plan, teardown) : [],
    onStall: plan?.steps.flatMap(({ item, optional }) => (optional ? describeItem(item) : [])) ?? [],
    destroys: lines(plan?.destroys),
    leaves: lines(plan?.leaves),
    breaks: lines(plan?.breaks),
    warnings: lines(plan && warningsOf(plan)),
    advice: safestFirst(
      uniqueBy(
        faults.flatMap(({ steps }) => steps),
        ({ text, command }) => command ?? text,
      ).slice(0, MOST_ADVICE),
    ),
    ...(result && { result }),
  };
}
