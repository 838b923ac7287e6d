import { isRefusedList } from '@tenure/controller';
import {
  describeRef,
  findingId,
  SEVERITIES,
  type Cause,
  type Finding,
  type ObjectRef,
  type Report,
  type Severity,
  type Unchecked,
} from '@tenure/findings';
import { printable, someOf } from '@tenure/text';
import { byRootCause, withoutEchoes, type RootCause } from './root-causes';
import { similarFindings } from './similar';
import { style } from './terminal';

const SEVERITY_STYLE = { error: style.red, warning: style.yellow, info: style.blue };
const MOST_NAMED = 20;
/** Up to this many kinds that may not be listed get a line each. */
const MOST_REFUSALS = 3;

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export const labelled = (label: string, text: string): string => `${style.dim(`${label}:`)} ${printable(text)}`;

export function heading({ reason, object }: Pick<Cause, 'reason' | 'object'>, severity?: Severity): string {
  const parts = [severity && SEVERITY_STYLE[severity](severity), style.bold(printable(reason))];
  return [...parts, printable(describeRef(object))].filter(Boolean).join('  ');
}

const inBrief = ({ reason, object, message }: Cause): string => `${reason} on ${describeRef(object)}. ${message}`;

/** The line that names the other objects of an entry. `differ` says that each has details of its own. */
export const alsoOn = (objects: ObjectRef[], differ: boolean): string =>
  labelled('also on', `${someOf(objects.map(describeRef), MOST_NAMED / 2)}${differ ? ' (--verbose shows each)' : ''}`);

function renderGroup({ severity, root, alike, differ, holds, holdsObjects, through }: RootCause): string[] {
  // The namespaces behind an Argo CD finding have entries of their own.
  const ownCauses = (root.causes ?? []).filter(({ reason }) => reason !== 'NamespaceStuck').slice(0, MOST_NAMED);
  const stuck = (reason: string, noun: string, names: Set<string>): string | false =>
    names.size > 0 && labelled('holds', `${reason}, ${counted(names.size, noun)}: ${someOf([...names], MOST_NAMED)}`);
  const remedy = (alike.size > 0 && 'groupRemedy' in root ? root.groupRemedy : undefined) ?? root.remedy;
  const details = [
    printable(root.message),
    alike.size > 0 && alsoOn([...alike.values()], differ),
    ...ownCauses.map((cause) => labelled('because', inBrief(cause))),
    ...through.map((link) => labelled('through', inBrief(link))),
    stuck('NamespaceStuck', 'namespace', holds),
    stuck('DeletionStuck', 'object', holdsObjects),
    remedy && labelled('next', remedy),
  ];
  return [heading(root, severity), ...details.flatMap((line) => (line ? `  ${line}` : [])), ''];
}

function renderUnchecked(unchecked: Unchecked[], verbose: boolean): string[] {
  const refused = unchecked.filter(isRefusedList);
  const summary = {
    what: `${refused.length} lists (${someOf(
      refused.map(({ what }) => what),
      MOST_REFUSALS,
    )})`,
    why: 'forbidden; --verbose names each missing right',
  };
  const shown =
    verbose || refused.length <= MOST_REFUSALS
      ? unchecked
      : [summary, ...unchecked.filter((each) => !isRefusedList(each))];
  return shown.map(({ what, why }) => printable(`  ${what}: ${why}`));
}

/** What could not be checked, and a count of the entries shown. `allWell` is printed only if everything was checked. */
function ending(
  entries: { severity: Severity }[],
  unchecked: Unchecked[],
  allWell: string,
  verbose: boolean,
): string[] {
  const gaps = renderUnchecked(unchecked, verbose);
  const tally = SEVERITIES.flatMap((severity) => {
    const count = entries.filter((each) => each.severity === severity).length;
    return count === 0 ? [] : severity === 'info' ? `${count} info` : counted(count, severity);
  });
  const nothing = gaps.length > 0 ? 'No findings in what was checked.' : allWell;
  return [
    ...(gaps.length > 0 ? [style.bold('Not checked'), ...gaps, ''] : []),
    entries.length > 0 ? `${counted(entries.length, 'open finding')}: ${tally.join(', ')}.` : nothing,
  ];
}

const everyCause = ({ causes = [] }: Cause): Cause[] => causes.flatMap((cause) => [cause, ...everyCause(cause)]);

/** The findings that each begin a tree, with those that are similar to them. */
export function treeTops(findings: Finding[], verbose: boolean): [Finding, ...Finding[]][] {
  const below = (finding: Finding): string[] => everyCause(finding).map(findingId);
  const byId = new Map(findings.map((each) => [findingId(each), each]));
  // Two findings may each be a cause of the other, and then both are drawn.
  const isBelow = (id: string, top: Finding): boolean =>
    !byId.has(id) || !below(byId.get(id) ?? top).includes(findingId(top));
  const nested = new Set(findings.flatMap((top) => below(top).filter((id) => isBelow(id, top))));
  return similarFindings(
    withoutEchoes(findings).filter((each) => !nested.has(findingId(each))),
    verbose,
  );
}

/** What follows the trees of `renderTrees`. */
export const renderEnding = ({ findings, unchecked }: Report, allWell = 'No findings.', verbose = false): string[] =>
  ending(
    treeTops(findings, verbose).map(([first]) => first),
    unchecked,
    allWell,
    verbose,
  );

export function renderReport({ findings, unchecked }: Report, verbose = false): string[] {
  const entries = byRootCause(findings, verbose);
  return [...entries.flatMap(renderGroup), ...ending(entries, unchecked, 'No findings.', verbose)];
}
