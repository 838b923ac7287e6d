import { describeRef } from '@tenure/findings';
import { printable } from '@tenure/text';
import type { Page, PlanView } from './page';
import { PLAN_LISTS } from './sections';
import { table } from './terminal';

function planRows(plan: PlanView): string[][] {
  const { namespace, notChecked, stages, onStall, result } = plan;
  return [
    ...notChecked.map((text) => ['not checked', '-', text]),
    ...stages.flatMap((stage, at) => stage.map(({ object, text }) => [`stage ${at + 1}`, object, text])),
    ...onStall.map((object) => ['if stalled', object, '']),
    ...PLAN_LISTS.flatMap(({ key, label }) => plan[key].map(({ object, text }) => [label, object, text])),
    ...(result ? [['result', '-', [result.text, ...(result.evidence ?? []).map(({ text }) => text)].join(' ')]] : []),
  ].map((row) => [plan.kind ? `${plan.kind} ${namespace}` : namespace, ...row]);
}

/** One row for each cause. The verdict stands in for an empty table, and what was not checked follows it. */
export function renderTable({ verdict, overview, plans, entries, unchecked }: Page): string[] {
  const rows = entries.map(({ severity, tenants, object, alike, age, title }) => [
    severity,
    tenants.length > 2 ? `${tenants[0] ?? ''} +${tenants.length - 1}` : tenants.join(',') || '-',
    `${describeRef(object)}${alike > 0 ? ` +${alike}` : ''}`,
    age ?? '-',
    title,
  ]);
  const shown = overview ?? { head: ['SEVERITY', 'TENANT', 'OBJECT', 'AGE', 'TITLE'], rows };
  const blocks = [
    plans.length > 0 ? table(['NAMESPACE', 'PART', 'OBJECT', 'DETAIL'], plans.flatMap(planRows)) : [],
    shown.rows.length > 0 ? table(shown.head, shown.rows) : [],
    plans.length + shown.rows.length === 0 ? [printable(verdict)] : [],
    unchecked.map(({ what, why }) => printable(`Not checked: ${what}: ${why}`)),
  ];
  return blocks.filter((block) => block.length > 0).flatMap((block, at) => (at > 0 ? ['', ...block] : block));
}
