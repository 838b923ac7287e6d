import { Inject, Injectable } from '@nestjs/common';
import type { Snapshot } from '@tenure/bus';
import { known } from '@tenure/errors';
import { CapsuleLeases, MutatingWebhooks, Namespaces, Quotas, Tenants, ValidatingWebhooks } from '@tenure/events';
import type { ObjectId } from '@tenure/kube';
import { CONFIG, on, type Config, type Inspection, type Reconciler, type Trigger, type Verdict } from '@tenure/runtime';
import { Companion } from './companion';
import { tenantsByEntry } from './roster';
import { Sightings } from './sightings';
import { Standalone } from './standalone';
import { ownerNamesOf, quotasByNamespace } from './holdings';

/** What was found and remembered of a Tenant is dropped once its CRD has gone, or it can no longer be read. */
const OUT_OF_SIGHT = new Set(['KindMissing', 'Malformed']);

const named = (name: string): ObjectId => ({ name });
const everyTenant = (_: unknown, view: Snapshot): ObjectId[] => view.list(Tenants);

const STANDALONE_TRIGGERS = [
  on(Quotas, (quota, view) => {
    const home = view.get(Namespaces, named(quota.namespace ?? ''));
    return [...ownerNamesOf(quota).map(named), ...(home.state === 'found' ? home.value.tenantOwners : [])];
  }),
  on(Namespaces, ({ name }, view) => view.find(quotasByNamespace, name).flatMap(ownerNamesOf).map(named)),
  on(ValidatingWebhooks, everyTenant),
  on(MutatingWebhooks, everyTenant),
  on(CapsuleLeases, everyTenant),
];

/** Keeps each Tenant true to its namespaces, beside Capsule or in its place. */
@Injectable()
export class TenantStatus implements Reconciler {
  readonly name = 'tenant';
  readonly subject = Tenants;
  readonly triggers: Trigger[];
  private readonly role: Companion | Standalone;

  constructor(
    @Inject(CONFIG) config: Config,
    sightings: Sightings,
    private readonly companion: Companion,
    standalone: Standalone,
  ) {
    this.role = { companion, standalone }[config.tenants.role];
    this.triggers = [
      on(Namespaces, (namespace, view) => {
        sightings.note(namespace);
        return [...namespace.tenantOwners, ...view.find(tenantsByEntry, namespace.name)];
      }),
      ...(this.role === standalone ? STANDALONE_TRIGGERS : []),
    ];
  }

  async inspect(id: ObjectId, cluster: Inspection): Promise<Verdict> {
    const seen = cluster.get(Tenants, id);
    const tenant = seen.state === 'unknown' && OUT_OF_SIGHT.has(seen.error.reason) ? undefined : known(seen);
    if (tenant) return this.role.inspect(tenant, cluster);
    this.companion.forget(id.name);
    return {};
  }
}
