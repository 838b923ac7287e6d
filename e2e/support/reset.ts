import { Namespaces, Tenants, Volumes } from '@tenure/events';
import { namespace, tenant, TENANT_LABEL, volume } from '@tenure/sandbox';
import type { Sandbox } from './sandbox';

/**
 * Deletes every volume and Tenant, for a test that needs a cluster with no findings. It works without the controller
 * manager, so namespaces are not deleted. They only leave their Tenants.
 */
export async function removeTenantsAndVolumes(sandbox: Sandbox) {
  for (const { metadata } of await sandbox.client.list(Volumes)) {
    await sandbox.patch(volume(metadata.name), { metadata: { finalizers: null } });
    await sandbox.remove(volume(metadata.name));
  }
  const noTenant = { metadata: { ownerReferences: null, labels: { [TENANT_LABEL]: null } } };
  for (const { metadata } of await sandbox.client.list(Namespaces))
    if (metadata.ownerReferences) await sandbox.patch(namespace(metadata.name), noTenant);
  for (const { metadata } of await sandbox.client.list(Tenants)) await sandbox.remove(tenant(metadata.name));
}
