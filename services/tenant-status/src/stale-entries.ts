import type { Live, Repair } from '@tenure/controller';
import { Tenants, type RawTenant, type Tenant } from '@tenure/events';
import { fact, next, refTo, type Finding } from '@tenure/findings';
import { someOf } from '@tenure/text';
import { listPatch } from './list-patch';
import { finding } from './manifest';
import { listedIn, namesTenant, type NamespaceLookups } from './namespace-lookups';

/**
 * The listed namespaces that are certainly gone, or have left. Capsule deletes the quotas of a namespace that is not
 * listed, so an entry stays unless that is certain.
 */
export function staleEntries(tenant: Tenant, lookups: NamespaceLookups): string[] {
  return listedIn(tenant).filter((name) => {
    const namespace = lookups.get(name);
    if (namespace?.state !== 'found') return namespace?.state === 'absent';
    return !namespace.value.deletedAt && !namesTenant(namespace.value, tenant);
  });
}

/**
 * While a Tenant is being deleted, Capsule maintains and acts on only `status.spaces`, so only its entries are pruned.
 */
export function prunableEntries(tenant: Tenant, lookups: NamespaceLookups): string[] {
  const spaces = new Set(tenant.spaces.map(({ name }) => name));
  return staleEntries(tenant, lookups).filter((name) => !tenant.deletedAt || spaces.has(name));
}

export const isMarkedTerminating = ({ spaces }: Tenant, names: readonly string[]): boolean =>
  spaces.some(({ name, conditions }) => conditions?.startsWith('False/Terminating') && names.includes(name));

export function staleFinding(tenant: Tenant, stale: readonly string[]): Finding {
  return finding('TenantStatusStale', refTo(Tenants, tenant), {
    namespaces: [...stale],
    title: `The status of Tenant ${tenant.name} lists namespaces that are gone or are not its own`,
    evidence: [
      fact('names', `The stale entries are: ${someOf(stale)}.`),
      fact(
        'effect',
        "They count against the Tenant's namespace quota, can fail quota syncs on Capsule 0.14.0, and are deleted along with the Tenant.",
      ),
    ],
    steps: [next.repairs('Run tenant-status in enforce mode, or repair it once.', 'tenure doctor --fix')],
  });
}

/** For the audit record: what was read of each namespace. */
export function evidenceOf(names: readonly string[], lookups: NamespaceLookups): Record<string, unknown> {
  const entries = names.map((name) => {
    const namespace = lookups.get(name);
    return [
      name,
      namespace?.state === 'found' ? { uid: namespace.value.uid, owners: namespace.value.tenantOwners } : 'gone',
    ] as const;
  });
  return { namespaces: Object.fromEntries(entries) };
}

/** Takes the names out of both lists and corrects `size`. Every other entry and field stays as it is. */
export function pruneRepair(
  { object: tenant, raw: { status = {} } }: Live<Tenant, RawTenant>,
  stale: readonly string[],
  lookups: NamespaceLookups,
): Repair {
  const gone = new Set(stale);
  const namespaces = status.namespaces?.filter((name) => !gone.has(name));
  const spaces = status.spaces?.filter(({ name }) => !gone.has(name)) ?? [];
  return {
    finding: staleFinding(tenant, stale),
    id: 'tenant status pruned',
    done: 'tenant status pruned',
    summary: `remove ${someOf(stale)} from its status`,
    evidence: evidenceOf(stale, lookups),
    change: {
      verb: 'patch',
      kind: Tenants,
      object: tenant,
      subresource: 'status',
      patch: [
        ...listPatch('/status/namespaces', status.namespaces, namespaces ?? []),
        ...listPatch('/status/spaces', status.spaces, spaces),
        { op: 'add', path: '/status/size', value: (namespaces ?? spaces).length },
      ],
    },
  };
}
