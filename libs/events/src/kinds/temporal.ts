import { resource, type KubeObject } from '@tenure/kube';
import * as z from 'zod';
import { defineKind, type ObjectOf } from '../kind';

export const TEMPORAL_FINALIZER = 'deletion.finalizers.temporal.io';
export const FORCE_DELETE_ANNOTATION = 'temporal.io/force-delete';

const API_VERSION = 'temporal.io/v1beta1';
/** Longer than any name, so a reference that is cut short still names nothing. */
const REFERENCE_LIMIT = 300;

interface WithConditions extends KubeObject {
  status?: {
    conditions?: { type: string; status: string; lastTransitionTime?: string; observedGeneration?: number }[];
  };
}

const conditionOf = ({ status }: WithConditions, type: string) =>
  status?.conditions?.find((each) => each.type === type);

interface RawCluster extends WithConditions {
  spec?: {
    mTLS?: { provider?: string; frontend?: { enabled?: boolean } };
    services?: { frontend?: { port?: number }; internalFrontend?: { enabled?: boolean; port?: number } };
  };
}

/**
 * How to connect to a Temporal cluster, and whether it is Ready. The operator does nothing on a cluster that is not.
 */
export const TemporalClusters = defineKind({
  ...resource(API_VERSION, 'TemporalCluster', 'temporalclusters', 'namespaced'),
  custom: true,
  pageSize: 100,
  fields: {
    frontendPort: z.number().optional(),
    /** Present when the frontend demands mutual TLS. */
    mtlsProvider: z.string().optional(),
    /** Present when it is enabled. */
    internalFrontend: z.object({ port: z.number().optional() }).optional(),
    ready: z.boolean().optional(),
    readinessChangedAt: z.string().optional(),
  },
  normalize: ({ spec: { mTLS, services } = {}, ...raw }: RawCluster) => ({
    ready: conditionOf(raw, 'Ready')?.status === 'True',
    readinessChangedAt: conditionOf(raw, 'Ready')?.lastTransitionTime,
    frontendPort: services?.frontend?.port,
    mtlsProvider: mTLS?.frontend?.enabled ? mTLS.provider || 'cert-manager' : undefined,
    internalFrontend: services?.internalFrontend?.enabled ? services.internalFrontend : undefined,
  }),
});

export type TemporalCluster = ObjectOf<typeof TemporalClusters>;

interface RawResource extends WithConditions {
  spec?: { allowDeletion?: boolean } & Partial<
    Record<'clusterRef' | 'namespaceRef', { name?: string; namespace?: string }>
  >;
}

/**
 * The operator never clears `ReconcileError`, so only one of the current generation counts. Deleting an object raises
 * its generation.
 */
function hasFailed(raw: WithConditions): boolean {
  const error = conditionOf(raw, 'ReconcileError');
  return error?.status === 'True' && error.observedGeneration === raw.metadata.generation;
}

/** The operator never clears `Ready` either. The deletion's own rise in the generation is no change. */
function changedSinceReady(raw: WithConditions): boolean {
  const { generation = 0, deletionTimestamp } = raw.metadata;
  return (conditionOf(raw, 'Ready')?.observedGeneration ?? generation) < generation - (deletionTimestamp ? 1 : 0);
}

/** Tenure's own condition is not projected, so that writing it causes no event. */
const temporalResource = (kind: string, reference: 'clusterRef' | 'namespaceRef') =>
  defineKind({
    ...resource(API_VERSION, kind, `${kind.toLowerCase()}s`, 'namespaced'),
    custom: true,
    fields: {
      finalizers: z.array(z.string()),
      allowDeletion: z.boolean(),
      forced: z.boolean(),
      /** A namespace's `clusterRef` or a schedule's `namespaceRef`. The CRDs accept any text here, and none. */
      parent: z.object({ name: z.string(), namespace: z.string().optional() }),
      /** The operator has marked it Ready, which means that it once reached the server. */
      provisioned: z.boolean().optional(),
      /** Its spec has changed since the operator marked it Ready, so it may now name something else. */
      changedSinceReady: z.boolean().optional(),
      /** The operator has reported an error for this generation. It does not try again by itself. */
      operatorFailed: z.boolean().optional(),
    },
    normalize: ({ metadata, spec, status }: RawResource) => ({
      provisioned: conditionOf({ metadata, status }, 'Ready')?.status === 'True' || undefined,
      changedSinceReady: changedSinceReady({ metadata, status }) || undefined,
      operatorFailed: hasFailed({ metadata, status }) || undefined,
      finalizers: metadata.finalizers ?? [],
      allowDeletion: spec?.allowDeletion ?? false,
      forced: metadata.annotations?.[FORCE_DELETE_ANNOTATION]?.trim().toLowerCase() === 'true',
      parent: {
        name: spec?.[reference]?.name?.slice(0, REFERENCE_LIMIT) ?? '',
        namespace: spec?.[reference]?.namespace?.slice(0, REFERENCE_LIMIT) || undefined,
      },
    }),
  });

export const TemporalNamespaces = temporalResource('TemporalNamespace', 'clusterRef');
export const TemporalSchedules = temporalResource('TemporalSchedule', 'namespaceRef');

/** A TemporalNamespace or a TemporalSchedule: an object that stands for something on a Temporal server. */
export type TemporalResource = ObjectOf<typeof TemporalNamespaces>;
