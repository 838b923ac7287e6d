// Reads everything that runs Pods, or could: the usual three kinds, other Pods, and workloads that have no Pod just now.
import type { V1DaemonSet, V1Deployment, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { uniqueBy } from '@tenure/findings';
import {
  groupOf,
  keyOf,
  PODS,
  qualifiedPlural,
  resource,
  type KubeObject,
  type Raw,
  type Resource,
} from '@tenure/kube';
import type { Evidence } from '../read/evidence';
import { listEveryKind } from '../read/every-kind';
import type { Workload } from './facts';
import { listAll } from './list-all';

const kindsOf = (apiVersion: string, ...kinds: string[]): Resource[] =>
  kinds.map((kind) => resource(apiVersion, kind, `${kind.toLowerCase()}s`, 'namespaced'));
const USUAL_KINDS = kindsOf('apps/v1', 'Deployment', 'StatefulSet', 'DaemonSet');
/** A Rollout leaves a ReplicaSet, and a DeploymentConfig a ReplicationController, even if its own kind cannot be read. */
const OTHER_KINDS = [
  ...kindsOf('batch/v1', 'CronJob', 'Job'),
  ...kindsOf('apps/v1', 'ReplicaSet'),
  ...kindsOf('v1', 'ReplicationController'),
];
/** With more namespaces to search than this, each kind is listed once across the cluster. */
const MOST_NAMESPACES = 3;
/** A Pod template is no deeper than this in any kind's spec. */
const DEEPEST = 12;

type PodSpec = Partial<Pick<V1PodSpec, 'serviceAccountName' | 'containers'>>;

function programOf(pod?: PodSpec): Pick<Workload, 'account' | 'images' | 'watches'> {
  const containers = pod?.containers ?? [];
  return {
    account: pod?.serviceAccountName ?? 'default',
    images: containers.map(({ image = '' }) => image.replace(/^[^/]*[.:][^/]*\//, '').replace(/[:@].*/, '')),
    watches: containers
      .flatMap(({ env = [] }) => env)
      .flatMap(({ name, value }) => (/NAMESPACES?$/.test(name) && value?.split(',')) || []),
  };
}

function workloadOf(kind: string, object: KubeObject): Workload {
  const { metadata, spec, status } = object as Raw<V1Deployment> & Raw<V1DaemonSet>;
  const { namespace = '', name, labels, deletionTimestamp } = metadata;
  const ready = (status?.readyReplicas ?? status?.numberReady ?? 0) > 0 && !deletionTimestamp;
  return {
    ...{ kind, namespace, name },
    ...programOf(spec?.template.spec),
    labels: { ...spec?.template.metadata?.labels, ...labels },
    state: spec?.replicas === 0 ? 'ScaledToZero' : ready ? 'Running' : 'NotReady',
  };
}

export async function readWorkloads(evidence: Evidence): Promise<Workload[]> {
  const lists = USUAL_KINDS.map((type) => listAll(evidence, type, (each) => [workloadOf(type.kind, each)]));
  // `flat` is many times slower, and every search does this.
  return ([] as Workload[]).concat(...(await Promise.all(lists)));
}

/** Reads one workload again, which costs far less than another search. */
export async function isStillRunning(evidence: Evidence, { kind, namespace, name }: Workload): Promise<boolean> {
  const type = USUAL_KINDS.find((each) => each.kind === kind);
  if (!type) return false;
  const options = { namespace, fieldSelector: `metadata.name=${name}` };
  const listed = await evidence.collect('workload', type, options, (each) => [workloadOf(kind, each)]);
  return 'objects' in listed && listed.objects[0]?.state === 'Running';
}

/** The Pods that belong to none of these workloads: bare ones, and those of Jobs and other controllers. */
export async function readOtherPods(evidence: Evidence, workloads: Workload[]): Promise<Workload[]> {
  const pods = await listAll(evidence, PODS, (object) => {
    const { metadata, spec, status } = object as Raw<V1Pod>;
    const { namespace = '', name, labels = {}, ownerReferences, deletionTimestamp } = metadata;
    if (status?.phase === 'Succeeded' || status?.phase === 'Failed') return [];
    const ready = status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');
    const state = ready && !deletionTimestamp ? 'Running' : 'NotReady';
    const owner = ownerReferences?.find(({ controller }) => controller);
    // A Deployment's ReplicaSet is named after it, with a hash.
    const parent = owner?.kind === 'ReplicaSet' ? owner.name.replace(/-\w+$/, '') : owner?.name;
    const pod: Workload = {
      kind: 'Pod',
      namespace,
      name,
      ...programOf(spec),
      labels,
      state,
    };
    return [{ pod, parent: keyOf({ namespace, name: parent ?? '' }) }];
  });
  const listed = new Set(pods.length > 0 ? workloads.map(keyOf) : []);
  return pods.filter(({ parent }) => !listed.has(parent)).map(({ pod }) => pod);
}

const isMapping = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;
const mappingsIn = (value: unknown): Record<string, unknown>[] => (Array.isArray(value) ? value.filter(isMapping) : []);
const textIn = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);

/** Finds whatever names containers or a ServiceAccount. A custom resource may hold anything, so no type is trusted. */
function podSpecsIn(value: unknown, depth = 0): PodSpec[] {
  if (!isMapping(value) || depth > DEEPEST) return [];
  const serviceAccountName = textIn(value.serviceAccountName) ?? textIn(value.serviceAccount);
  const containers = mappingsIn(value.containers).map(({ image, env }) => ({
    name: '',
    image: textIn(image),
    env: mappingsIn(env).map((each) => ({ name: textIn(each.name) ?? '', value: textIn(each.value) })),
  }));
  if (containers.length > 0) return [{ serviceAccountName, containers }];
  const nested = Object.values(value).flatMap((each) => podSpecsIn(each, depth + 1));
  if (serviceAccountName === undefined) return nested;
  return nested.length > 0
    ? nested.map((pod) => ({ ...pod, serviceAccountName: pod.serviceAccountName ?? serviceAccountName }))
    : [{ serviceAccountName }];
}

interface Idle {
  workload: Workload;
  /** If not, it is a finished Job, or it names a ServiceAccount and no container, as a pipeline does. */
  startsPods: boolean;
}

/** A Deployment's ReplicaSets and a CronJob's Jobs are left out, since their owner is read. Others bear the owner's name. */
export function idleWorkloadsIn(kind: string, object: KubeObject): Idle[] {
  const { metadata, spec, status } = object as KubeObject & { spec?: unknown; status?: unknown };
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  if (owner && ['apps/v1 Deployment', 'batch/v1 CronJob'].includes(`${owner.apiVersion} ${owner.kind}`)) return [];
  const named = (kind.startsWith('Replica') ? owner : undefined) ?? { kind, name: metadata.name };
  const isFinished =
    kind === 'Job' &&
    isMapping(status) &&
    mappingsIn(status.conditions).some(
      (each) => (each.type === 'Complete' || each.type === 'Failed') && each.status === 'True',
    );
  const { namespace = '', labels = {} } = metadata;
  return podSpecsIn(spec).map((pod) => ({
    workload: { kind: named.kind, namespace, name: named.name, ...programOf(pod), labels, state: 'Idle' },
    startsPods: pod.containers !== undefined && !isFinished,
  }));
}

const isBuiltIn = ({ apiVersion }: Resource): boolean => /^[^.]*$|\.k8s\.io$/.test(groupOf(apiVersion));

/**
 * Kubernetes' own kinds are read across the cluster, and every other kind in `namespaces`. The held kind is left out,
 * since its Pod templates describe what the controller runs. `unsearched` has the namespaces in which a list failed.
 */
export async function readIdleWorkloads(
  evidence: Evidence,
  held: Resource,
  namespaces: string[],
): Promise<{ idle: Idle[]; unsearched: string[] }> {
  const builtIn = await Promise.all(
    OTHER_KINDS.map((type) => listAll(evidence, type, (each) => idleWorkloadsIn(type.kind, each))),
  );
  const idle = builtIn.flat();
  const unsearched: string[] = [];
  for (const namespace of namespaces.length > MOST_NAMESPACES ? [undefined] : namespaces) {
    const { failures } = await listEveryKind(
      evidence,
      (type) => type.namespaced && !isBuiltIn(type) && qualifiedPlural(type) !== qualifiedPlural(held),
      async (type) => {
        const listed = await evidence.collect('idle workloads', type, { namespace }, (each) =>
          idleWorkloadsIn(type.kind, each),
        );
        if ('error' in listed) return listed;
        for (const each of listed.objects) idle.push(each);
        return { objects: [] };
      },
    );
    if (failures.length > 0) unsearched.push(...(namespace === undefined ? namespaces : [namespace]));
  }
  const describe = ({ workload }: Idle): string => `${workload.kind} ${keyOf(workload)} ${workload.account}`;
  return {
    idle: uniqueBy(idle, describe).sort((one, other) => describe(one).localeCompare(describe(other))),
    unsearched,
  };
}
