import { recordedSince, type BusSession } from '@tenure/bus';
import { readAudit, type AuditRecord } from '@tenure/controller';
import { UsageError } from '@tenure/errors';
import { describeRef, homeOf, Timeline, type TimelineEntry } from '@tenure/findings';
import { parseDuration } from '@tenure/text';
import type { InstallationOptions, OutputOptions } from '../options';
import { print, printJson, table } from '../output/terminal';
import { byRepair, fromRepair, merge, type Happening } from './timeline';
import { visit } from './visit';

export interface HistoryOptions extends InstallationOptions, OutputOptions {
  namespace?: string;
  since?: string;
  limit: number;
}

const toSeconds = (time: string): string => time.replace(/\.\d+Z$/, 'Z');

function rows({ time, event, reason, object, message = '', causes = [] }: Happening): string[][] {
  return [
    [toSeconds(time), event, reason, describeRef(object), message],
    ...causes.map((cause) => ['', '  because', cause.reason, describeRef(cause.object), cause.message]),
  ];
}

/** An installation has no timeline stream if its NATS has no room for one. */
async function read(session: BusSession, withFindings: boolean) {
  const audit = await readAudit(session);
  const recordsSince = await recordedSince(session, 'audit');
  const timelineSince = withFindings ? await recordedSince(session, 'timeline') : undefined;
  const findings = timelineSince === undefined ? undefined : await Timeline.read(session);
  return {
    records: audit.records,
    entries: findings?.records ?? [],
    unreadable: audit.unreadable + (findings?.unreadable ?? 0),
    since: { recordsSince, timelineSince },
    now: session.now(),
  };
}

export async function showHistory(name: string | undefined, options: HistoryOptions): Promise<void> {
  const { namespace, limit } = options;
  const sinceMs = options.since === undefined ? Infinity : parseDuration(options.since);
  if (sinceMs === undefined) throw new UsageError(`--since must be a duration with a unit, such as 30m or 1h30m`);
  const isTimeline = namespace !== undefined;
  const { records, entries, unreadable, since, now } = await visit(options, 'reader', (session) =>
    read(session, isTimeline),
  );

  const wanted = ({ object, time }: AuditRecord | TimelineEntry, about: (string | undefined)[]): boolean =>
    (name ?? object.name) === object.name &&
    (!isTimeline || about.includes(namespace)) &&
    !(now - Date.parse(time) > sinceMs);
  const repairs = byRepair(records.filter((each) => wanted(each, [homeOf(each.object), ...(each.namespaces ?? [])])));
  const all = isTimeline
    ? merge(
        repairs,
        entries.filter((each) => wanted(each, each.namespaces)),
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
