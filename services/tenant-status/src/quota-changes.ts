import { isDeepStrictEqual } from 'node:util';
import type { Change } from '@tenure/controller';
import { belongsTo, Quotas, TENANT_LABEL, Tenants, type Quota, type Tenant } from '@tenure/events';
import { keyOf, sameQuantity } from '@tenure/kube';
import { hardFor, isNamedFor, type Allowance } from './quota-shares';
import { membersOf, namesTenant, type NamespaceLookups } from './namespace-lookups';

/**
 * `rebalance` only moves the figures of a Tenant-scope quota, and `restore` mends anything else in one that the Tenant
 * owns. `adopt` takes over one that has the right name and no such owner.
 */
export type Purpose = 'create' | 'adopt' | 'restore' | 'rebalance' | 'remove';

export interface QuotaChange {
  purpose: Purpose;
  namespace: string;
  change: Change;
}

/** The namespaces on whose owner these changes depend. A quota that is only rebalanced is the Tenant's already. */
export const reliedOn = (changes: readonly QuotaChange[]): string[] =>
  changes.filter(({ purpose }) => purpose !== 'rebalance').map(({ namespace }) => namespace);

type Texts = Record<string, string>;

export const isOwnedBy = ({ owners }: Quota, tenant: Tenant): boolean => owners.some(({ uid }) => uid === tenant.uid);

function ownerReference({ name, uid }: Tenant, controller = true): object {
  return { apiVersion: Tenants.apiVersion, kind: Tenants.kind, name, uid, controller, blockOwnerDeletion: true };
}

/** The merge patch that makes `actual` into `wanted`, if they differ. */
function difference(actual: Texts, wanted: Texts, same = (a: string, b: string) => a === b): object | undefined {
  const entries = [
    ...Object.keys(actual).flatMap((key) => (key in wanted ? [] : [[key, null] as const])),
    ...Object.entries(wanted).filter(([key, value]) => actual[key] === undefined || !same(actual[key], value)),
  ];
  return entries.length > 0 ? Object.fromEntries<string | null>(entries) : undefined;
}

const selectorOf = ({ item }: Allowance): object | undefined =>
  item.scopeSelector.matchExpressions.length > 0 ? item.scopeSelector : undefined;

function creation(tenant: Tenant, allowance: Allowance, namespace: string): QuotaChange {
  const { name, labels, annotations, item } = allowance;
  const manifest = {
    apiVersion: Quotas.apiVersion,
    kind: Quotas.kind,
    metadata: { name, namespace, labels, annotations, ownerReferences: [ownerReference(tenant)] },
    spec: { hard: hardFor(allowance, namespace), scopes: item.scopes, scopeSelector: selectorOf(allowance) },
  };
  return {
    purpose: 'create',
    namespace,
    change: { verb: 'create', kind: Quotas, object: { namespace, name }, manifest },
  };
}

function removal(quota: Quota): QuotaChange {
  return {
    purpose: 'remove',
    namespace: quota.namespace ?? '',
    change: { verb: 'delete', kind: Quotas, object: quota },
  };
}

/** The API server lets no one change a quota's `scopes`, so such a quota has to be made anew. */
const hasOtherScopes = (quota: Quota, { item }: Allowance): boolean =>
  !isDeepStrictEqual(new Set(quota.scopes), new Set(item.scopes));

