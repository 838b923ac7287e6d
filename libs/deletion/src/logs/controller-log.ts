// What a controller's Pods and log say about one held object, as facts for its report.
import { describeRef, detail, fact, type LabelledFact, type NextStep } from '@tenure/findings';
import { formatDuration } from '@tenure/text';
import type { FoundController } from '../controllers/search';
import type { Evidence } from '../read/evidence';
import type { Item } from '../read/item';
import type { LogEntry } from './entries';
import { quoteEntry, saidAbout, type Said } from './errors';
import { recentCrash, whyNotReady } from './pod-faults';
import { NO_POD, workloadLog, type Unread, type WorkloadLog } from './read';

export interface ControllerLog {
  facts: LabelledFact[];
  /** The quoted errors that still stop the deletion. */
  errors: string[];
  /** The last entry about the object, if that is no error. */
  remarks: string[];
  /** `error` if a fact gives one, `waiting` if the controller last logged something else, and `silent` if nothing. */
  shows: 'error' | 'waiting' | 'silent' | 'unread';
  step?: NextStep | undefined;
}

const UNREAD: ControllerLog = { facts: [], errors: [], remarks: [], shows: 'unread' };
/** Newer entries are not given an age. */
const FRESH_MS = 60_000;

/** Each continues "The controller". */
const LEADS: Record<Said['about'], string> = {
  errors: 'logged',
  namesakes: 'logged an error that may be about this object',
  general: 'logged nothing about this object, but logged this error',
  last: 'logged no error about this object, and last logged this',
};

function ageOf({ at }: LogEntry, now: number): string {
  const ms = now - (at ?? now);
  return ms < FRESH_MS ? '' : ` (${formatDuration(ms - (ms % FRESH_MS))} ago)`;
}

/** `quoted` is what the object itself reports, which the log often repeats. */
function retell({ about, entries, since }: Said, who: string, quoted: string[], now: number): ControllerLog {
  const say = (lead: string, entry: LogEntry): LabelledFact =>
    fact('log', `${lead}${ageOf(entry, now)}: "${quoteEntry(entry)}".`);
  const facts = entries
    .filter((entry) => !quoted.some((each) => each.includes(quoteEntry(entry))))
    .map((entry) => say(`${who} ${LEADS[about]}`, entry));
  const words = entries.map(quoteEntry);
  if (since)
    return {
      facts: [...facts, say('Later it logged', since)],
      errors: [],
      remarks: [quoteEntry(since)],
      shows: 'waiting',
    };
  if (about === 'last') return { facts, errors: [], remarks: words, shows: 'waiting' };
  return { facts, errors: about === 'namesakes' ? [] : words, remarks: [], shows: 'error' };
}

function untold(log: WorkloadLog | Unread, quoted: string[]): ControllerLog {
  if ('unread' in log)
    return {
      ...UNREAD,
      facts: [(log === NO_POD ? detail : fact)('log', `The controller's log was not read: ${log.unread}.`)],
    };
  const whose = log.partial ? "a part of the controller's log" : "the controller's log";
  const read = log.entries.length > 1 ? `the last ${log.entries.length} lines of ${whose}` : whose;
  const facts = quoted.length > 0 ? [] : [fact('log', `There is nothing about this deletion in ${read}.`)];
  return { ...UNREAD, facts, shows: log.partial ? 'unread' : 'silent' };
}

export async function controllerLog(
  evidence: Evidence,
  item: Item,
  finalizer: string,
  { state, suspect, workload = suspect }: FoundController,
  quoted: string[],
): Promise<ControllerLog> {
  if (!workload || !evidence.context.policy.readsSensitive) return UNREAD;
  if (state === 'NotReady') return { ...UNREAD, ...(await whyNotReady(evidence, workload)) };
  if (state !== 'Running' && !suspect) return UNREAD;

  const log = await workloadLog(evidence, workload, finalizer);
  const said = 'unread' in log ? undefined : saidAbout(log.entries, item);
  const now = evidence.context.now();
  // Of a workload that only may be the controller, nothing counts but what it says of this very object.
  if (suspect) return said && said.about !== 'general' ? retell(said, describeRef(suspect), quoted, now) : UNREAD;

  const told = said ? retell(said, 'The controller', quoted, now) : untold(log, quoted);
  const crash = await recentCrash(evidence, workload);
  return crash ? { ...told, facts: [...told.facts, ...crash.facts], shows: 'error', step: crash.step } : told;
}
