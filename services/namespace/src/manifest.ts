import { duration, flag, matching, namespaceNames, section } from '@tenure/config';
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
import * as z from 'zod';
import { catalogueEntry } from './finalizers/catalogue-schema';

declare module '@tenure/errors' {
  interface ErrorReasons {
    namespace: 'AccountMissing' | 'OwnCredential' | 'ReviewFailed' | 'SecretChanged' | 'Settling';
  }
}

/** Keeps Argo CD's namespace lists working, and explains whatever will not delete. */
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
    finalizers: z.array(catalogueEntry, { error: 'must be a list of catalogue entries' }).default([]),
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
    DeletionStuck: 'warning',
    ApiServiceUnavailable: 'error',
    DanglingReference: 'warning',
    OrphanedObject: 'warning',
    DeletionRisk: 'warning',
    NamespaceControllerStalled: 'error',
    FinalizerPending: 'error',
    DependentRemains: 'error',
    DependencyMissing: 'error',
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
