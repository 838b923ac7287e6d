import { DELETION_REASONS, settings, SWEEP_REASONS } from '@tenure/deletion/settings';
import {
  ApiServices,
  ClusterRoleBindings,
  ClusterSecrets,
  Definitions,
  MutatingWebhooks,
  Namespaces,
  ReleasedVolumes,
  RoleBindings,
  Tenants,
  ValidatingWebhooks,
} from '@tenure/events';
import { findingsFor } from '@tenure/findings';
import { defineManifest, type ConfigOf } from '@tenure/manifest';

declare module '@tenure/errors' {
  interface ErrorReasons {
    namespace: 'SecretChanged' | 'Settling';
  }
}

/** Keeps Argo CD's namespace lists working, and explains whatever will not delete. */
export const manifest = defineManifest({
  name: 'namespace',
  reconciles: true,
  settings,
  reasons: {
    ManagedNamespaceMissing: 'error',
    ManagedNamespaceForbidden: 'error',
    ManagedNamespaceInvalid: 'error',
    ManagedNamespaceSuspended: 'info',
    ApplicationRefreshDue: 'info',
    ApplicationRefreshBlocked: 'info',

    ...DELETION_REASONS,
    ...SWEEP_REASONS,
  },
  kinds: ({ argocd }) => [
    ...[
      Namespaces,
      Tenants,
      Definitions,
      ReleasedVolumes,
      ApiServices,
      ValidatingWebhooks,
      MutatingWebhooks,
      ClusterRoleBindings,
      RoleBindings,
    ],
    { kind: ClusterSecrets, namespaces: argocd.namespaces, optional: true },
  ],
  links: [
    ({ reason, namespaces = [] }, find) =>
      reason === 'ManagedNamespaceTerminating'
        ? namespaces.flatMap((name) => find('NamespaceStuck', { kind: 'Namespace', name }))
        : [],
    ({ reason, object }, find) => (reason === 'DependentRemains' ? find('NamespaceStuck', object) : []),
  ],
});

export type Config = ConfigOf<typeof manifest>;
export const finding = findingsFor(manifest.reasons);
export type Reason = keyof typeof manifest.reasons;
