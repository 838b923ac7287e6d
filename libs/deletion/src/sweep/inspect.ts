// How the sweeps stand. The namespace service reports what their last runs recorded, and `doctor` also selects afresh.
import type { Context } from '@tenure/controller';
import { classify, isBug, lookUp } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import { mergeReports, type Report } from '@tenure/findings';
import { selectNamespaces } from '../selection/select';
import { CRON_JOBS, entryFinding, failureFinding, failureOf, type CronJobStatus } from './findings';
import { dueEntry, noticeOf, unreadableEntries } from './notice';
import {
  cronJobOf,
  DELETED_SHOWN_MS,
  NO_RECORD,
  readRecord,
  recordIdOf,
  type SweepEntry,
  type SweepPlace,
  type SweepRecord,
} from './record';
import type { Sweep } from './settings';

/** Someone else may have deleted a namespace since the run. A clean-up can hang after its namespace has gone. */
function stillHolds({ name, uid, state, at }: SweepEntry, context: Context): boolean {
  if (state === 'Deleted') return context.now() - Date.parse(at) < DELETED_SHOWN_MS;
  const seen = context.get(Namespaces, { name });
  if (seen.state === 'found') return seen.value.uid === uid;
  return seen.state === 'unknown' || state === 'Stuck';
}

/** What is due now, in place of what was due at the last run. */
async function selectAfresh(
  { api }: Context,
  sweep: Sweep,
  place: SweepPlace,
  { notices, namespaces }: SweepRecord,
): Promise<{ entries: SweepEntry[]; refusal: string | undefined }> {
  const { chosen, spared, refusal } = await selectNamespaces(api, sweep, place.namespace);
  const live = chosen.filter(({ metadata }) => !metadata.deletionTimestamp);
  const isLive = new Set(live.map(({ metadata }) => metadata.uid));
  const ended = namespaces.filter(
    ({ state, uid }) => state === 'Deleted' || state === 'Stuck' || (state === 'Refused' && isLive.has(uid)),
  );
  const due = live
    .filter(({ metadata }) => !ended.some(({ uid }) => uid === metadata.uid))
    .map((each) => dueEntry(each, sweep, noticeOf(each, sweep, notices), api.now()));
  return { entries: [...ended, ...due, ...unreadableEntries(spared, api.now())], refusal };
}

async function inspectSweep(context: Context, sweep: Sweep, place: SweepPlace): Promise<Report> {
  const { api, policy } = context;
  const report: Report = { findings: [], unchecked: [] };
  const unread = (what: string) => (thrown: unknown) => {
    // A service keeps its findings open if it cannot look, and a command says what it could not read.
    if (isBug(thrown) || !policy.looksOnce) throw thrown;
    report.unchecked.push({ what: `${what} of sweep ${sweep.name}`, why: classify(thrown).message });
    return undefined;
  };
  // The CronJob is read first, so that a run which begins between the two reads is not taken for one that was missed.
  const cronJob = await lookUp(api.get<{ status?: CronJobStatus }>(CRON_JOBS, cronJobOf(sweep, place)));
  if (cronJob.state === 'unknown') unread('the CronJob')(cronJob.error);
  let failure: string | undefined;
  const record = await readRecord(api, recordIdOf(sweep, place)).catch((thrown: unknown) => {
    if (!classify(thrown).is('Malformed')) return unread('the record')(thrown);
    failure = `${classify(thrown).message}.`;
    return undefined;
  });
  const status = (cronJob.state === 'found' && cronJob.value.status) || {};
  if (report.unchecked.length === 0) failure ??= failureOf(sweep, record?.run, status, context.now());

  const fresh = policy.looksOnce
    ? await selectAfresh(context, sweep, place, record ?? NO_RECORD).catch(unread('the namespaces'))
    : undefined;
  failure ??= fresh?.refusal;
  const entries = (fresh?.entries ?? record?.namespaces ?? []).filter((each) => stillHolds(each, context));
  report.findings.push(...entries.map((each) => entryFinding(each, sweep)));
  if (failure) report.findings.push(failureFinding(sweep, place, failure));
  return report;
}

/** The findings are sorted by severity. */
export async function inspectSweeps(context: Context, sweeps: Sweep[], place: SweepPlace): Promise<Report> {
  return mergeReports(await Promise.all(sweeps.map((each) => inspectSweep(context, each, place))));
}
