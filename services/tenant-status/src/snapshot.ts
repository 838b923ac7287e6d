import { indexOn, type CacheReader } from '@tenure/bus';
import { Namespaces, Quotas, Tenants, type Quota, type Tenant } from '@tenure/events';
import { isOwnedBy } from './quota-changes';
import type { Usage } from './quota-shares';
import { listedIn, namesTenant, cachedLookups, type NamespaceLookups } from './namespace-lookups';

export const ownerNamesOf = ({ owners }: Quota): string[] =>
  owners.filter(({ kind }) => kind === Tenants.kind).map(({ name }) => name);

export const quotasByNamespace = indexOn(Quotas, ({ namespace }) => [namespace]);
const quotasByOwner = indexOn(Quotas, ownerNamesOf);

const namespacesWithQuotas = (tenant: Tenant, cache: CacheReader): string[] =>
  cache.find(quotasByOwner, tenant.name).flatMap((quota) => (isOwnedBy(quota, tenant) ? (quota.namespace ?? []) : []));

export const quotasIn = (lookups: NamespaceLookups, cache: CacheReader): Quota[] =>
  [...lookups.keys()].flatMap((name) => cache.find(quotasByNamespace, name));

/** A Tenant with its namespaces and the quotas in them, taken at one moment. */
export interface TenantSnapshot {
  tenant: Tenant;
  lookups: NamespaceLookups;
  quotas: Quota[];
}

/**
 * Reads the cache. The lookups in `pinned` are kept as they are, and only listed namespaces that it lacks are added.
 */
export function snapshotOf(tenant: Tenant, cache: CacheReader, pinned?: NamespaceLookups): TenantSnapshot {
  const lookups = pinned
    ? new Map([...listedIn(tenant).map((name) => [name, cache.get(Namespaces, { name })] as const), ...pinned])
    : cachedLookups(tenant, cache, namespacesWithQuotas(tenant, cache));
  return { tenant, lookups, quotas: quotasIn(lookups, cache) };
}

/**
 * A namespace's usage counts until the namespace has certainly left or gone, because Pods still run while it
 * terminates.
 */
export function usageIn({ tenant, lookups, quotas }: TenantSnapshot): Usage[] {
  return quotas.filter(({ namespace = '' }) => {
    const home = lookups.get(namespace);
    return home?.state === 'found' ? namesTenant(home.value, tenant) : home?.state === 'unknown';
  });
}
