import type { V1PersistentVolume, V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { resource, type Raw } from '@tenure/kube';
import * as z from 'zod';
import { defineKind, IGNORE_ANNOTATION, type Kind, type ObjectOf } from '../kind';
import { TENANT_LABEL } from './tenant';

function otherLabelsOf(labels: Record<string, string> = {}): string[] | undefined {
  const keys = Object.keys(labels).filter((key) => key !== TENANT_LABEL);
  return keys.length > 0 ? keys.sort() : undefined;
}

export const Volumes = defineKind({
  ...resource('v1', 'PersistentVolume', 'persistentvolumes', 'cluster'),
  fields: {
    tenantLabel: z.string().optional(),
    claim: z.object({ namespace: z.string(), name: z.string(), uid: z.string().optional() }).optional(),
    /** The keys of its other labels, only while it is reserved for a claim that it has not been bound to. */
    otherLabels: z.array(z.string()).optional(),
    /** Only the phases that a rule reads, so that binding alone publishes nothing. */
    phase: z.enum(['Released', 'Failed']).optional(),
    /** Its reclaim policy keeps it when its claim goes. */
    retained: z.boolean().optional(),
    /**
     * What a JSON Patch must know of the stored object, and no rule reads. It is missing from events of earlier versions,
     * and for a volume in any other phase.
     */
    layout: z
      .object({
        phase: z.enum(['Pending', 'Available', 'Bound']),
        hasLabels: z.boolean(),
        hasEmptyTenantLabel: z.boolean(),
        hasAnnotations: z.boolean(),
        hasIgnoreAnnotation: z.boolean(),
      })
      .optional()
      .catch(undefined),
  },
  normalize: ({ metadata, spec, status }: Raw<V1PersistentVolume>) => ({
    tenantLabel: metadata.labels?.[TENANT_LABEL] || undefined,
    claim: spec?.claimRef?.namespace ? { ...spec.claimRef, name: spec.claimRef.name ?? '' } : undefined,
    otherLabels: spec?.claimRef && !spec.claimRef.uid ? otherLabelsOf(metadata.labels) : undefined,
    phase: status?.phase === 'Released' || status?.phase === 'Failed' ? status.phase : undefined,
    retained: spec?.persistentVolumeReclaimPolicy === 'Retain' || undefined,
    layout: {
      phase: status?.phase,
      hasLabels: metadata.labels !== undefined,
      hasEmptyTenantLabel: metadata.labels?.[TENANT_LABEL] === '',
      hasAnnotations: metadata.annotations !== undefined,
      hasIgnoreAnnotation: metadata.annotations?.[IGNORE_ANNOTATION] !== undefined,
    },
  }),
});

export type Volume = ObjectOf<typeof Volumes>;

export const ReleasedVolumes: Kind<Volume> = {
  ...Volumes,
  token: 'releasedvolume',
  subset: { of: Volumes, includes: ({ status }: Raw<V1PersistentVolume>) => status?.phase === 'Released' },
};

/** Read live, and not watched. */
export const Claims = defineKind({
  ...resource('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims', 'namespaced'),
  fields: { bound: z.boolean() },
  normalize: ({ status }: Raw<V1PersistentVolumeClaim>) => ({ bound: status?.phase === 'Bound' }),
});

export type Claim = ObjectOf<typeof Claims>;
