// Reads what the search needs, and keeps only a few fields of each object. Every list must be complete, so a failure throws.
import type { V1Lease } from '@kubernetes/client-node';
import { Definitions, Namespaces } from '@tenure/events';
import { keyOf, LEASES, qualifiedPlural, resource, type KubeObject, type Raw } from '@tenure/kube';
import type { Evidence } from '../read/evidence';
import { oncePerList } from '../read/group-by';
import type { SearchFacts, Lease, Query, Release } from './facts';
import { listAll } from './list-all';
import { helmReleaseOf } from './object-clues';
import { readGrants, readServedGroups } from './read-grants';
import { readWorkloads } from './workloads';

const ACCOUNTS = resource('v1', 'ServiceAccount', 'serviceaccounts', 'namespaced');
const HELM_STORES = [
  resource('v1', 'Secret', 'secrets', 'namespaced'),
  resource('v1', 'ConfigMap', 'configmaps', 'namespaced'),
];

/** Longer than a change of leader takes, and than the age of a shared read. */
const LAPSED_MS = 60_000;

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

function releaseOf(metadata: KubeObject['metadata']): Release | undefined {
  const helm = helmReleaseOf(metadata);
  if (helm) return { tool: helm.tool, name: helm.name, namespace: helm.namespace };
  const [, olmPackage, olmNamespace] =
    Object.keys(metadata.labels ?? {})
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

const asSet = oncePerList((keys: string[]) => new Set(keys));
const asMap = oncePerList((pairs: (readonly [string, 'live' | 'terminating'])[]) => new Map(pairs));
const groupsOf = oncePerList((definitions: { name: string }[]) => [
  ...new Set(definitions.map(({ name }) => name.slice(name.indexOf('.') + 1))),
]);

export async function gatherFacts(evidence: Evidence, query: Query): Promise<SearchFacts> {
  const metadataOnly = { metadataOnly: true };
  const [workloads, grants, served, leases, accounts, namespaces, definitions] = await Promise.all([
    readWorkloads(evidence),
    readGrants(evidence, query),
    readServedGroups(evidence),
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
    ...{ ...query, workloads, grants, served, leases },
    accounts: asSet(accounts),
    namespaces: asMap(namespaces),
    groups: groupsOf(definitions),
    definition: definitions.find(({ name }) => name === qualifiedPlural(query.type)),
  };
}
