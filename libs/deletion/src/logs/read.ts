// Reads a workload's Pods and their logs, with the user's own rights. Only a command does, so no log reaches the bus.
import type { V1Deployment, V1LabelSelector, V1Pod } from '@kubernetes/client-node';
import { classify, type TenureError } from '@tenure/errors';
import { describeRef } from '@tenure/findings';
import { PODS, resolveType, type Raw } from '@tenure/kube';
import type { Workload } from '../controllers/facts';
import { readLeases } from '../controllers/gather';
import type { Evidence } from '../read/evidence';
import { entriesIn, type LogEntry } from './entries';

/** The limits of one command. Each workload has its own time, and they are read side by side. */
const MOST = { workloads: 10, logs: 4, lines: 2000, bytes: 1024 * 1024, ms: 5000 };
const SIDECAR = /proxy|envoy|vault-agent|fluent|otel|liveness|metrics/;
const GROUP_OF: Record<string, string> = {
  Deployment: '.apps',
  StatefulSet: '.apps',
  DaemonSet: '.apps',
  Job: '.batch',
};

export type WorkloadRef = Pick<Workload, 'kind' | 'namespace' | 'name'>;
export type Pod = Raw<V1Pod>;
/** Why something was not read, as the end of a sentence. */
export interface Unread {
  unread: string;
}

/** For a workload whose status says that it is ready, as it may for a moment after its last Pod has gone. */
export const NO_POD: Unread = { unread: 'it has no running Pod' };

export interface WorkloadPods {
  whole: Raw<V1Deployment>;
  /** The leader comes first, and then the newest. */
  pods: Pod[];
}

const OPERATORS: Record<string, (key: string, values: string) => string> = {
  In: (key, values) => `${key} in (${values})`,
  NotIn: (key, values) => `${key} notin (${values})`,
  Exists: (key) => key,
  DoesNotExist: (key) => `!${key}`,
};

const selectorText = ({ matchLabels = {}, matchExpressions = [] }: V1LabelSelector): string =>
  [
    ...Object.entries(matchLabels).map((label) => label.join('=')),
    ...matchExpressions.map(({ key, operator, values = [] }) => OPERATORS[operator]?.(key, values.join(','))),
  ].join(',');

const unread = (error: TenureError, right: string, namespace: string): Unread => ({
  unread: error.is('Forbidden') ? `you may not ${right} in namespace ${namespace}` : error.message,
});

/** Two workloads of one chart may have selectors that overlap, so a Pod's owner must fit too. */
function belongsTo({ metadata }: Pod, { name }: WorkloadRef): boolean {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  return !owner || (owner.kind === 'ReplicaSet' ? owner.name.replace(/-\w+$/, '') : owner.name) === name;
}

async function listPods(evidence: Evidence, workload: WorkloadRef): Promise<WorkloadPods | Unread> {
  const { kind, namespace, name } = workload;
  const type = resolveType(await evidence.discovery(), kind + (GROUP_OF[kind] ?? ''));
  if (!type) return { unread: `the cluster does not serve the kind ${kind}` };
  const own = await evidence.collect('logs', type, { namespace, fieldSelector: `metadata.name=${name}` }, (each) => [
    each,
  ]);
  if ('error' in own) return unread(own.error, `list ${type.plural}`, namespace);
  const whole: Raw<V1Deployment> | undefined = own.objects[0];
  if (!whole) return { unread: `${describeRef(workload)} has gone` };
  if (kind === 'Pod') return { whole, pods: [whole as Pod] };

  const labelSelector = selectorText(whole.spec?.selector ?? {});
  const listed = await evidence.collect('logs', PODS, { namespace, labelSelector }, (each) => [each as Pod]);
  if ('error' in listed) return unread(listed.error, 'list pods', namespace);
  const leases = await readLeases(evidence).catch(() => []);
  const leads = ({ metadata }: Pod): number =>
    Number(leases.some(({ holder, lapsed }) => !lapsed && `${holder}_`.startsWith(`${metadata.name}_`)));
  const pods = listed.objects
    .filter((pod) => belongsTo(pod, workload))
    .sort((a, b) => leads(b) - leads(a) || b.metadata.creationTimestamp.localeCompare(a.metadata.creationTimestamp));
  return { whole, pods };
}

