// What a sweep's record means, as findings. These are pure functions.
import { Namespaces } from '@tenure/events';
import { fact, findingsFor, kubectl, next, refTo, type Finding } from '@tenure/findings';
import { resource } from '@tenure/kube';
import { command, formatDuration } from '@tenure/text';
import { KEEP_UNTIL_ANNOTATION } from '../selection/keep-until';
import { describeSelection } from '../selection/select';
import { keepCommand } from './notice';
import { cronJobOf, type SweepEntry, type SweepPlace, type SweepRecord } from './record';
import { SWEEP_REASONS, type Sweep } from './settings';

export const CRON_JOBS = resource('batch/v1', 'CronJob', 'cronjobs', 'namespaced');

/** The time that a run may take beyond its `timeout`, to plan. The chart's Jobs are ended after the same time. */
const PLANNING_MS = 15 * 60_000;
/** The time that a Pod may take to start. */
const STARTING_MS = 5 * 60_000;
/** The CronJob's times come from the controller manager's clock. */
const SKEW_MS = 30_000;

const finding = findingsFor(SWEEP_REASONS);

export interface CronJobStatus {
  active?: unknown[];
  lastScheduleTime?: string;
  lastSuccessfulTime?: string;
}

/** Why the sweep's last run failed, if it did. A run that never began cannot say so itself, but its CronJob can. */
export function failureOf(
  sweep: Sweep,
  run: SweepRecord['run'],
  { active = [], lastScheduleTime, lastSuccessfulTime }: CronJobStatus,
  now: number,
): string | undefined {
  const startedAt = run ? Date.parse(run.startedAt) : 0;
  const scheduledAt = Date.parse(lastScheduleTime ?? '');
  const isMissed = scheduledAt > startedAt + SKEW_MS && !(Date.parse(lastSuccessfulTime ?? '') >= scheduledAt);
  if (isMissed && (active.length === 0 || now - scheduledAt > STARTING_MS))
    return 'Its last Job did not start, or ended before it could record anything.';
  if (run && !run.endedAt && now - startedAt > sweep.timeout + PLANNING_MS)
    return 'Its last run was stopped before it had finished.';
  return run?.failure;
}

export function failureFinding(sweep: Sweep, place: SweepPlace, why: string): Finding {
  const id = cronJobOf(sweep, place);
  const pods = `app.kubernetes.io/component=sweep-${sweep.name}`;
  return finding('SweepFailed', refTo(CRON_JOBS, id), {
    title: `Sweep ${sweep.name} failed`,
    evidence: [fact('why', why)],
    steps: [
      next.reads('Read its log.', command('kubectl', 'logs', '-n', place.namespace, '-l', pods, '--tail=50')),
      next.reads('If there is no log, see why its Job did not start.', kubectl('describe', CRON_JOBS, id)),
    ],
  });
}

function dueFinding({ name, at, notBefore }: SweepEntry, sweep: Sweep): Finding {
  const notice = notBefore
    ? `It has had notice, and goes at the first run after ${notBefore}.`
    : `The next run gives it notice, and it goes no less than ${formatDuration(sweep.notice)} later.`;
  const isEnforced = sweep.mode === 'enforce';
  return finding('SweepDue', refTo(Namespaces, { name }), {
    title: `Sweep ${sweep.name} ${isEnforced ? 'will' : 'would'} delete namespace ${name}`,
    evidence: [
      fact('why', `It matches ${describeSelection(sweep)}.`),
      fact('when', isEnforced ? notice : 'The sweep only reports, until its mode is enforce.'),
    ],
    steps: [
      next.repairs(
        'To keep the namespace, set a date.',
        keepCommand(name, notBefore && notBefore > at ? notBefore : at),
      ),
    ],
  });
}

function findingOf(entry: SweepEntry, sweep: Sweep): Finding {
  const { name, at, why } = entry;
  const object = refTo(Namespaces, { name });
  const evidence = [why && fact('why', why)];
  switch (entry.state) {
    case 'Due':
      return dueFinding(entry, sweep);
    case 'Deleted':
      return finding('SweepDeleted', object, {
        title: `Sweep ${sweep.name} deleted namespace ${name}`,
        evidence: [fact('why', `It matched ${describeSelection(sweep)}, and its notice had run out.`)],
        steps: [next.reads('Nothing needs to be done. This closes after a day.')],
        began: at,
      });
    case 'Refused':
      return finding('SweepRefused', object, {
        title: `Sweep ${sweep.name} ${sweep.mode === 'enforce' ? 'refused' : 'would refuse'} to delete namespace ${name}`,
        evidence,
        steps: [
          next.reads('See the reasons in full, and what to do.', command('tenure', 'teardown', name, '--dry-run')),
          next.repairs('To keep the namespace, set a date.', keepCommand(name, at)),
        ],
      });
    case 'Stuck':
      return finding('SweepStuck', object, {
        title: `Sweep ${sweep.name} could not finish deleting namespace ${name}`,
        evidence,
        steps: [
          next.reads('See what holds it.', command('tenure', 'explain', name)),
          next.destroys(
            'Once that is fixed, the next run carries on. To finish sooner, tear it down yourself.',
            command('tenure', 'teardown', name),
          ),
        ],
      });
    case 'KeepUntilUnreadable':
      return finding('SweepRefused', object, {
        title: `Sweep ${sweep.name} cannot read until when namespace ${name} is to be kept`,
        evidence: [fact('why', `Its annotation ${KEEP_UNTIL_ANNOTATION} is no date or time, so it is never swept.`)],
        steps: [next.repairs('Ask its owner how long it is needed, and set that date.', keepCommand(name, at))],
      });
  }
}

export const entryFinding = (entry: SweepEntry, sweep: Sweep): Finding => ({
  ...findingOf(entry, sweep),
  ...(entry.tenant !== undefined && { tenant: entry.tenant }),
});
