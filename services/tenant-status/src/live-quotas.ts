import type { Context } from '@tenure/controller';
import { known } from '@tenure/errors';
import { Quotas, type Quota } from '@tenure/events';
import { keyOf } from '@tenure/kube';
import { usageIn, type TenantSnapshot } from './snapshot';
import { isOwnedBy } from './quota-changes';
import { isNamedFor, QUOTA_TENANT_LABEL, type Usage } from './quota-shares';
import { confirmed, namesTenant } from './namespace-lookups';

/**
 * Reads the Tenant's usage live, because every share depends on every namespace's usage. One list by label gives nearly
 * all quotas. A quota that has lost its label is read by name, and a namespace is read if it and its quota disagree on
 * the owner.
 */
export async function liveUsage({ tenant, lookups, quotas }: TenantSnapshot, context: Context): Promise<Usage[]> {
  const labelled = await context.api.list(Quotas, { labelSelector: `${QUOTA_TENANT_LABEL}=${tenant.name}` });
  const listed = labelled.map((raw) => Quotas.project(raw));
  const keys = new Set(listed.map(keyOf));
  const unlisted = quotas.filter((quota) => isNamedFor(quota, tenant) && !keys.has(keyOf(quota)));
  const read = await Promise.all(unlisted.map(async (quota) => known(await context.read(Quotas, quota))?.object ?? []));
  const live = [...listed, ...read.flat()];
  const agrees = (quota: Quota): boolean => {
    const home = lookups.get(quota.namespace ?? '');
    return isOwnedBy(quota, tenant) && home?.state === 'found' && namesTenant(home.value, tenant);
  };
  const disputed = live.flatMap((quota) => (agrees(quota) ? [] : (quota.namespace ?? [])));
  return usageIn({ tenant, lookups: await confirmed(lookups, disputed, context), quotas: live });
}

/**
 * The snapshot, with the Tenant's quotas in these namespaces read live. If a read fails, that namespace becomes
 * unknown.
 */
export async function withLiveQuotas(
  { tenant, lookups, quotas }: TenantSnapshot,
  namespaces: readonly string[],
  context: Context,
): Promise<TenantSnapshot> {
  const wanted = new Set(namespaces);
  const updated = new Map(lookups);
  const read = quotas.map(async (quota) => {
    const { namespace = '' } = quota;
    if (!wanted.has(namespace) || !isNamedFor(quota, tenant)) return quota;
    const live = await context.read(Quotas, quota);
    if (live.state === 'unknown') updated.set(namespace, live);
    return live.state === 'found' ? live.value.object : [];
  });
  return { tenant, quotas: (await Promise.all(read)).flat(), lookups: updated };
}
