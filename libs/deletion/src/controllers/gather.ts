// Reads what the search needs, and keeps only a few fields of each object. Every list must be complete, so a failure throws.
import type { V1Lease, V1RoleBinding } from '@kubernetes/client-node';
import { TenureError } from '@tenure/errors';
import { ClusterRoleBindings, Definitions, Namespaces, RoleBindings } from '@tenure/events';
import { keyOf, LEASES, qualifiedPlural, resource, type KubeObject, type Raw } from '@tenure/kube';
import type { Evidence } from '../read/evidence';
import type { SearchFacts, Grant, Lease, Query, Release, Workload } from './facts';
import { reachOf } from './grants';
import { listAll } from './list-all';
import { readWorkloads } from './workloads';

const RBAC = 'rbac.authorization.k8s.io/v1';
const CLUSTER_ROLES = resource(RBAC, 'ClusterRole', 'clusterroles', 'cluster');
const ROLES = resource(RBAC, 'Role', 'roles', 'namespaced');
const ACCOUNTS = resource('v1', 'ServiceAccount', 'serviceaccounts', 'namespaced');
const HELM_STORES = [
  resource('v1', 'Secret', 'secrets', 'namespaced'),
  resource('v1', 'ConfigMap', 'configmaps', 'namespaced'),
];

/** Longer than a change of leader takes, and than the age of a shared read. */
const LAPSED_MS = 60_000;
/** A tenant can make a binding of a megabyte, so no more subjects than this are kept of one. */
const MOST_SUBJECTS = 200;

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

/** Whether a RoleBinding beside the workload gives its ServiceAccount any role at all. */
export async function isAccountBound(evidence: Evidence, { namespace, account }: Workload): Promise<boolean> {
  const accountsIn = (object: KubeObject): string[] =>
    ((object as Raw<V1RoleBinding>).subjects ?? [])
      .filter((subject) => subject.kind === 'ServiceAccount' && (subject.namespace ?? namespace) === namespace)
      .map(({ name }) => name);
  return (await listAll(evidence, RoleBindings, accountsIn, { namespace }, 'bound accounts')).includes(account);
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

/**
 * A release that is still installed may have been made with its controller turned off, to run it elsewhere. Its records
 * may be in any namespace: Flux keeps them beside the HelmRelease.
 */
export async function readRelease(evidence: Evidence, release: Release): Promise<Release> {
  if (release.tool !== 'Helm release') return release;
  const labelSelector = `owner=helm,name=${release.name},status notin (superseded,uninstalling,uninstalled)`;
  const stores = await Promise.all(
    HELM_STORES.map((type) =>
      evidence.collect('controllers', type, { labelSelector, metadataOnly: true }, () => [true]),
    ),
  );
  return {
    ...release,
    mayBeInstalled: stores.some((records) => !('objects' in records) || records.objects.length > 0),
  };
}

export async function gatherFacts(evidence: Evidence, query: Query): Promise<SearchFacts> {
  const metadataOnly = { metadataOnly: true };
  const [workloads, grants, leases, accounts, namespaces, definitions] = await Promise.all([
    readWorkloads(evidence),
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
    ...{ ...query, workloads, grants, leases },
    accounts: new Set(accounts),
    namespaces: new Map(namespaces),
    groups: [...new Set(definitions.map(({ name }) => name.slice(name.indexOf('.') + 1)))],
    definition: definitions.find(({ name }) => name === qualifiedPlural(query.type)),
  };
}
