import { adviceToDelete, LEFT_BEHIND, type AuditRecord } from '@tenure/controller';
import { objectId, type TimelineEntry } from '@tenure/findings';
import type { LedgerEntry } from '@tenure/ledger';
import { sentences } from '@tenure/text';
import { describeClosing, headlineOf } from '../ledger/wording';

/** A record of a leak is written a moment before or after its entry in the ledger, perhaps by another replica. */
const SAME_LEAK_MS = 60_000;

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

const byTime = (a: Happening, b: Happening): number => Date.parse(a.time) - Date.parse(b.time);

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
  return [...repairs.map(fromRepair), ...findings].sort(byTime);
}

function tellsOf({ event, reason, object, time }: Happening, leak: LedgerEntry): boolean {
  return (
    reason === LEFT_BEHIND &&
    event !== 'cleared' &&
    objectId(object) === objectId(leak.object) &&
    Date.parse(time) >= Date.parse(leak.goneAt) - SAME_LEAK_MS &&
    Date.parse(time) <= Date.parse(leak.recordedAt) + SAME_LEAK_MS
  );
}

/** Adds the leaks of which the timeline has no record. The ledger outlasts the streams, and is never silenced. */
export function withLeaks(timeline: Happening[], leaks: LedgerEntry[]): Happening[] {
  const missing = leaks
    .filter((leak) => !timeline.some((each) => tellsOf(each, leak)))
    .map((leak): Happening => {
      const { goneAt, object, why, closed } = leak;
      const message = sentences(`${headlineOf(leak)}.`, why, closed && describeClosing(closed));
      return { time: goneAt, service: 'finalizer', event: 'left', reason: LEFT_BEHIND, object, message };
    });
  return [...timeline, ...missing].sort(byTime);
}
