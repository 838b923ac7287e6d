// What the namespace service's manifest takes from this library. It is apart from the index, so that it loads quickly.
import { duration, flag, matching, namespaceNames, section, type Config } from '@tenure/config';
import { findingsFor } from '@tenure/findings';
import * as z from 'zod';
import { catalogueEntry } from './catalogue/schema';
import { sweepsSetting } from './sweep/settings';

export { SWEEP_REASONS } from './sweep/settings';

declare module '@tenure/errors' {
  interface ErrorReasons {
    deletion: 'AccountMissing' | 'OwnCredential' | 'ReviewFailed';
  }
}

export const settings = {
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
  sweeps: sweepsSetting,
};

export type DeletionConfig = Config & z.output<z.ZodObject<typeof settings>>;

export const DELETION_REASONS = {
  ManagedNamespaceTerminating: 'warning',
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
  ClaimStuck: 'error',
  FinalizerAbandoned: 'warning',
  HelmReleaseOrphaned: 'warning',
} as const;

export const finding = findingsFor(DELETION_REASONS);
export type Reason = keyof typeof DELETION_REASONS;