function correction(tenant: Tenant, allowance: Allowance, quota: Quota): QuotaChange | undefined {
  const { namespace = '' } = quota;
  const owned = isOwnedBy(quota, tenant);
  if (hasOtherScopes(quota, allowance)) return owned && !quota.deletedAt ? removal(quota) : undefined;

  const others = quota.owners.filter(({ kind, name }) => kind !== Tenants.kind || name !== tenant.name);
  const ownerReferences = owned
    ? undefined
    : [...others, ownerReference(tenant, !others.some(({ controller }) => controller))];
  const wanted = hardFor(allowance, namespace);
  const hard = difference(quota.hard, wanted, sameQuantity);
  const annotations = difference(quota.annotations, allowance.annotations);
  const ours = Object.entries(quota.labels).filter(([key]) => key in allowance.labels || key === TENANT_LABEL);
  const labels = difference(Object.fromEntries(ours), allowance.labels);
  const sameSelector = isDeepStrictEqual(quota.scopeSelector, allowance.item.scopeSelector);
  const sound = owned && !labels && sameSelector && !difference(quota.hard, wanted, () => true);
  if (sound && !hard && !annotations) return undefined;
  const purpose = sound && allowance.pools.length > 0 ? 'rebalance' : owned ? 'restore' : 'adopt';
  const patch = {
    metadata: { labels, annotations, ownerReferences },
    spec: { hard, scopeSelector: sameSelector ? undefined : (selectorOf(allowance) ?? null) },
  };
  return { purpose, namespace, change: { verb: 'patch', kind: Quotas, object: quota, patch } };
}

/**
 * Whether to delete a quota. A namespace with broken membership keeps its quotas, and a Terminating one loses them
 * anyway.
 */
function isSurplus(quota: Quota, tenant: Tenant, lookups: NamespaceLookups, allowances: readonly Allowance[]): boolean {
  const home = lookups.get(quota.namespace ?? '');
  if (!isOwnedBy(quota, tenant) || !isNamedFor(quota, tenant) || quota.deletedAt) return false;
  if (home?.state !== 'found' || home.value.deletedAt) return false;
  return belongsTo(home.value, tenant)
    ? !allowances.some(({ name }) => name === quota.name)
    : !namesTenant(home.value, tenant);
}

/** At most one write for each quota. A Tenant that is being deleted leaves its quotas to the garbage collector. */
export function quotaChanges(
  tenant: Tenant,
  lookups: NamespaceLookups,
  quotas: readonly Quota[],
  allowances: readonly Allowance[],
): QuotaChange[] {
  if (tenant.deletedAt) return [];
  const byKey = new Map(quotas.map((quota) => [keyOf(quota), quota]));
  const usable = allowances.filter(({ fault }) => !fault);
  const due = membersOf(tenant, lookups)
    .filter(({ deletedAt }) => !deletedAt)
    .flatMap(({ name: namespace }) =>
      usable.flatMap((allowance) => {
        const quota = byKey.get(keyOf({ namespace, name: allowance.name }));
        return (quota ? correction(tenant, allowance, quota) : creation(tenant, allowance, namespace)) ?? [];
      }),
    );
  const surplus = quotas.filter((quota) => isSurplus(quota, tenant, lookups, allowances)).map(removal);
  // Creations go first, because until then a namespace has no limits at all.
  return [...due, ...surplus].sort((a, b) => Number(b.purpose === 'create') - Number(a.purpose === 'create'));
}

/** Why a namespace cannot have its quotas, by namespace, for the causes that are known without trying a write. */
export function quotaFaults(
  tenant: Tenant,
  lookups: NamespaceLookups,
  quotas: readonly Quota[],
  allowances: readonly Allowance[],
): Map<string, string> {
  const found = new Map<string, string>();
  if (tenant.deletedAt) return found;
  const members = new Set(membersOf(tenant, lookups).flatMap(({ name, deletedAt }) => (deletedAt ? [] : name)));
  for (const quota of quotas) {
    const { name, namespace = '', deletedAt } = quota;
    if (!members.has(namespace) || !allowances.some((each) => each.name === name && hasOtherScopes(quota, each)))
      continue;
    const why = deletedAt ? 'a finalizer holds its deletion' : 'the Tenant does not own it, so it is not replaced';
    if (deletedAt || !isOwnedBy(quota, tenant))
      found.set(namespace, `ResourceQuota ${name} has other scopes, and ${why}`);
  }
  const fault = allowances.find((each) => each.fault)?.fault;
  if (fault) for (const name of members) found.set(name, fault);
  return found;
}
