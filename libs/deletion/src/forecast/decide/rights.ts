// Which objects in the namespace give someone their rights.
import type { V1RoleBinding } from '@kubernetes/client-node';
import type { Raw } from '@tenure/kube';
import type { Item } from '../../read/item';
import type { Caller } from '../facts';
import { refIn } from '../marks';
import type { Relations } from './relations';

const RBAC = 'rbac.authorization.k8s.io';
export const ROLE_BINDINGS = `rolebindings.${RBAC}`;

export const accountIdentity = (namespace: string, account: string): Caller => ({
  user: `system:serviceaccount:${namespace}:${account}`,
  groups: [`system:serviceaccounts:${namespace}`],
});

/** The RoleBindings and Roles of an identity, and its ServiceAccount. An unknown identity may use any of the bindings. */
export function rightsOf(identity: Caller | undefined, relations: Relations): Item[] {
  const { name: home } = relations;
  const bindings = relations.ofKind(ROLE_BINDINGS).flatMap((item) => {
    const { subjects, roleRef } = item.object as Partial<Raw<V1RoleBinding>>;
    const applies = subjects?.some(({ kind, name, namespace = home }) => {
      if (!identity) return true;
      if (kind === 'Group') return identity.groups.includes(name);
      return identity.user === (kind === 'User' ? name : accountIdentity(namespace, name).user);
    });
    if (!applies) return [];
    return [item, ...(roleRef?.kind === 'Role' ? relations.find(refIn(RBAC, 'Role', home, roleRef.name)) : [])];
  });
  const [, , namespace, account = ''] = identity?.user.split(':') ?? [];
  return [...bindings, ...(namespace === home ? relations.find(refIn('', 'ServiceAccount', home, account)) : [])];
}
