import type { RbacV1Subject, V1RoleBinding } from '@kubernetes/client-node';
import { isNamespaceName, resource, type Raw } from '@tenure/kube';
import * as z from 'zod';
import { defineKind, type ObjectOf } from '../kind';

const BUILT_IN_LABELS = [
  'kubernetes.io/bootstrapping',
  'addonmanager.kubernetes.io/mode',
  'eks.amazonaws.com/component',
];

/** The namespace whose ServiceAccounts a subject means, in any of the three ways to write that. */
function homeOf({ kind, name, namespace }: RbacV1Subject): string | undefined {
  if (kind === 'ServiceAccount') return namespace;
  return (kind === 'User' ? /^system:serviceaccount:([^:]+):[^:]+$/ : /^system:serviceaccounts:([^:]+)$/).exec(
    name,
  )?.[1];
}

/**
 * A size limit on the subjects of a binding. Anyone who may create a RoleBinding chooses them, and every replica caches
 * them.
 */
const GUEST_BYTES = { namespaced: 64 * 1024, cluster: Infinity };

function atMost<T>(bytes: number, guests: T[]): T[] {
  if (JSON.stringify(guests).length <= bytes) return guests;
  throw new Error(`its subjects from other namespaces are over the limit of ${bytes / 1024} KiB`);
}

const bindings = (kind: string, scope: 'namespaced' | 'cluster') =>
  defineKind({
    ...resource('rbac.authorization.k8s.io/v1', kind, `${kind.toLowerCase()}s`, scope),
    fields: {
      role: z.object({ kind: z.string(), name: z.string() }),
      /** Installed with the cluster, which may bind accounts of add-ons that were never turned on. */
      builtIn: z.boolean().optional(),
      /** Only subjects that live in a namespace other than the binding's own. `index` is the place among all subjects. */
      guests: z.array(
        z.object({ kind: z.string(), name: z.string(), namespace: z.string(), index: z.number().optional() }),
      ),
    },
    normalize: ({ metadata, roleRef, subjects }: Raw<V1RoleBinding>) => ({
      role: roleRef,
      builtIn: BUILT_IN_LABELS.some((label) => metadata.labels?.[label]) || undefined,
      guests: atMost(
        GUEST_BYTES[scope],
        (subjects ?? [])
          .map((subject, index) => ({ ...subject, index, namespace: homeOf(subject) }))
          .filter(({ namespace }) => namespace && namespace !== metadata.namespace && isNamespaceName(namespace)),
      ),
    }),
  });

export const ClusterRoleBindings = bindings('ClusterRoleBinding', 'cluster');
export const RoleBindings = bindings('RoleBinding', 'namespaced');

export type Binding = ObjectOf<typeof RoleBindings>;
