import { groupOf, resource, type KubeObject } from '@tenure/kube';
import * as z from 'zod';
import { defineKind, type ObjectOf } from '../kind';
import { CAPSULE_GROUP, TENANT_LABEL, type Tenant } from './tenant';

export const MANAGED_BY_LABEL = 'argocd.argoproj.io/managed-by';

export const Namespaces = defineKind({
  ...resource('v1', 'Namespace', 'namespaces', 'cluster'),
  fields: {
    tenantOwners: z.array(z.object({ name: z.string(), uid: z.string() })),
    tenantLabel: z.string().optional(),
    /** The namespace of the Argo CD in whose list argocd-operator keeps this one. */
    argocdManagedBy: z.string().optional(),
  },
  normalize: ({ metadata }: KubeObject) => ({
    tenantOwners: (metadata.ownerReferences ?? []).filter(
      ({ kind, apiVersion }) => kind === 'Tenant' && groupOf(apiVersion) === CAPSULE_GROUP,
    ),
    tenantLabel: metadata.labels?.[TENANT_LABEL],
    argocdManagedBy: metadata.labels?.[MANAGED_BY_LABEL],
  }),
});

export type Namespace = ObjectOf<typeof Namespaces>;

/** The namespace's Tenant ownerReference, if it has exactly one. */
export function soleTenantOwner({ tenantOwners }: Namespace): { name: string; uid: string } | undefined {
  return tenantOwners.length === 1 ? tenantOwners[0] : undefined;
}

/**
 * A namespace belongs to a Tenant only if its sole Tenant ownerReference has that name and UID. Labels and status lists
 * do not count.
 */
export function belongsTo(namespace: Namespace, tenant: Pick<Tenant, 'name' | 'uid'>): boolean {
  const owner = soleTenantOwner(namespace);
  return owner?.name === tenant.name && owner.uid === tenant.uid;
}
