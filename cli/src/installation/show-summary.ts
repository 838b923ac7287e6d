import { FindingStore, present } from '@tenure/findings';
import { counted, formatDuration, printable } from '@tenure/text';
import { gapsOfWorkingCopy } from '../ledger/show-leaks';
import { print, printJson, table } from '../output/terminal';
import { sinceMsOf, toSeconds } from '../output/times';
import { readHistory, type HistoryOptions } from './show-history';
import { summarize, type Stall, type TenantSummary } from './summary';
import { visit } from './visit';

const ENDINGS: Record<Stall['state'], string> = { cleared: '', stuck: ', still stuck', unknown: ' or more' };

const nameOf = ({ tenant }: TenantSummary): string => tenant ?? '(no Tenant recorded)';
const lengthOf = ({ seconds }: Stall): string => formatDuration(Math.max(1, seconds) * 1000);

function countLines(tenants: TenantSummary[]): string[] {
  const rows = tenants.map((each) => {
    const { repairs, stuck, leaks } = each;
    const longest = stuck[0] ? lengthOf(stuck[0]) : '-';
    return [nameOf(each), repairs.applied, repairs.failed, stuck.length, longest, leaks.total, leaks.open].map(String);
  });
  return table(['TENANT', 'REPAIRS', 'FAILED', 'STUCK', 'LONGEST', 'LEAKS', 'OPEN'], rows);
}

function stallLines(tenants: TenantSummary[], limit: number): string[] {
  const stalls = tenants.flatMap((each) => each.stuck.map((stall) => ({ ...stall, tenant: each.tenant ?? '-' })));
  if (stalls.length === 0) return [];
  const rows = stalls
    .sort((a, b) => b.seconds - a.seconds)
    .slice(0, limit)
    .map((each) => [each.namespace, each.tenant, toSeconds(each.from), lengthOf(each) + ENDINGS[each.state]]);
  const omitted = stalls.length - rows.length;
  return [
    '',
    ...table(['STUCK NAMESPACE', 'TENANT', 'FROM', 'FOR'], rows),
    ...(omitted > 0 ? [`The list omits ${counted(omitted, 'shorter one')}; raise --limit to see all.`] : []),
  ];
}

export async function showSummary(options: HistoryOptions): Promise<void> {
  const sinceMs = sinceMsOf(options.since ?? '7d');
  const [history, reports, unchecked] = await visit(options, (session) =>
    Promise.all([readHistory(session, true), FindingStore.read(session, 'namespace'), gapsOfWorkingCopy(session)]),
  );
  const { since, unreadable, now } = history;
  const start = Math.max(0, now - sinceMs);
  const tenants = summarize({ ...history, findings: reports.flatMap(({ findings }) => findings) }, start);
  const [from, to] = [new Date(start).toISOString(), new Date(now).toISOString()];
  if (options.output === 'json') return printJson({ from, to, tenants, unreadable, unchecked, ...since });

  const { recordsSince = '', timelineSince } = since;
  const notes = present([
    tenants.some(({ leaks }) => leaks.open > 0) && 'To list the open leaks, run "tenure leaks".',
    recordsSince > from && `Repairs are on record only since ${toSeconds(recordsSince)}.`,
    timelineSince === undefined
      ? 'This installation keeps no timeline, so only the namespaces that are stuck now are counted.'
      : timelineSince > from && `Stuck namespaces are on record only since ${toSeconds(timelineSince)}.`,
    unreadable > 0 && `${unreadable} records could not be read by this version.`,
    ...unchecked.map(({ what, why }) => printable(`Not checked: ${what}: ${why}`)),
  ]);
  print(
    `From ${toSeconds(from)} to ${toSeconds(to)}`,
    '',
    ...(tenants.length > 0 ? countLines(tenants) : ['No repairs, stuck namespaces or leaks on record.']),
    ...stallLines(tenants, options.limit),
    ...(notes.length > 0 ? ['', ...notes] : []),
  );
}
