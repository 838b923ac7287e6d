// Why a workload's Pods do not run: what Kubernetes says of them, and the last lines that they wrote.
import type { V1ContainerStatus } from '@kubernetes/client-node';
import { fact, kubectl, next, present, type LabelledFact, type NextStep } from '@tenure/findings';
import { PODS, type Wire } from '@tenure/kube';
import { counted, quote, sentences } from '@tenure/text';
import { failingConditions, recentWarnings } from '../causes/quotes';
import type { Evidence } from '../read/evidence';
import { quoteEntry } from './errors';
import { logOf, podsOf, type Pod, type WorkloadRef } from './read';

const LAST_LINES = 3;
/** A container that is ready now still counts as faulty if it crashed this recently. */
const RECENT_MS = 15 * 60_000;

type Status = Wire<V1ContainerStatus>;

export interface PodFault {
  facts: LabelledFact[];
  /** How to read the rest of the log. */
  step?: NextStep;
}

const statusesOf = ({ status }: Pod): Status[] => [
  ...(status?.initContainerStatuses ?? []),
  ...(status?.containerStatuses ?? []),
];

const isReady = ({ status }: Pod): boolean =>
  status?.phase === 'Succeeded' ||
  !!status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');

function crashedSince({ lastState }: Status, time: number): boolean {
  const { exitCode = 0, finishedAt = '' } = lastState?.terminated ?? {};
  return exitCode !== 0 && Date.parse(finishedAt) >= time;
}

const isFailing = ({ ready, state }: Status): boolean =>
  !ready && state?.terminated?.exitCode !== 0 && state?.waiting?.reason !== 'PodInitializing';

function describeContainer({ metadata }: Pod, { name, ready, state = {}, lastState, restartCount }: Status): string {
  const { waiting, terminated } = state;
  const ended = terminated ?? lastState?.terminated;
  const now = waiting
    ? `is waiting with reason ${quote(waiting.reason)}`
    : terminated
      ? 'has stopped'
      : `is running${ready ? '' : ', but is not ready'}`;
  const restarts = restartCount > 0 ? `, after ${counted(restartCount, 'restart')}` : '';
  return sentences(
    `Container ${name} of Pod ${metadata.name} ${now}${restarts}.`,
    // The message of a back-off only repeats the reason.
    waiting?.message && waiting.reason !== 'CrashLoopBackOff' && `Kubernetes says: "${quote(waiting.message)}".`,
    ended && `It last ended with exit code ${ended.exitCode}${ended.reason ? ` (${quote(ended.reason)})` : ''}.`,
  );
}

async function lastLines(
  evidence: Evidence,
  pod: Pod,
  { name, ready, state, lastState }: Status,
): Promise<LabelledFact[]> {
  const runs = present([
    lastState?.terminated && { previous: true, lead: 'Before its last restart, it logged' },
    !ready && !state?.waiting && { previous: false, lead: 'It last logged' },
  ]);
  const logs = await Promise.all(runs.map(({ previous }) => logOf(evidence, { pod, container: name, previous })));
  const said = new Set<string>();
  const isNew = (words: string): boolean => !said.has(words) && !!said.add(words);
  return logs.flatMap((log, at) => {
    if ('unread' in log) return isNew(log.unread) ? fact('log', `Its log was not read: ${log.unread}.`) : [];
    const lines = log.slice(-LAST_LINES).map(quoteEntry).filter(isNew);
    return lines.length > 0
      ? fact('log', `${runs[at]?.lead}: ${lines.map((each) => `"${each}"`).join(', then ')}.`)
      : [];
  });
}

async function faultOf(evidence: Evidence, pod: Pod, status: Status | undefined): Promise<PodFault> {
  const { metadata, status: { phase = 'Pending', reason, message } = {} } = pod;
  if (!status) {
    const [condition] = failingConditions(pod);
    const words = message ?? reason;
    const said = words ? [`Kubernetes says: "${quote(words)}".`] : condition ? [condition] : [];
    const why = said.length > 0 ? said : await recentWarnings(evidence, pod);
    return { facts: [fact('pod', sentences(`Pod ${metadata.name} is ${phase}.`, ...why))] };
  }
  const hasRun = status.lastState?.terminated !== undefined;
  // Only an Event says which probe fails, or which volume cannot be mounted.
  const isUnexplained = !status.ready && !status.state?.terminated && !status.state?.waiting?.message;
  const [lines, warnings] = await Promise.all([
    lastLines(evidence, pod, status),
    isUnexplained && !(hasRun && status.state?.waiting) ? recentWarnings(evidence, pod) : [],
  ]);
  const flags = ['-c', status.name, ...(hasRun ? ['--previous'] : []), '--tail=200'];
  return {
    facts: [fact('pod', sentences(describeContainer(pod, status), ...warnings.slice(0, 1))), ...lines],
    ...((hasRun || !status.state?.waiting) && {
      step: next.reads("Read more of the container's log.", kubectl('logs', PODS, metadata, ...flags)),
    }),
  };
}

/** For a workload that should have a ready Pod, and has none. */
export async function whyNotReady(evidence: Evidence, workload: WorkloadRef): Promise<PodFault> {
  const found = await podsOf(evidence, workload);
  if ('unread' in found) return { facts: [fact('pod', `Its Pods were not read: ${found.unread}.`)] };
  const { whole, pods } = found;
  const pod = pods.find((each) => !isReady(each));
  if (pod) return faultOf(evidence, pod, statusesOf(pod).find(isFailing));
  if (pods.length > 0) return { facts: [] };
  const reasons = [...failingConditions(whole), ...(await recentWarnings(evidence, whole))];
  // A Deployment with no Pod always says that it lacks its minimum availability.
  const telling = reasons.filter((each) => !each.includes('minimum availability'));
  return { facts: [fact('pod', sentences(`${workload.kind} ${workload.name} has no Pod.`, ...telling.slice(0, 2)))] };
}

/** A controller that crashes on one object is ready again between its crashes. */
export async function recentCrash(evidence: Evidence, workload: WorkloadRef): Promise<PodFault | undefined> {
  const found = await podsOf(evidence, workload);
  const since = evidence.context.now() - RECENT_MS;
  for (const pod of 'unread' in found ? [] : found.pods) {
    const crashed = statusesOf(pod).find((status) => crashedSince(status, since));
    if (crashed) return faultOf(evidence, pod, crashed);
  }
  return undefined;
}
