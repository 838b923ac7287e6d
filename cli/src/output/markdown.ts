// The report for a pull request or a chat.
import type { LabelledFact, NextStep } from '@tenure/findings';
import { printable, someOf } from '@tenure/text';
import { markdownTable } from 'markdown-table';
import type { Entry, Page, PlanView } from './page';
import { limited, PLAN_LISTS, STEP_LABELS } from './sections';

/** What Markdown, or a site that renders it, would turn into markup, a link, a mention, a reference or an emoji. */
const ACTIVE = /[\\`*_[\]<>|~&@#$!]|:\/\/|\bwww\.|:[\w+-]+:|mailto:|\bGH-\d/i;

const fenceFor = (text: string, least: number): string =>
  '`'.repeat((text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length + 1), least));

/** A word that could be read as anything but text becomes code. A backslash would not stop a mention or a link. */
const plain = (text: string): string =>
  printable(text).replace(/\S+/g, (word) => {
    if (!ACTIVE.test(word)) return word;
    const [fence, gap] = [fenceFor(word, 1), word.includes('`') ? ' ' : ''];
    return `${fence}${gap}${word}${gap}${fence}`;
  });

function block(lines: string[], indent = '', language = ''): string[] {
  const fence = fenceFor(lines.join('\n'), 3);
  return [fence + language, ...lines.map(printable), fence].map((line) => indent + line);
}

const item = ({ label, text }: LabelledFact): string => `- **${plain(label)}:** ${plain(text)}`;

const stepItems = (steps: NextStep[]): string[] =>
  steps.flatMap(({ effect, text, command }) => [
    item({ label: STEP_LABELS[effect], text }),
    ...(command === undefined ? [] : block([command], '  ', 'sh')),
  ]);

function entryBlocks({ severity, title, age, reason, tenants, chain, evidence, steps }: Entry): string[][] {
  const tags = [reason, age && `for ${age}`, tenants.length > 0 && `Tenant ${someOf(tenants, 5)}`]
    .filter(Boolean)
    .join(' · ');
  const tree = chain.map(({ name, state }, depth) =>
    `${depth === 0 ? '' : `${'   '.repeat(depth - 1)}└─ `}${name}  ${state}`.trimEnd(),
  );
  return [
    [`#### ${severity}: ${plain(title)}`],
    [`Reason ${plain(tags)}`],
    tree.length > 0 ? block(tree) : [],
    [...evidence.map(item), ...stepItems(steps)],
  ];
}

function planBlocks(plan: PlanView): string[][] {
  const { namespace, notChecked, stages, onStall, result } = plan;
  const order = stages.map((stage, at) => `${at + 1}. ${plain(limited(stage, ' ').join('; '))}`);
  const lists = PLAN_LISTS.flatMap(({ key, label }) => limited(plan[key], ': ').map((text) => item({ label, text })));
  return [
    [`#### ${plan.kind ?? 'Namespace'} ${plain(namespace)}`],
    result ? [`**${result.failed ? 'Failed' : 'Result'}:** ${plain(result.text)}`] : [],
    result ? [...(result.evidence ?? []).map(item), ...stepItems(result.steps)] : [],
    notChecked.map((text) => item({ label: 'not checked', text })),
    order,
    [
      ...(onStall.length > 0 ? [item({ label: 'if stalled', text: `Also deletes ${someOf(onStall)}.` })] : []),
      ...lists,
      ...stepItems(plan.advice ?? []),
    ],
  ];
}

export function renderMarkdown({
  command,
  cluster,
  generatedAt,
  verdict,
  services,
  plans,
  entries,
  unchecked,
  closing,
}: Page): string {
  const cell = (text: string): string => plain(text).replaceAll('|', '\\|');
  const blocks = [
    [`### ${plain(verdict)}`],
    [`\`${command}\` on ${plain(cluster)}, at \`${generatedAt}\``],
    services ? [markdownTable([services.head, ...services.rows].map((row) => row.map(cell)))] : [],
    ...plans.flatMap(planBlocks),
    ...entries.flatMap(entryBlocks),
    ...(unchecked.length > 0
      ? [['#### Not checked'], unchecked.map(({ what, why }) => item({ label: what, text: why }))]
      : []),
    ...(closing.length > 0 ? [['#### Next'], stepItems(closing)] : []),
  ];
  return blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}
