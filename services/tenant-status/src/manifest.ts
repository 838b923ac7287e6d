import { choice, duration, section } from '@tenure/config';
import { CapsuleLeases, MutatingWebhooks, Namespaces, Quotas, Tenants, ValidatingWebhooks } from '@tenure/events';
import { findingsFor } from '@tenure/findings';
import { defineManifest, type ConfigOf } from '@tenure/manifest';

/** Keeps each Tenant's status true to its namespaces, and its quotas too where no Capsule runs. */
export const manifest = defineManifest({
  name: 'tenant-status',
  reconciles: true,
  settings: {
    tenants: section({
      role: choice(['companion', 'standalone']).default('companion'),
      capsuleGrace: duration().prefault('5s'),
    }),
  },
  reasons: {
    TenantStatusStale: 'error',
    TenantStatusOutdated: 'warning',
    TenantStatusLagging: 'warning',
    TenantMembershipBroken: 'warning',
    QuotaOutdated: 'warning',
    QuotaSyncFailed: 'error',
    QuotaExceeded: 'warning',
    RoleConflict: 'warning',
  },
  kinds({ tenants }) {
    // `watch.namespaces` does not apply, because a Tenant's use can only be summed over all of its namespaces.
    const namespaces = tenants.role === 'standalone' ? [undefined] : [];
    return [
      Tenants,
      Namespaces,
      ValidatingWebhooks,
      MutatingWebhooks,
      { kind: Quotas, namespaces },
      { kind: CapsuleLeases, namespaces },
    ];
  },
});

export type Config = ConfigOf<typeof manifest>;
export const finding = findingsFor(manifest.reasons);
