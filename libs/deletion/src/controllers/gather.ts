// Reads what the search needs, and keeps only a few fields of each object. Every list must be complete, so a failure throws.
import type { V1DaemonSet, V1Deployment, V1Lease, V1Pod, V1PodSpec, V1RoleBinding } from '@kubernetes/client-node';
import { TenureError } from '@tenure/errors';
import { ClusterRoleBindings, Definitions, Namespaces, RoleBindings } from '@tenure/events';
import {
  keyOf,
  LEASES,
  PODS,
  qualifiedPlural,
  resource,
  type KubeObject,
  type ListOptions,
  type Raw,
  type Resource,
} from '@tenure/kube';
import type { Evidence } from '../read/evidence';
import type { SearchFacts, Grant, Lease, Query, Release, Workload } from './facts';
import { reachOf } from './grants';

const RBAC = 'rbac.authorization.k8s.io/v1';
const CLUSTER_ROLES = resource(RBAC, 'ClusterRole', 'clusterroles', 'cluster');
const ROLES = resource(RBAC, 'Role', 'roles', 'namespaced');
const ACCOUNTS = resource('v1', 'ServiceAccount', 'serviceaccounts', 'namespaced');
const SECRETS = resource('v1', 'Secret', 'secrets', 'namespaced');
const WORKLOAD_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) =>
  resource('apps/v1', kind, `${kind.toLowerCase()}s`, 'namespaced'),
);

/** Longer than a change of leader takes, and than the age of a shared read. */
const LAPSED_MS = 60_000;
/** A tenant can make a binding of a megabyte, so no more subjects than this are kept of one. */
const MOST_SUBJECTS = 200;

async function listAll<T>(
  evidence: Evidence,
  type: Resource,
  pick: (object: KubeObject) => T[],
  options: ListOptions = {},
  purpose = 'controllers',
): Promise<T[]> {
  const listed = await evidence.collect(purpose, type, options, pick);
  if ('objects' in listed) return listed.objects;
  const { errorClass, reason } = listed.error;
  throw new TenureError(errorClass, reason, `${qualifiedPlural(type)} could not be listed (${reason})`);
}

function programOf(
  pod?: Pick<V1PodSpec, 'serviceAccountName' | 'containers'>,
): Pick<Workload, 'account' | 'images' | 'watches'> {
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
  const listed = new Set(workloads.map(keyOf));
  return pods.filter(({ parent }) => !listed.has(parent)).map(({ pod }) => pod);
}

async function readGrants(evidence: Evidence, { type, namespace }: Query): Promise<Grant[]> {
  const here = { namespace: evidence.scopeOf(namespace) };
  const role = (object: KubeObject) => {
    const reach = reachOf(object, type);
    return reach ? [[keyOf(object.metadata), reach] as const] : [];
  };
  const binding = (object: KubeObject) => {
    const { metadata, roleRef, subjects = [] } = object as Raw<V1RoleBinding>;
    const { namespace: home } = metadata;
    const role = keyOf({ namespace: roleRef.kind === 'Role' ? home : undefined, name: roleRef.name });
    return [{ home, role, subjects: subjects.length > MOST_SUBJECTS ? undefined : subjects }];
  };
  const purpose = `roles for ${qualifiedPlural(type)}`;
  const [clusterRoles, roles, clusterBindings, bindings] = await Promise.all([
    listAll(evidence, CLUSTER_ROLES, role, {}, purpose),
    namespace === undefined ? [] : listAll(evidence, ROLES, role, here, purpose),
    listAll(evidence, ClusterRoleBindings, binding),
    namespace === undefined ? [] : listAll(evidence, RoleBindings, binding, here),
  ]);
  const reaches = new Map([...clusterRoles, ...roles]);
  return [...clusterBindings, ...bindings].flatMap(({ home, role, subjects }) => {
    const reach = reaches.get(role);
    if (!reach || (home !== undefined && home !== namespace)) return [];
    if (!subjects)
      throw new TenureError('Terminal', 'Malformed', `a binding of role ${role} has over ${MOST_SUBJECTS} subjects`);
    // A RoleBinding may leave out the namespace of an account that is in its own.
    return subjects.map((each) => ({ subject: { namespace: home, ...each }, reach, clusterWide: home === undefined }));
  });
}

export function readLeases(evidence: Evidence, namespace?: string): Promise<Lease[]> {
  const lease = (object: KubeObject): Lease[] => {
    const { metadata, spec } = object as Raw<V1Lease>;
    if (metadata.namespace === 'kube-node-lease') return [];
    const renewedAt = Date.parse(spec?.renewTime ?? spec?.acquireTime ?? metadata.creationTimestamp);
    const lapsed = evidence.context.now() - renewedAt > Math.max(LAPSED_MS, 2000 * (spec?.leaseDurationSeconds ?? 0));
    return [
      {
        namespace: metadata.namespace ?? '',
        name: metadata.name,
        holder: spec?.holderIdentity ?? '',
        renewedAt,
        lapsed,
      },
    ];
  };
  return listAll(evidence, LEASES, lease, { namespace });
}

function releaseOf({ annotations = {}, labels = {} }: KubeObject['metadata']): Release | undefined {
  const { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace } = annotations;
  if (name && namespace) return { tool: 'Helm release', name, namespace };
  const [, olmPackage, olmNamespace] =
    Object.keys(labels)
      .map((key) => /^operators\.coreos\.com\/(.+)\.([^.]+)$/.exec(key))
      .find(Boolean) ?? [];
  return olmPackage && olmNamespace ? { tool: 'OLM package', name: olmPackage, namespace: olmNamespace } : undefined;
}

/** A release that is still installed may have been made with its controller turned off, to run it elsewhere. */
export async function readRelease(evidence: Evidence, release: Release): Promise<Release> {
  const { tool, namespace, name } = release;
  if (tool !== 'Helm release') return release;
  const options = { namespace, labelSelector: `owner=helm,name=${name}`, metadataOnly: true };
  const records = await evidence.collect('controllers', SECRETS, options, () => [true]);
  return { ...release, mayBeInstalled: !('objects' in records) || records.objects.length > 0 };
}

export async function gatherFacts(evidence: Evidence, query: Query): Promise<SearchFacts> {
  const metadataOnly = { metadataOnly: true };
  const [workloads, grants, leases, accounts, namespaces, definitions] = await Promise.all([
    Promise.all(WORKLOAD_KINDS.map((type) => listAll(evidence, type, (each) => [workloadOf(type.kind, each)]))),
    readGrants(evidence, query),
    readLeases(evidence),
    listAll(evidence, ACCOUNTS, ({ metadata }) => [keyOf(metadata)], metadataOnly),
    listAll(
      evidence,
      Namespaces,
      ({ metadata }) => [[metadata.name, metadata.deletionTimestamp ? 'terminating' : 'live'] as const],
      metadataOnly,
    ),
    listAll(
      evidence,
      Definitions,
      ({ metadata }) => [{ name: metadata.name, deleting: !!metadata.deletionTimestamp, release: releaseOf(metadata) }],
      metadataOnly,
    ),
  ]);
  return {
    ...{ ...query, grants, leases },
    workloads: workloads.flat(),
    accounts: new Set(accounts),
    namespaces: new Map(namespaces),
    groups: [...new Set(definitions.map(({ name }) => name.slice(name.indexOf('.') + 1)))],
    definition: definitions.find(({ name }) => name === qualifiedPlural(query.type)),
  };
}