export async function podsOf(evidence: Evidence, workload: WorkloadRef): Promise<WorkloadPods | Unread> {
  const key = describeRef(workload);
  if (!(await evidence.isAmongFirst(MOST.workloads, 'logs', key)))
    return { unread: `one command reads the logs of only ${MOST.workloads} workloads` };
  return evidence.context.lists.once(`pods of ${key}`, 0, () => listPods(evidence, workload));
}

interface Source {
  pod: Pod;
  container: string;
  /** The container's run before its last restart. */
  previous?: boolean;
}

/** The end of one container's log. */
export function logOf(evidence: Evidence, { pod, container, previous }: Source): Promise<LogEntry[] | Unread> {
  const { api, lists } = evidence.context;
  const read = async (): Promise<LogEntry[]> => {
    const options = { container, previous, limitBytes: MOST.bytes, signal: AbortSignal.timeout(MOST.ms) };
    const tail = (tailLines: number): Promise<string> =>
      api.log(pod.metadata, { ...options, tailLines }).catch((error: unknown) => {
        throw options.signal.aborted ? new Error(`it did not arrive within ${MOST.ms / 1000} s`) : error;
      });
    let text = await tail(MOST.lines);
    // The kubelet applies the limit on bytes to the start of the tail, and so drops the newest lines.
    if (Buffer.byteLength(text) >= MOST.bytes) text = await tail(Math.ceil(text.split('\n').length / 2));
    // A line that was cut may end in half of a credential, which no pattern would match.
    if (Buffer.byteLength(text) >= MOST.bytes) text = text.slice(0, text.lastIndexOf('\n') + 1);
    // The kubelet answers with this text, and no error, for a container that it has removed.
    return text.startsWith('unable to retrieve container logs') ? [] : entriesIn(text);
  };
  return lists
    .once(`log ${pod.metadata.uid} ${container} ${previous === true}`, 0, read)
    .catch((error: unknown) => unread(classify(error), 'get pods/log', pod.metadata.namespace ?? ''));
}

/** The first Pod's containers come first, and sidecars last. */
function sourcesIn(pods: Pod[]): Source[] {
  const running = pods.filter(({ status }) => status?.phase !== 'Pending' && status?.phase !== 'Failed');
  return running
    .flatMap((pod) => (pod.spec?.containers ?? []).map(({ name }) => ({ pod, container: name })))
    .sort((a, b) => Number(SIDECAR.test(a.container)) - Number(SIDECAR.test(b.container)));
}

export interface WorkloadLog {
  /** Oldest first. */
  entries: LogEntry[];
  /** Whether a container was left out, or its read failed. */
  partial: boolean;
}

/** The recent entries of a running workload. `hint` is a text, such as a finalizer, that may name its container. */
export function workloadLog(evidence: Evidence, workload: WorkloadRef, hint: string): Promise<WorkloadLog | Unread> {
  return evidence.context.lists.once(`log of ${describeRef(workload)} ${hint}`, 0, async () => {
    const found = await podsOf(evidence, workload);
    if ('unread' in found) return found;
    const isHinted = ({ container }: Source): number => Number(hint.includes(container.replace(/^.*-/, '')));
    const sources = sourcesIn(found.pods).sort((a, b) => isHinted(b) - isHinted(a));
    const logs = await Promise.all(sources.slice(0, MOST.logs).map((source) => logOf(evidence, source)));
    const read = logs.filter((each) => Array.isArray(each));
    if (read.length === 0) return logs.find((each) => 'unread' in each) ?? NO_POD;
    return { entries: read.flat().sort((a, b) => (a.at ?? 0) - (b.at ?? 0)), partial: read.length < sources.length };
  });
}
