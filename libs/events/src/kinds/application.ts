import { resource, type KubeObject } from '@tenure/kube';
import * as z from 'zod';
import { defineKind, type ObjectOf } from '../kind';
import { serverAddress } from './cluster-secret';

export const REFRESH_ANNOTATION = 'argocd.argoproj.io/refresh';
export const REFRESHED_ANNOTATION = 'tenure.dev/refreshed-for';

interface RawApplication extends KubeObject {
  spec?: { destination?: { server?: string; name?: string } };
  status?: { conditions?: { type?: string; message?: string }[] };
}

/** An Argo CD Application. Read live, and not watched. */
export const Applications = defineKind({
  ...resource('argoproj.io/v1alpha1', 'Application', 'applications', 'namespaced'),
  custom: true,
  pageSize: 50,
  fields: {
    server: z.string().optional(),
    clusterName: z.string().optional(),
    /** Why its last comparison, or its deletion, failed. */
    errors: z.array(z.string()),
    /** Argo CD removes the request once it has served it. */
    refreshRequested: z.boolean(),
    refreshedFor: z.string().optional(),
  },
  normalize: ({ metadata, spec, status }: RawApplication) => ({
    server: spec?.destination?.server ? serverAddress(spec.destination.server) : undefined,
    clusterName: spec?.destination?.name,
    errors: (status?.conditions ?? [])
      .filter(({ type = '' }) => ['ComparisonError', 'UnknownError', 'DeletionError'].includes(type))
      .map(({ message }) => message ?? ''),
    refreshedFor: metadata.annotations?.[REFRESHED_ANNOTATION],
    refreshRequested: metadata.annotations?.[REFRESH_ANNOTATION] !== undefined,
  }),
});

export type Application = ObjectOf<typeof Applications>;
