import { duration, matching, section } from '@tenure/config';
import {
  Definitions,
  Holds,
  Namespaces,
  TEMPORAL_FINALIZER,
  TemporalClusters,
  TemporalNamespaces,
  TemporalSchedules,
} from '@tenure/events';
import { finalizerSource, findingsFor } from '@tenure/findings';
import { defineManifest, type ConfigOf } from '@tenure/manifest';
import * as z from 'zod';

declare module '@tenure/errors' {
  interface ErrorReasons {
    finalizer:
      | 'AmbiguousCluster'
      | 'CertificateInvalid'
      | 'CertificateMissing'
      | 'Crowded'
      | 'DefinitionDeleting'
      | 'DeletionPending'
      | 'DeletionUnderWay'
      | 'HandshakeFailed'
      | 'InvalidAddress'
      | 'InvalidReference'
      | 'NamespaceIgnored'
      | 'NeverReady'
      | 'NewerParent'
      | 'ProtectedByTwin'
      | 'SlowFrontend'
      | 'Unreadable'
      | 'Unresolvable';
  }
}

/** The findings that can say why the operator's finalizer is still there, the most telling first. */
const WHY_PENDING = [
  'DeletionBlocked',
  'RepairBudgetExhausted',
  'RepairFailed',
  'DeletionPending',
  'FinalizerMismatch',
];

/** Finishes the Temporal deletions that temporal-operator will not, and keeps the ledger of what deletions leaked. */
export const manifest = defineManifest({
  name: 'finalizer',
  reconciles: true,
  settings: {
    temporal: section({
      addresses: z
        .record(
          z.string().regex(/^[a-z0-9-]+\/[a-z0-9.-]+$/, 'must be NAMESPACE/CLUSTER'),
          matching(/^([\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5}$/, 'must be HOST:PORT'),
          { error: 'must map NAMESPACE/CLUSTER to HOST:PORT' },
        )
        .default({}),
      operatorGrace: duration().prefault('1m'),
    }),
  },
  reasons: {
    DeletionPending: 'warning',
    DeletionBlocked: 'error',
    DeletionDestroysData: 'info',
    FinalizerMismatch: 'warning',
    ScheduleRecreated: 'warning',
    ExternalResourceLeft: 'warning',
    ExternalResourceShared: 'warning',
    ExternalResourceMissing: 'error',
  },
  kinds: () => [TemporalClusters, TemporalNamespaces, TemporalSchedules, Definitions, Holds, Namespaces],
  links: [
    ({ source, object }, find) =>
      source === finalizerSource(TEMPORAL_FINALIZER)
        ? WHY_PENDING.flatMap((reason) => find(reason, object)).slice(0, 1)
        : [],
  ],
});

export type Config = ConfigOf<typeof manifest>;
export const finding = findingsFor(manifest.reasons);
