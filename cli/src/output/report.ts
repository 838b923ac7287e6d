import { describeRef, SEVERITIES, type Cause, type Report, type Severity } from '@tenure/findings';
import { printable, someOf } from '@tenure/text';
import { byRootCause, withoutEchoes, type RootCause } from './root-causes';
import { style } from './terminal';

const SEVERITY_STYLE = { error: style.red, warning: style.yellow, info: style.blue };
const MOST_NAMED = 20;

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export const labelled = (label: string, text: string): string => `${style.dim(`${label}:`)} ${printable(text)}`;

export function heading({ reason, object }: Pick<Cause, 'reason' | 'object'>, severity?: Severity): string {
  const parts = [severity && SEVERITY_STYLE[severity](severity), style.bold(printable(reason))];
  return [...parts, printable(describeRef(object))].filter(Boolean).join('  ');
}

const inBrief = ({ reason, object, message }: Cause): string => `${reason} on ${describeRef(object)}. ${message}`;

function renderGroup({ severity, root, alike, holds, through }: RootCause): string[] {
  // The namespaces behind an Argo CD finding have entries of their own.
  const ownCauses = (root.causes ?? []).filter(({ reason }) => reason !== 'NamespaceStuck').slice(0, MOST_NAMED);
  const stuck = `NamespaceStuck, ${counted(holds.size, 'namespace')}: ${someOf([...holds], MOST_NAMED)}`;
  const details = [
    printable(root.message),
    alike.size > 0 && labelled('also on', someOf([...alike.values()].map(describeRef), MOST_NAMED / 2)),
    ...ownCauses.map((cause) => labelled('because', inBrief(cause))),
    ...through.map((link) => labelled('through', inBrief(link))),
    holds.size > 0 && labelled('holds', stuck),
    root.remedy && labelled('next', root.remedy),
  ];
  return [heading(root, severity), ...details.flatMap((line) => (line ? `  ${line}` : [])), ''];
}

/** What could not be checked, and a summary. `allWell` is printed only if everything was checked. */
export function renderEnding({ findings: all, unchecked }: Report, allWell = 'No findings.'): string[] {
  const findings = withoutEchoes(all);
  const gaps = unchecked.map(({ what, why }) => printable(`  ${what}: ${why}`));
  const tally = SEVERITIES.flatMap((severity) => {
    const count = findings.filter((each) => each.severity === severity).length;
    return count === 0 ? [] : severity === 'info' ? `${count} info` : counted(count, severity);
  });
  const nothing = gaps.length > 0 ? 'No findings in what was checked.' : allWell;
  return [
    ...(gaps.length > 0 ? [style.bold('Not checked'), ...gaps, ''] : []),
    findings.length > 0 ? `${counted(findings.length, 'open finding')}: ${tally.join(', ')}.` : nothing,
  ];
}

export function renderReport(report: Report): string[] {
  return [...byRootCause(report.findings).flatMap(renderGroup), ...renderEnding(report)];
}
