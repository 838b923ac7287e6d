import { indexOn, type CacheReader } from '@tenure/bus';
import type { Context, Verdict } from '@tenure/controller';
import { absent, type Lookup } from '@tenure/errors';
import { belongsTo, Namespaces, Tenants, type Namespace, type Tenant } from '@tenure/events';
import { isNamespaceName } from '@tenure/kube';

const MOST_UNCHECKED = 10;
const TRANSIENT_RETRY_MS = 5000;

/** The names in either list of the status. */
export const listedIn = ({ namespaces, spaces }: Tenant): string[] => [
  ...new Set([...namespaces, ...spaces.map(({ name }) => name)]),
];

export const tenantsByEntry = indexOn(Tenants, listedIn);
export const namespacesByOwner = indexOn(Namespaces, ({ tenantOwners }) => tenantOwners.map(({ name }) => name));

/** Capsule's own test for listing a namespace. It is weaker than belonging: the UID and other owners do not count. */
export const namesTenant = ({ tenantOwners }: Namespace, tenant: Tenant): boolean =>
  tenantOwners.some(({ name }) => name === tenant.name);

/** What is known of each namespace that concerns one Tenant, by name. */
export type NamespaceLookups = ReadonlyMap<string, Lookup<Namespace>>;

/** From the cache: the namespaces that name the Tenant, those in its status, and `others`. */
export function cachedLookups(tenant: Tenant, cache: CacheReader, others: readonly string[] = []): NamespaceLookups {
  const names = new Set([...listedIn(tenant), ...others]);
  for (const { name } of cache.find(namespacesByOwner, tenant.name)) names.add(name);
  return new Map([...names].map((name) => [name, cache.get(Namespaces, { name })]));
}

/**
 * Replaces the lookups of `names` by live reads. Call it after reading the Tenant, or its status could list a namespace
 * that was made after the read.
 */
export async function confirmed(
  lookups: NamespaceLookups,
  names: readonly string[],
  context: Context,
): Promise<NamespaceLookups> {
  const live = [...new Set(names)].map(
    async (name) => [name, isNamespaceName(name) ? await context.confirm(Namespaces, { name }) : absent] as const,
  );
  return new Map([...lookups, ...(await Promise.all(live))]);
}

export function membersOf(tenant: Tenant, lookups: NamespaceLookups): Namespace[] {
  return [...lookups.values()].flatMap((each) =>
    each.state === 'found' && belongsTo(each.value, tenant) ? [each.value] : [],
  );
}

/**
 * Reports the namespaces that could not be read. A transient error is retried soon, and any other at the next resync.
 */
export function unreadable(tenant: Tenant, lookups: NamespaceLookups): Verdict {
  const faults = [...lookups].flatMap(([name, each]) =>
    each.state === 'unknown' ? [{ name, error: each.error }] : [],
  );
  return {
    unchecked: faults
      .slice(0, MOST_UNCHECKED)
      .map(({ name, error }) => ({ what: `Namespace ${name} of Tenant ${tenant.name}`, why: error.message })),
    requeueAfterMs: faults.some(({ error }) => error.errorClass === 'Transient') ? TRANSIENT_RETRY_MS : undefined,
  };
}
