// The labels and limits that the renderers share.
import { present, type NextStep } from '@tenure/findings';
import type { PlanLine } from './page';
import { groupsOf } from './similar';

const MOST_LINES = 20;

export const STEP_LABELS: Record<NextStep['effect'], string> = {
  reads: 'look',
  repairs: 'fix',
  leaves: 'leaves',
  destroys: 'destroys',
};

export const PLAN_LISTS = [
  { key: 'destroys', label: 'destroys' },
  { key: 'leaves', label: 'leaves behind' },
  { key: 'breaks', label: 'breaks' },
  { key: 'warnings', label: 'warning' },
] as const;

/**
 * A list of a plan, with `separator` between each object and its text. A long list keeps the first objects of each
 * kind, so that many of one kind do not hide another, and ends with a line that counts the rest.
 */
export function limited(lines: PlanLine[], separator: string): string[] {
  const kinds = groupsOf(lines, ({ object }) => object.split(' ')[0]);
  const byTurn = kinds.flatMap((own) => own.map((line, turn) => ({ line, turn }))).sort((a, b) => a.turn - b.turn);
  const kept = new Set(byTurn.slice(0, Math.max(MOST_LINES, kinds.length)).map(({ line }) => line));
  const more = lines.length - kept.size;
  return [
    ...lines.filter((line) => kept.has(line)).map(({ object, text }) => present([object, text]).join(separator)),
    ...(more > 0 ? [`… and ${more} more, which -o json lists`] : []),
  ];
}
