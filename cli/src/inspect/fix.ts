import { adviceToDelete, changeDigest, describeChange, targetOf, type Check, type Repair } from '@tenure/controller';
import { describeRef, findingId, mergeReports, uniqueBy, type Finding, type Report } from '@tenure/findings';
import { printable } from '@tenure/text';
import { confirm, tell } from '../output/conversation';
import { counted, heading } from '../output/report';
import type { Inspector, Look } from './inspector';

export interface FixOutcome {
  applied: Record<string, unknown>[];
  /** Repairs that were approved, but then failed or were no longer due as shown. */
  notApplied: Record<string, unknown>[];
  /** The findings that the last survey no longer reported. */
  cleared: Finding[];
}

function renderRepair(repair: Repair): string[] {
  const { first, verb, subresource, patch, manifest } = describeChange(repair);
  const what = patch ?? manifest;
  const lines = [
    `${repair.finding.reason}: ${repair.finding.message}`,
    ...(typeof first === 'string' ? [`  first ${first}`] : []),
    `  ${[verb, describeRef(targetOf(repair)), subresource, what && JSON.stringify(what)].filter(Boolean).join(' ')}`,
    ...(repair.leftBehind
      ? [`  leaves behind: ${repair.leftBehind.message} ${adviceToDelete(repair.leftBehind.remedy)}`]
      : []),
  ];
  return [...lines.map(printable), ''];
}

/**
 * The user may take minutes to answer, so a second survey decides each approved repair again, with live reads. A repair
 * is made only if it is still the same change to the same object. A third survey shows which findings cleared.
 */
export async function fix(
  inspector: Inspector,
  checks: Check[],
  before: Look,
  yes: boolean | undefined,
): Promise<{ report: Report; outcome: FixOutcome }> {
  const shown = uniqueBy(before.due, changeDigest);
  const untouched = { report: before, outcome: { applied: [], notApplied: [], cleared: [] } };
  if (shown.length === 0) return untouched;
  tell(...shown.flatMap(renderRepair));
  if (
    !(await confirm(`Make ${counted(shown.length, 'change')} on ${inspector.client.credentials.server.origin}?`, yes))
  )
    return untouched;

  const approved = new Set(shown.map(changeDigest));
  const acted = await inspector.look([], (repair) => approved.has(changeDigest(repair)));
  const after = await inspector.look(checks);
  const made = new Set(acted.applied.map(changeDigest));
  const report = mergeReports([after, { findings: acted.setbacks, unchecked: [] }]);
  const open = new Set(report.findings.map(findingId));
  // A finding also vanishes when its object can no longer be read.
  const blind = after.unchecked.some(({ what }) => !before.unchecked.some((each) => each.what === what));
  return {
    report,
    outcome: {
      applied: acted.applied.map(describeChange),
      notApplied: shown.filter((repair) => !made.has(changeDigest(repair))).map(describeChange),
      cleared: blind ? [] : before.findings.filter((each) => !open.has(findingId(each))),
    },
  };
}

export function renderFix({ applied, notApplied, cleared }: FixOutcome): string[] {
  if (applied.length + notApplied.length === 0) return ['Nothing was changed.', ''];
  const rest =
    notApplied.length > 0 ? ` ${notApplied.length} more failed, or were no longer due as they were shown.` : '';
  return [
    `Made ${counted(applied.length, 'change')}.${rest}`,
    ...cleared.map((each) => `cleared  ${heading(each)}`),
    '',
  ];
}
