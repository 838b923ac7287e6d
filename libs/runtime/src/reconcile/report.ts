import type { TenureError } from '@tenure/errors';
import { failureFinding } from '../findings/failures';
import { findingId, uniqueBy, type Finding, type Report } from '../findings/finding';
import { Held } from '../repair/guards';
import { describeChange, isIgnored, repairId, targetOf, type Repair } from '../repair/repair';
import type { Verdict } from './reconciler';
import type { Outcome } from './run';

const MOST_CHANGES_SHOWN = 10;
const CHANGE_SIZE_SHOWN = 32 * 1024;

/** A passing error is worth a finding only once it has lasted. */
export const isWorthReporting = (error: TenureError, lasting: boolean): boolean =>
  lasting || error.errorClass === 'Denied' || error.errorClass === 'Terminal';

function shown(repair: Repair): Record<string, unknown> {
  const change = describeChange(repair);
  return JSON.stringify(change).length > CHANGE_SIZE_SHOWN
    ? { verb: change.verb, object: change.object, omitted: 'too large to show' }
    : change;
}

function dueFindings(repairs: Repair[]): Finding[] {
  const due = new Map<string, Finding>();
  for (const repair of repairs) {
    const id = findingId(repair.finding);
    const open = due.get(id) ?? { ...repair.finding, changes: [] };
    due.set(id, open);
    if (open.namespaces && open.namespaces !== repair.finding.namespaces)
      open.namespaces = [...new Set([...open.namespaces, ...(repair.finding.namespaces ?? [])])];
    if (isIgnored(repair))
      Object.assign(open, {
        severity: 'info',
        message: `${repair.finding.message} It is not repaired, because of tenure.dev/ignore${repair.owner ? ` on ${repair.owner.name}` : ''}.`,
      });
    else if (open.changes && open.changes.length < MOST_CHANGES_SHOWN) open.changes.push(shown(repair));
  }
  return [...due.values()];
}

/** What a verdict leaves open: its findings, its repairs that are still due, and why those were not made. */
export function reportOf(verdict: Verdict, failures: Outcome['failures'] = [], lasting = false): Report {
  const repairs = verdict.repairs ?? [];
  const stillDue = new Set(repairs.map(repairId));
  const setbacks = failures.flatMap(({ repair, error }) => {
    if (error instanceof Held) return [error.finding];
    return stillDue.has(repairId(repair)) && isWorthReporting(error, lasting)
      ? [failureFinding('RepairFailed', targetOf(repair), error)]
      : [];
  });
  return {
    findings: uniqueBy(
      [...dueFindings(repairs), ...(verdict.findings ?? []), ...setbacks.slice(0, MOST_CHANGES_SHOWN)],
      findingId,
    ),
    unchecked: verdict.unchecked ?? [],
  };
}
