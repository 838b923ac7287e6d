// The teardown of each namespace: its result, its order as stages, and what it destroys, leaves behind and breaks.
import { fact } from '@tenure/findings';
import { counted } from '@tenure/text';
import type { PlanLine, PlanView } from '../page';
import { groupsOf } from '../similar';
import { markup, type Markup, type Part } from './markup';
import { rows } from './rows';

/** With more plans, only those that failed start open. */
const MOST_OPEN = 3;
const MOST_LINES = 6;

const LISTS = [
  { key: 'destroys', heading: 'Destroys', tone: 'error' },
  { key: 'leaves', heading: 'Leaves behind', tone: 'warning' },
  { key: 'breaks', heading: 'Breaks', tone: 'warning' },
] as const;

/** Objects with the same text share it. The end of a long list is folded away, but is still in the file. */
function lines(all: PlanLine[]): Markup {
  const list = (some: PlanLine[]): Markup =>
    markup`<ul>${groupsOf(some, ({ text }) => text).map(
      (same) => markup`<li>${same.map(({ object }) => markup`<b>${object}</b> `)}<span>${same[0].text}</span></li>\n`,
    )}</ul>`;
  const rest = all.slice(MOST_LINES);
  return markup`${list(all.slice(0, MOST_LINES))}${
    rest.length > 0 && markup`<details class="rest"><summary>${rest.length} more</summary>${list(rest)}</details>`
  }`;
}

function forecast(plan: PlanView): Markup {
  const { stages, onStall, warnings, notChecked } = plan;
  const none = markup`<p class="note">${notChecked.length > 0 ? 'Nothing found in what was checked.' : 'Nothing found.'}</p>`;
  const stalled = onStall.map((object) => ({ object, text: '' }));
  return markup`<h4>Order of deletion</h4>
    <ol class="stages">${stages.map((stage, at) => markup`<li><h5>Stage ${at + 1}</h5>${lines(stage)}</li>`)}</ol>
    ${stalled.length > 0 && markup`<div><h4>Also deleted if a clean-up stalls</h4>${lines(stalled)}</div>`}
    <div class="lists">${LISTS.map(({ key, heading, tone }) => {
      const own = plan[key];
      return markup`<div class="${own.length > 0 && tone}"><h4>${heading} <span class="badge">${own.length}</span></h4>${
        own.length > 0 ? lines(own) : none
      }</div>`;
    })}</div>
    ${warnings.length > 0 && markup`<div><h4>Warnings</h4>${lines(warnings)}</div>`}`;
}

function planCard(plan: PlanView, open: boolean): Markup {
  const { namespace, notChecked, stages, advice = [], result } = plan;
  const [tone, label] = result ? (result.failed ? ['error', 'failed'] : ['repairs', 'result']) : ['info', 'plan'];
  const tags = [
    stages.length > 0 && counted(stages.length, 'stage'),
    ...LISTS.map(({ key, heading }) => plan[key].length > 0 && `${heading.toLowerCase()} ${plan[key].length}`),
    plan.warnings.length > 0 && counted(plan.warnings.length, 'warning'),
    notChecked.length > 0 && 'not fully checked',
  ];
  const unchecked = notChecked.map((text) => fact('not checked', text));
  return markup`<details class="card plan ${tone}"${open && ' open'}>
    <summary><span class="badge">${label}</span> <h3>${result?.text ?? `Namespace ${namespace}`}</h3>
    <span class="tags">${tags.map((tag) => tag !== false && markup`<span>${tag}</span> `)}</span></summary>
    <div class="body">${unchecked.length > 0 && markup`<div class="notice warning">${rows(unchecked)}</div>`}
    ${result && rows(result.evidence ?? [], result.steps)}
    ${stages.length > 0 && forecast(plan)}
    ${advice.length > 0 && markup`<h4>To leave less behind</h4>${rows([], advice)}`}</div></details>\n`;
}

export const plansSection = (plans: PlanView[]): Part =>
  plans.length > 0 &&
  markup`<section><h2>Teardown</h2>${plans.map((each) =>
    planCard(each, plans.length <= MOST_OPEN || each.result?.failed === true),
  )}</section>`;
