import { adviceToDelete, readAudit, type AuditRecord } from '@tenure/controller';
import { UsageError } from '@tenure/errors';
import { describeRef } from '@tenure/findings';
import { parseDuration } from '@tenure/text';
import type { InstallationOptions, OutputOptions } from '../options';
import { print, printJson, table } from '../output/terminal';
import { visit } from './visit';

export interface HistoryOptions extends InstallationOptions, OutputOptions {
  namespace?: string;
  since?: string;
  limit: number;
}

/** A repair's intent and its outcome share a row. An intent alone means that no outcome was recorded. */
function row([first, outcome = first]: [AuditRecord, AuditRecord?]): string[] {
  const what = outcome.remedy === undefined ? outcome.message : `${outcome.message} ${adviceToDelete(outcome.remedy)}`;
  return [first.time.replace(/\.\d+Z$/, 'Z'), outcome.outcome, first.reason, describeRef(first.object), what];
}

export async function showHistory(name: string | undefined, options: HistoryOptions): Promise<void> {
  const sinceMs = options.since === undefined ? Infinity : parseDuration(options.since);
  if (sinceMs === undefined) throw new UsageError(`--since must be a duration with a unit, such as 30m or 1h30m`);
  const { records, unreadable, now } = await visit(options, async (session) => ({
    ...(await readAudit(session)),
    now: session.now(),
  }));

  const repairs = new Map<string, [AuditRecord, AuditRecord?]>();
  for (const record of records) {
    const { object, time, id } = record;
    if ((name ?? object.name) !== object.name || (options.namespace ?? object.namespace) !== object.namespace) continue;
    if (now - Date.parse(time) > sinceMs) continue;
    const earlier = repairs.get(id)?.[0];
    repairs.set(id, earlier ? [earlier, record] : [record]);
  }
  const shown = [...repairs.values()].slice(-options.limit);
  const omitted = repairs.size - shown.length;

  if (options.output === 'json') return printJson({ records: shown.flat(), omitted, unreadable });
  print(
    ...(shown.length === 0
      ? ['No repairs on record.']
      : table(['TIME', 'OUTCOME', 'REASON', 'OBJECT', 'WHAT'], shown.map(row))),
  );
  if (omitted > 0) print(`${omitted} earlier ones are not shown; raise --limit to see them.`);
  if (unreadable > 0) print(`${unreadable} records could not be read by this version.`);
}
