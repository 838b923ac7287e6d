import { soleTenantOwner, Tenants, type Namespace } from '@tenure/events';
import { kubectl, refTo } from '@tenure/findings';
import type { KubeObject } from '@tenure/kube';
import { someOf } from '@tenure/text';
import type { Item } from '../read/item';
import type { Evidence } from '../read/evidence';
import { ofKind } from './inventory';
import type { Risk } from './risk';

/** The garbage collector deletes a namespace with its Tenant, although nobody asked for that namespace to go. */
export async function unprotectedTenant(evidence: Evidence, namespace: Namespace, items: Item[]): Promise<Risk[]> {
  const owner = soleTenantOwner(namespace);
  if (!owner || evidence.context.get(Tenants, owner).state !== 'found') return [];
  const tenant = await evidence.get<KubeObject & { spec?: { preventDeletion?: boolean } }>(Tenants, owner);
  if (tenant.state !== 'found' || tenant.value.spec?.preventDeletion) return [];
  const claims = someOf(ofKind(items, 'persistentvolumeclaims').map(({ object }) => object.metadata.name));
  const patch = JSON.stringify({ spec: { preventDeletion: true } });
  return [
    {
      object: refTo(Tenants, owner),
      severity: 'info',
      message: `It has no spec.preventDeletion. Removing it, or reinstalling its CRD, deletes namespace ${namespace.name}${claims && ` and claim ${claims}`}.`,
      remedy: `Never delete the CRD while Tenants exist. To have Capsule refuse the deletion of this one: ${kubectl('patch', Tenants, owner, '--type=merge', '-p', patch)}`,
    },
  ];
}
