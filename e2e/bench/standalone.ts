// What the scenarios of the standalone role share.
import { Tenants, type RawTenant } from '@tenure/events';
import { resource } from '@tenure/kube';
import { eventually } from '../support/waiting';
import type { Rig } from './rig';

export const QUOTAS = resource('v1', 'ResourceQuota', 'resourcequotas', 'namespaced');
export const STANDALONE = { config: { tenants: { role: 'standalone' } } };
export const POD_LIMIT = 1000;

export const withQuota = (scope: string) => ({
  listed: false,
  spec: { resourceQuotas: { scope, items: [{ hard: { pods: String(POD_LIMIT) } }] } },
});
export const quotaIn = (namespace: string, tenant: string) => ({ namespace, name: `capsule-${tenant}-0` });

export const untilSize = (rig: Rig, name: string, size: number) =>
  eventually(async () => (await rig.client.get<RawTenant>(Tenants, { name })).status?.size === size, {
    timeout: 180_000,
  });
