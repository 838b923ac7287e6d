import { indexOn, type CacheReader } from '@tenure/bus';
import { Namespaces, Quotas, Tenants, type Quota, type Tenant } from '@tenure/events';
import { isOwnedBy } from './quota-changes';
import type { Usage } from './quota-shares';
import { listedIn, namesTenant, rosterOf, type Roster } from './roster';

export const ownerNamesOf = ({ owners }: Quota): string[] =>
  owners.filter(({ kind }) => kind === Tenants.kind).map(({ name }) => name);

export const quotasByNamespace = indexOn(Quotas, ({ namespace }) => [namespace]);
const quotasByOwner = indexOn(Quotas, ownerNamesOf);

const homesOfQuotas = (tenant: Tenant, cache: CacheReader): string[] =>
  cache.find(quotasByOwner, tenant.name).flatMap((quota) => (isOwnedBy(quota, tenant) ? (quota.namespace ?? []) : []));

/** A Tenant with its namespaces and the quotas in them, taken at one moment. */
export interface Holdings {
  tenant: Tenant;
  roster: Roster;
  quotas: Quota[];
}

/** With `pinned`, the cache is asked only about listed namespaces that are not in it. */
export function holdingsOf(tenant: Tenant, cache: CacheReader, pinned?: Roster): Holdings {
  const roster = pinned
    ? new Map([...listedIn(tenant).map((name) => [name, cache.get(Namespaces, { name })] as const), ...pinned])
    : rosterOf(tenant, cache, homesOfQuotas(tenant, cache));
  return { tenant, roster, quotas: [...roster.keys()].flatMap((name) => cache.find(quotasByNamespace, name)) };
}

/** What a namespace uses counts until it has certainly left or gone: while it terminates, its Pods still run. */
export function usageIn({ tenant, roster, quotas }: Holdings): Usage[] {
  return quotas.filter(({ namespace = '' }) => {
    const home = roster.get(namespace);
    return home?.state === 'found' ? namesTenant(home.value, tenant) : home?.state === 'unknown';
  });
}
