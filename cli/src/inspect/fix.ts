import {
  describeLeftBehind,
  changeDigest,
  describeChange,
  targetOf,
  type Check,
  type Repair,
} from '@tenure/controller';
import { UsageError } from '@tenure/errors';
import { describeRef, findingId, mergeReports, uniqueBy, type Finding, type Report } from '@tenure/findings';
import { counted, printable } from '@tenure/text';
import { choose, tell } from '../output/conversation';
import type { Inspector, Look } from './inspector';

export interface FixOutcome {
  applied: Record<string, unknown>[];
  /** Repairs that were approved, but then failed or were no longer due as shown. */
  notApplied: Record<string, unknown>[];
  /** Repairs that were due, but were declined or left out by `--reason`. */
  skipped: Record<string, unknown>[];
  /** The findings that the last survey no longer reported. */
  cleared: Finding[];
}

export interface FixOptions {
  yes?: boolean;
  /** Only the repairs of findings with these reasons are offered. */
  reason?: string[];
}

export function checkFixOptions({ fix, yes, tenant }: FixOptions & { fix?: boolean; tenant?: string[] }): void {
  if (!fix && yes) throw new UsageError('--yes has a meaning only with --fix');
  if (fix && tenant)
    throw new UsageError('--tenant does not limit repairs, so it cannot go with --fix; use -n NAMESPACE');
}

function inWords(repair: Repair): string {
  const { first, summary = repair.done } = repair;
  return printable(`${describeRef(targetOf(repair))}: ${first ? `${first.description}, and then ` : ''}${summary}`);
}

function renderRepair(repair: Repair): string[] {
  const { finding, leftBehind, namespaces = [] } = repair;
  const { verb, subresource, patch, manifest } = describeChange(repair);
  const what = patch ?? manifest;
  const exact = [verb, describeRef(targetOf(repair)), subresource, what && JSON.stringify(what)].filter(Boolean);
  const details = [
    `because of ${finding.reason}: ${finding.message}`,
    // A summary names only the first few.
    namespaces.length > 10 && `all namespaces: ${namespaces.join(', ')}`,
    leftBehind && `leaves behind: ${describeLeftBehind(leftBehind)}`,
    !process.stderr.isTTY && exact.join(' '),
  ];
  return [inWords(repair), ...details.flatMap((line) => (line ? `  ${printable(line)}` : [])), ''];
}

/** One write may mend several findings. It is offered only if all of their reasons were chosen. */
export function withReasons(due: Repair[], chosen: string[]): Repair[] {
  return due.filter((repair) => {
    const reasons = [...new Set([repair.finding.reason, ...(repair.otherReasons ?? [])])];
    const others = reasons.filter((each) => !chosen.includes(each));
    if (others.length > 0 && others.length < reasons.length)
      tell(`Skipped ${inWords(repair)}. It also repairs ${others.join(', ')}, which --reason must name too.`);
    return others.length === 0;
  });
}

async function approve(offered: Repair[], server: string, yes: boolean | undefined): Promise<Repair[]> {
  if (offered.length === 0) return [];
  tell(`${counted(offered.length, 'change')} can be made on ${server}:`, '', ...offered.flatMap(renderRepair));
  return yes ? offered : choose(offered, (repair, index) => `${index + 1}/${offered.length}  ${inWords(repair)}?`);
}

/**
 * The user may take minutes to answer, so a second survey decides each approved repair again, with live reads. A repair
 * is made only if it is still the same change to the same object. A third survey shows which findings cleared.
 */
export async function fix(
  inspector: Inspector,
  checks: Check[],
  before: Look,
  { yes, reason }: FixOptions,
): Promise<{ report: Report; outcome: FixOutcome }> {
  const due = uniqueBy(before.due, changeDigest);
  const offered = reason ? withReasons(due, reason) : due;
  const taken = await approve(offered, inspector.connection.client.credentials.server.origin, yes);
  const approved = new Set(taken.map(changeDigest));
  const skipped = due.filter((repair) => !approved.has(changeDigest(repair))).map(describeChange);
  if (taken.length === 0) return { report: before, outcome: { applied: [], notApplied: [], skipped, cleared: [] } };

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
      notApplied: taken.filter((repair) => !made.has(changeDigest(repair))).map(describeChange),
      skipped,
      cleared: blind ? [] : before.findings.filter((each) => !open.has(findingId(each))),
    },
  };
}

export function renderFix({ applied, notApplied, skipped, cleared }: FixOutcome): string[] {
  const left = skipped.length > 0 ? ` Skipped ${counted(skipped.length, 'change')}.` : '';
  if (applied.length + notApplied.length === 0) return [`Nothing was changed.${left}`, ''];
  const rest =
    notApplied.length > 0 ? ` ${notApplied.length} more failed, or were no longer due as they were shown.` : '';
  return [
    `Made ${counted(applied.length, 'change')}.${rest}${left}`,
    ...cleared.map((each) => printable(`cleared  ${each.reason}  ${describeRef(each.object)}`)),
    '',
  ];
}
