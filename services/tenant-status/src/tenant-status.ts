import { Inject, Injectable } from '@nestjs/common';
import type { CacheReader } from '@tenure/bus';
import { CONFIG } from '@tenure/config';
import { on, type Context, type Reconciler, type Trigger, type Verdict } from '@tenure/controller';
import { known, type ErrorReason } from '@tenure/errors';
import { CapsuleLeases, MutatingWebhooks, Namespaces, Quotas, Tenants, ValidatingWebhooks } from '@tenure/events';
import type { ObjectId } from '@tenure/kube';
import { Companion } from './companion';
import { ownerNamesOf, quotasByNamespace } from './snapshot';
import type { Config } from './manifest';
import { tenantsByEntry } from './namespace-lookups';
import { NamespaceVersions } from './namespace-versions';
import { Standalone, type TenantState } from './standalone';

/** A Tenant's findings and memory are dropped once its CRD has gone, or it can no longer be parsed. */
const OUT_OF_SIGHT = new Set<ErrorReason>(['KindMissing', 'Malformed']);

const named = (name: string): ObjectId => ({ name });
const everyTenant = (_: unknown, cache: CacheReader): ObjectId[] => cache.list(Tenants);

const STANDALONE_TRIGGERS = [
  on(Quotas, (quota, cache) => {
    const home = cache.get(Namespaces, named(quota.namespace ?? ''));
    return [...ownerNamesOf(quota).map(named), ...(home.state === 'found' ? home.value.tenantOwners : [])];
  }),
  on(Namespaces, ({ name }, cache) => cache.find(quotasByNamespace, name).flatMap(ownerNamesOf).map(named)),
  on(ValidatingWebhooks, everyTenant),
  on(MutatingWebhooks, everyTenant),
  on(CapsuleLeases, everyTenant),
];

/** Keeps each Tenant's status in line with its namespaces, beside Capsule or in its place. */
@Injectable()
export class TenantStatus implements Reconciler<TenantState> {
  readonly name = 'tenant';
  readonly kind = Tenants;
  readonly triggers: Trigger[];
  private readonly role: Companion | Standalone;

  constructor(
    @Inject(CONFIG) config: Config,
    versions: NamespaceVersions,
    private readonly companion: Companion,
    standalone: Standalone,
  ) {
    this.role = { companion, standalone }[config.tenants.role];
    this.triggers = [
      on(Namespaces, (namespace, cache) => {
        versions.note(namespace);
        return [...namespace.tenantOwners, ...cache.find(tenantsByEntry, namespace.name)];
      }),
      ...(this.role === standalone ? STANDALONE_TRIGGERS : []),
    ];
  }

  newState(): TenantState {
    return {};
  }

  async inspect(id: ObjectId, context: Context, state: TenantState): Promise<Verdict> {
    const seen = context.get(Tenants, id);
    const tenant = seen.state === 'unknown' && OUT_OF_SIGHT.has(seen.error.reason) ? undefined : known(seen);
    if (tenant) return this.role.inspect(tenant, context, state);
    this.companion.forget(id.name);
    return {};
  }
}
