import { duration, flag, matching, namespaceNames, section } from '@tenure/config';
import {
  ApiServices,
  ClusterRoleBindings,
  ClusterSecrets,
  Definitions,
  MutatingWebhooks,
  Namespaces,
  RoleBindings,
  Tenants,
  ValidatingWebhooks,
  Volumes,
} from '@tenure/events';
import { findingsFor } from '@tenure/findings';
import { defineManifest, type ConfigOf } from '@tenure/manifest';

declare module '@tenure/errors' {
  interface ErrorReasons {
    namespace: 'AccountMissing' | 'OwnCredential' | 'ReviewFailed' | 'SecretChanged' | 'Settling';
  }
}

/** Keeps Argo CD's namespace lists working, and explains namespaces that will not go. */
export const manifest = defineManifest({
  name: 'namespace',
  reconciles: true,
  settings: {
    argocd: section({
      namespaces: namespaceNames.default(['argocd']),
      serviceAccount: matching(/^[a-z0-9][a-z0-9.-]*$/, 'must be a ServiceAccount name').default(
        'argocd-application-controller',
      ),
      minEditInterval: duration().prefault('30s'),
      useClusterCredentials: flag.default(false),
    }),
    stuckAfter: duration().prefault('2m'),
  },
  reasons: {
    ManagedNamespaceMissing: 'error',
    ManagedNamespaceTerminating: 'warning',
    ManagedNamespaceForbidden: 'error',
    ManagedNamespaceInvalid: 'error',
    ManagedNamespaceSuspended: 'info',
    ApplicationRefreshDue: 'info',
    ApplicationRefreshBlocked: 'info',

    NamespaceStuck: 'error',
    ApiServiceUnavailable: 'error',
    DanglingReference: 'warning',
    OrphanedObject: 'warning',
    DeletionRisk: 'warning',
    NamespaceControllerStalled: 'error',
    FinalizerPending: 'error',
    ConversionWebhookFailing: 'error',
    AdmissionBlocking: 'error',
    PodNotTerminating: 'error',
    VolumeInUse: 'error',
    ContentDeletionFailed: 'error',
  },
  kinds: ({ argocd }) => [
    ...[
      Namespaces,
      Tenants,
      Definitions,
      Volumes,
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
  ],
});

export type Config = ConfigOf<typeof manifest>;
export const finding = findingsFor(manifest.reasons);
export type Reason = keyof typeof manifest.reasons;
