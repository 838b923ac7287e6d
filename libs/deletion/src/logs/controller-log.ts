// What a controller's Pods and log say about one held object, as facts for its report.
import { detail, fact, type LabelledFact, type NextStep } from '@tenure/findings';
import { counted, formatDuration } from '@tenure/text';
import type { FoundController } from '../controllers/search';
import type { Evidence } from '../read/evidence';
import type { Item } from '../read/item';
import type { LogEntry } from './entries';
import { quoteEntry, saidAbout, type Said } from './errors';
import { recentCrash, whyNotReady } from './pod-faults';
import { NO_POD, workloadLog } from './read';

export interface ControllerLog {
  facts: LabelledFact[];
  /** The quoted entries that are certainly about the object. */
  quotes: string[];
  /** `error` if a fact gives one, `waiting` if the log only mentions the object, and `silent` if it does not. */
  shows: 'error' | 'waiting' | 'silent' | 'unread';
  step?: NextStep | undefined;
}

const UNREAD: ControllerLog = { facts: [], quotes: [], shows: 'unread' };
/** Newer entries are not given an age. */
const FRESH_MS = 60_000;

const LEADS: Record<Said['about'], string> = {
  errors: 'The controller logged',
  namesakes: "The controller logged an error that has this object's name, but no namespace",
  general: 'The controller logged nothing about this object, but logged this error',
  last: 'The controller logged no error about this object, and last logged this',
};

function ageOf({ at }: LogEntry, now: number): string {
  const ms = now - (at ?? now);
  return ms < FRESH_MS ? '' : ` (${formatDuration(ms - (ms % FRESH_MS))} ago)`;
}

/** `quoted` is what the object itself reports, which the log often repeats. */
export async function controllerLog(
  evidence: Evidence,
  item: Item,
  finalizer: string,
  { state, workload }: FoundController,
  quoted: string[],
): Promise<ControllerLog> {
  if (!workload || !evidence.context.policy.readsSensitive) return UNREAD;
  if (state === 'NotReady') return { ...UNREAD, ...(await whyNotReady(evidence, workload)) };
  if (state !== 'Running') return UNREAD;

  const [log, crash] = await Promise.all([workloadLog(evidence, workload, finalizer), recentCrash(evidence, workload)]);
  const told = (facts: LabelledFact[], shows: ControllerLog['shows'], quotes: string[] = []): ControllerLog => ({
    facts: [...facts, ...(crash?.facts ?? [])],
    shows: crash ? 'error' : shows,
    step: crash?.step,
    quotes,
  });
  if ('unread' in log)
    return told(
      [(log === NO_POD ? detail : fact)('log', `The controller's log was not read: ${log.unread}.`)],
      'unread',
    );

  const said = saidAbout(log.entries, item);
  if (!said) {
    const read = `the last ${counted(log.entries.length, 'line')} of ${log.partial ? "a part of the controller's" : "the controller's"} log`;
    const silence = fact('log', `There is nothing about this deletion in ${read}.`);
    return told(quoted.length > 0 ? [] : [silence], log.partial ? 'unread' : 'silent');
  }
  const lines = said.entries.map((entry) => ({ entry, words: quoteEntry(entry) }));
  const now = evidence.context.now();
  const facts = lines
    .filter(({ words }) => !quoted.some((each) => each.includes(words)))
    .map(({ entry, words }) => fact('log', `${LEADS[said.about]}${ageOf(entry, now)}: "${words}".`));
  const quotes = said.about === 'namesakes' ? [] : lines.map(({ words }) => words);
  return told(facts, said.about === 'last' ? 'waiting' : 'error', quotes);
}
