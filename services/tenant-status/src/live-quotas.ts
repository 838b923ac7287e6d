import type { Context } from '@tenure/controller';
import { known } from '@tenure/errors';
import { Quotas, type Quota } from '@tenure/events';
import { keyOf } from '@tenure/kube';
import { usageIn, type Holdings } from './holdings';
import { isOwnedBy } from './quota-changes';
import { isNamedFor, QUOTA_TENANT_LABEL, type Usage } from './quota-shares';
import { confirmed, namesTenant } from './roster';

/**
 * What the Tenant uses, by the API server: every share depends on every namespace's figure. One list gives nearly all.
 * A quota that has lost its label is read by name, and a namespace is read if it and its quota disagree on the owner.
 */
export async function liveUsage({ tenant, roster, quotas }: Holdings, context: Context): Promise<Usage[]> {
  const labelled = await context.api.list(Quotas, { labelSelector: `${QUOTA_TENANT_LABEL}=${tenant.name}` });
  const listed = labelled.map((raw) => Quotas.project(raw));
  const keys = new Set(listed.map(keyOf));
  const unlisted = quotas.filter((quota) => isNamedFor(quota, tenant) && !keys.has(keyOf(quota)));
  const read = await Promise.all(unlisted.map(async (quota) => known(await context.read(Quotas, quota))?.object ?? []));
  const live = [...listed, ...read.flat()];
  const agrees = (quota: Quota): boolean => {
    const home = roster.get(quota.namespace ?? '');
    return isOwnedBy(quota, tenant) && home?.state === 'found' && namesTenant(home.value, tenant);
  };
  const doubted = live.flatMap((quota) => (agrees(quota) ? [] : (quota.namespace ?? [])));
  return usageIn({ tenant, roster: await confirmed(roster, doubted, context), quotas: live });
}

/** The holdings, with the Tenant's quotas in these namespaces read live. Where one cannot be, its namespace is unknown. */
export async function withLiveQuotas(
  { tenant, roster, quotas }: Holdings,
  namespaces: readonly string[],
  context: Context,
): Promise<Holdings> {
  const wanted = new Set(namespaces);
  const homes = new Map(roster);
  const read = quotas.map(async (quota) => {
    const { namespace = '' } = quota;
    if (!wanted.has(namespace) || !isNamedFor(quota, tenant)) return quota;
    const live = await context.read(Quotas, quota);
    if (live.state === 'unknown') homes.set(namespace, live);
    return live.state === 'found' ? live.value.object : [];
  });
  return { tenant, quotas: (await Promise.all(read)).flat(), roster: homes };
}
