// The labels and limits that the renderers share.
import type { NextStep } from '@tenure/findings';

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

/** The first lines of a long list, and then one, made by `line`, that counts the rest. */
export function limited<T>(lines: T[], line: (text: string) => T): T[] {
  const more = lines.length - MOST_LINES;
  return more > 0 ? [...lines.slice(0, MOST_LINES), line(`… and ${more} more, which -o json lists`)] : lines;
}
