// Decides which objects of a lost Helm release nothing can be using. Only those get a command that deletes them.
import type { V1RoleBinding } from '@kubernetes/client-node';
import { describeRef } from '@tenure/findings';
import type { KubeObject, Raw } from '@tenure/kube';
import { mayHoldData } from '../forecast/decide/consequences';
import { keeperOf } from '../forecast/marks';
import { isOneOf, type Item } from '../read/item';

export type RawBinding = Raw<V1RoleBinding>;

const RBAC = 'rbac.authorization.k8s.io';
export const isBinding = (item: Item): boolean => isOneOf(item, `rolebindings.${RBAC}`, `clusterrolebindings.${RBAC}`);
export const isRole = (item: Item): boolean => isOneOf(item, `roles.${RBAC}`, `clusterroles.${RBAC}`);

/** `kept` is left on purpose, and `data` may hold data. `used` shows a user, and of `unknown` Tenure cannot tell. */
export interface Use {
  state: 'kept' | 'data' | 'used' | 'unknown' | 'unused';
  /** For `used`: a few words that follow the object's name. */
  by?: string;
}

export interface Rights {
  /** Every binding in the cluster. */
  bindings: RawBinding[];
  /** Whether some ClusterRole takes in the rules of ClusterRoles with these labels. */
  isAggregated: (labels: Record<string, string> | undefined) => boolean;
  /** The ClusterRoles that Capsule binds in each namespace of a Tenant, even if the Tenant has none yet. */
  tenantRoles: { tenant: string; role: string }[];
}

interface TenantSpec {
  owners?: { clusterRoles?: string[] }[];
  additionalRoleBindings?: { clusterRoleName: string }[];
}

export function rolesOfTenant({ metadata, spec }: KubeObject & { spec?: TenantSpec }): Rights['tenantRoles'] {
  const roles = [
    ...(spec?.owners ?? []).flatMap(({ clusterRoles }) => clusterRoles ?? []),
    ...(spec?.additionalRoleBindings ?? []).map(({ clusterRoleName }) => clusterRoleName),
  ];
  return roles.map((role) => ({ tenant: metadata.name, role }));
}

const servesOnly = (home: string, { subjects = [] }: RawBinding): boolean =>
  subjects.every(({ kind, namespace }) => kind === 'ServiceAccount' && namespace === home);

/** `home` is the namespace that has gone. `rights` is not set if they could not all be read. */
export function useOf(item: Item, home: string, rights: Rights | undefined): Use {
  const { annotations, labels, name, namespace, uid } = item.object.metadata;
  if (annotations?.['helm.sh/resource-policy'] === 'keep') return { state: 'kept' };
  if (mayHoldData(item)) return { state: 'data' };
  const keeper = keeperOf(item);
  if (keeper) return { state: 'used', by: `is managed by ${keeper}` };
  if (!rights) return { state: 'unknown' };
  if (isBinding(item)) {
    const binding = rights.bindings.find(({ metadata }) => metadata.uid === uid);
    if (!binding) return { state: 'unknown' };
    return servesOnly(home, binding) ? { state: 'unused' } : { state: 'used', by: 'gives rights to other subjects' };
  }
  if (!isRole(item)) return { state: 'unknown' };
  const user = rights.bindings.find(
    (each) =>
      each.roleRef.kind === item.type.kind &&
      each.roleRef.name === name &&
      (namespace === undefined || each.metadata.namespace === namespace) &&
      !servesOnly(home, each),
  );
  if (user) {
    const kind = user.metadata.namespace ? 'RoleBinding' : 'ClusterRoleBinding';
    return { state: 'used', by: `is bound by ${describeRef({ kind, ...user.metadata })}` };
  }
  const tenant = namespace === undefined && rights.tenantRoles.find(({ role }) => role === name)?.tenant;
  if (tenant) return { state: 'used', by: `is named by Tenant ${tenant}` };
  if (namespace === undefined && rights.isAggregated(labels))
    return { state: 'used', by: 'is part of an aggregated ClusterRole' };
  return { state: 'unused' };
}
