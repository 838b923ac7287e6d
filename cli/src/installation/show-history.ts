import { recordedSince, type BusSession } from '@tenure/bus';
import { readAudit } from '@tenure/controller';
import { describeRef, homeOf, Timeline } from '@tenure/findings';
import { busShelf } from '@tenure/ledger';
import { namespaceOf } from '../ledger/wording';
import type { InstallationOptions, OutputOptions } from '../options';
import { sinceMsOf, toSeconds } from '../output/times';
import { print, printJson, table } from '../output/terminal';
import { byRepair, fromRepair, merge, withLeaks, type Happening } from './timeline';
import { visit } from './visit';

export interface HistoryOptions extends InstallationOptions, OutputOptions {
  namespace?: string;
  since?: string;
  limit: number;
  summary?: boolean;
}

function rows({ time, event, reason, object, message = '', causes = [] }: Happening): string[][] {
  return [
    [toSeconds(time), event, reason, describeRef(object), message],
    ...causes.map((cause) => ['', '  because', cause.reason, describeRef(cause.object), cause.message]),
  ];
}

/** An installation has no timeline stream if its NATS has no room for one. */
export async function readHistory(session: BusSession, withFindings: boolean) {
  const audit = await readAudit(session);
  const recordsSince = await recordedSince(session, 'audit');
  const timelineSince = withFindings ? await recordedSince(session, 'timeline') : undefined;
  const findings = timelineSince === undefined ? undefined : await Timeline.read(session);
  const ledger = withFindings ? await (await busShelf(session)).read() : undefined;
  return {
    leaks: ledger?.entries ?? [],
    records: audit.records,
    entries: findings?.records ?? [],
    unreadable: audit.unreadable + (findings?.unreadable ?? 0),
    since: { recordsSince, timelineSince },
    now: session.now(),
  };
}

export async function showHistory(name: string | undefined, options: HistoryOptions): Promise<void> {
  const { namespace, limit } = options;
  const sinceMs = sinceMsOf(options.since);
  const isTimeline = namespace !== undefined;
  const { records, entries, leaks, unreadable, since, now } = await visit(options, (session) =>
    readHistory(session, isTimeline),
  );

  const wanted = ({ object, time }: Pick<Happening, 'object' | 'time'>, about: (string | undefined)[]): boolean =>
    (name ?? object.name) === object.name &&
    (!isTimeline || about.includes(namespace)) &&
    !(now - Date.parse(time) > sinceMs);
  const repairs = byRepair(records.filter((each) => wanted(each, [homeOf(each.object), ...(each.namespaces ?? [])])));
  const findings = entries.filter((each) => wanted(each, each.namespaces));
  const all = isTimeline
    ? withLeaks(
        merge(repairs, findings),
        leaks.filter((each) => wanted({ object: each.object, time: each.goneAt }, [namespaceOf(each)])),
      )
    : repairs.map((each) => ({ ...fromRepair(each), time: each[0].time }));
  const shown = all.slice(-limit);
  const omitted = all.length - shown.length;

  if (options.output === 'json') {
    const latest = repairs.slice(-limit);
    const timeline = isTimeline && { timeline: shown, timelineOmitted: omitted };
    return printJson({
      records: latest.flat(),
      omitted: repairs.length - latest.length,
      unreadable,
      ...timeline,
      ...since,
    });
  }
  if (shown.length === 0) print(isTimeline ? 'No repairs on record, and no findings.' : 'No repairs on record.');
  else print(...table(['TIME', isTimeline ? 'EVENT' : 'OUTCOME', 'REASON', 'OBJECT', 'WHAT'], shown.flatMap(rows)));
  if (omitted > 0) print(`${omitted} earlier ones are not shown; raise --limit to see them.`);
  if (unreadable > 0) print(`${unreadable} records could not be read by this version.`);
  const { recordsSince, timelineSince } = since;
  if (recordsSince) print(`Repairs are on record since ${toSeconds(recordsSince)}. For earlier ones, see the logs.`);
  if (timelineSince) print(`Findings are on record since ${toSeconds(timelineSince)}.`);
  else if (isTimeline)
    print('This installation keeps no record of findings: it is an older version, or NATS refused the stream.');
}
