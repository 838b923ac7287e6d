import { flag, section } from '@tenure/config';
import { Namespaces, Tenants, Volumes } from '@tenure/events';
import { findingsFor } from '@tenure/findings';
import { defineManifest, type ConfigOf } from '@tenure/manifest';

/** Gives each PersistentVolume the label of its Tenant. */
export const manifest = defineManifest({
  name: 'pv-label',
  reconciles: true,
  settings: { pvLabel: section({ overwrite: flag.default(false) }) },
  reasons: { VolumeUnlabelled: 'error', VolumeTenantConflict: 'error', VolumeUnclaimed: 'info' },
  kinds: () => [Volumes, Namespaces, Tenants],
});

export type Config = ConfigOf<typeof manifest>;
export const finding = findingsFor(manifest.reasons);
