// What a report says beyond each namespace's own teardown: the Tenant, the pattern, and what was spared.
import { describeRisk, describeSelection, type Risk, type Spared } from '@tenure/deletion';
import { describeRef, fact, next, uniqueBy } from '@tenure/findings';
import { counted, formatDuration, sentences, someOf } from '@tenure/text';
import type { PlanLine, PlanView } from '../output/page';
import type { Ending } from './ending';
import { planViewOf } from './plan';
import { asJson, hasFailed, summary, verdictOf } from './report';
import type { TenantTeardown } from './tenant-teardown';

const MOST_NAMED = 50;
const NO_PLAN = { notChecked: [], stages: [], onStall: [], destroys: [], leaves: [], breaks: [], warnings: [] };

function tenantVerdict({ name, outcome, message }: TenantTeardown): string {
  if (outcome === 'Planned') return `Tenant ${name}: ${message}`;
  const words: Partial<Record<string, string>> = {
    Gone: 'is gone',
    Declined: 'was kept',
    Refused: 'was not deleted',
    Stuck: 'hangs',
  };
  return sentences(`Tenant ${name} ${words[outcome ?? ''] ?? 'is not known to be gone'}.`, message);
}

const tenantSummary = (tenant: TenantTeardown): string =>
  sentences(tenantVerdict(tenant), ...tenant.reasons.map(({ text }) => text));

export function tenantViewOf(tenant: TenantTeardown): PlanView {
  const { name, plan, outcome, reasons, remedies, membership } = tenant;
  const lines = (risks: Risk[] = []): PlanLine[] =>
    risks.map(({ object, message }) => ({ object: describeRef(object), text: message }));
  const members = membership.members.map(({ metadata }) => ({
    object: `Namespace ${metadata.name}`,
    text: '(by its own plan)',
  }));
  const itself = [{ object: `Tenant ${name}`, text: '(only once it has no namespace)' }];
  return {
    ...{ ...NO_PLAN, kind: 'Tenant', namespace: name },
    notChecked: plan?.unchecked.map(({ what }) => `Could not read ${what}. Kubernetes deletes that with it.`) ?? [],
    stages: plan ? [members, itself].filter((stage) => stage.length > 0) : [],
    destroys: lines(plan?.destroys),
    breaks: lines(plan?.breaks),
    ...(outcome && {
      result: { failed: hasFailed(tenant), text: tenantVerdict(tenant), evidence: reasons, steps: remedies },
    }),
  };
}

const sparedView = ({ name, message }: Spared): PlanView => ({
  ...{ ...NO_PLAN, namespace: name },
  result: { failed: false, text: `Namespace ${name} is spared.`, evidence: [fact('why', message)], steps: [] },
});

function refusalViews({ pattern }: Ending): PlanView[] {
  if (!pattern?.refusal) return [];
  const evidence = [fact('matches', `${someOf(pattern.matched, MOST_NAMED)}.`)];
  const steps = [next.destroys(`If all of those are to go, raise ${pattern.limit}.`)];
  const result = { failed: true, text: pattern.refusal, evidence, steps };
  return [{ ...NO_PLAN, kind: 'Pattern', namespace: pattern.selection.match, result }];
}

export const viewsOf = (ending: Ending): PlanView[] => [
  ...refusalViews(ending),
  ...ending.teardowns.map(planViewOf),
  ...(ending.spared ?? []).map(sparedView),
  ...(ending.tenant ? [tenantViewOf(ending.tenant)] : []),
];

function whyNone({ spared = [], pattern }: Ending): string | undefined {
  if (!pattern) return undefined;
  if (pattern.refusal) return 'Too many namespaces match.';
  return spared.length > 0 || pattern.note
    ? 'Nothing was deleted.'
    : `No namespace matches ${describeSelection(pattern.selection)}.`;
}

export function overallVerdict(ending: Ending, aim: 'planned' | 'cleared' | 'gone'): string {
  const { teardowns, spared = [], tenant, pattern } = ending;
  const [first] = teardowns;
  if (first && teardowns.length === 1 && !tenant && !pattern) return verdictOf(first);
  const are = (count: number): string => (count === 1 ? 'is' : 'are');
  const succeeded = teardowns.filter((each) => !hasFailed(each)).length;
  const done = aim === 'cleared' ? 'ready to be deleted' : 'gone';
  const verb = aim === 'planned' ? 'can be torn down' : `${are(teardowns.length)} ${done}`;
  return sentences(
    first ? `${succeeded} of ${counted(teardowns.length, 'namespace')} ${verb}.` : whyNone(ending),
    spared.length > 0 && `${counted(spared.length, 'namespace')} ${are(spared.length)} spared.`,
    tenant &&
      `Tenant ${tenant.name} ${hasFailed(tenant) ? 'is not gone' : tenant.outcome === 'Gone' ? 'is gone' : 'can be deleted'}.`,
    pattern?.note,
    pattern?.failure,
  );
}

/** One paragraph for each failure. */
export const failuresOf = ({ teardowns, tenant, pattern }: Ending): string[] => [
  ...(pattern?.refusal ? [pattern.refusal] : []),
  ...teardowns.filter(hasFailed).map(summary),
  ...(tenant && hasFailed(tenant) ? [tenantSummary(tenant)] : []),
];

export function endingAsJson({ teardowns, spared, tenant, pattern }: Ending): object {
  const { namespaces, unchecked } = asJson(teardowns);
  return {
    namespaces,
    unchecked: uniqueBy([...unchecked, ...(tenant?.plan?.unchecked ?? [])], ({ what }) => what),
    spared: spared?.map(({ name, reason, message }) => ({ name, reason, message })),
    selection: pattern && {
      match: pattern.selection.match,
      olderThan: pattern.selection.olderThan && formatDuration(pattern.selection.olderThan),
      selector: pattern.selection.selector,
      max: pattern.selection.max,
      ...{ matched: pattern.matched, refusal: pattern.refusal, note: pattern.note, failure: pattern.failure },
    },
    tenant: tenant && {
      ...{ name: tenant.name, outcome: tenant.outcome, message: tenantSummary(tenant), remedies: tenant.remedies },
      destroys: (tenant.plan?.destroys ?? []).map(({ object, message }) => ({ object, what: message, certain: true })),
      breaks: (tenant.plan?.breaks ?? []).map(describeRisk),
    },
  };
}
