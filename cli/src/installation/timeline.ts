import { adviceToDelete, type AuditRecord } from '@tenure/controller';
import type { TimelineEntry } from '@tenure/findings';

/** A repair's first record, and its latest if it has more. An intent alone means that no outcome was recorded. */
export type RepairRecords = [AuditRecord, AuditRecord?];

/** One thing that happened: a repair's outcome, something left behind, or a finding that opened, changed or cleared. */
export interface Happening extends Pick<
  TimelineEntry,
  'time' | 'service' | 'reason' | 'severity' | 'object' | 'message' | 'causes'
> {
  event: TimelineEntry['event'] | AuditRecord['outcome'];
  /** The id of its audit records. */
  audit?: string;
}

export function byRepair(records: AuditRecord[]): RepairRecords[] {
  const repairs = new Map<string, RepairRecords>();
  for (const record of records) {
    const earlier = repairs.get(record.id)?.[0];
    repairs.set(record.id, earlier ? [earlier, record] : [record]);
  }
  return [...repairs.values()];
}

export function fromRepair([first, last = first]: RepairRecords): Happening {
  const { id, service, reason, object } = first;
  const { time, outcome, summary, remedy } = last;
  const message = [last.message, summary && `(${summary})`, remedy && adviceToDelete(remedy)].filter(Boolean).join(' ');
  return { time, service, event: outcome, reason, object, message, audit: id };
}

/** Oldest first. Within one millisecond a repair goes first, since its finding clears after it. */
export function merge(repairs: RepairRecords[], entries: TimelineEntry[]): Happening[] {
  const findings = entries.map(({ time, service, event, reason, severity, object, message, causes }) => ({
    time,
    service,
    event,
    reason,
    severity,
    object,
    message,
    causes,
  }));
  return [...repairs.map(fromRepair), ...findings].sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
}
