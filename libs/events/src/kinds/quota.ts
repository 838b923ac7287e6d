import type { V1ResourceQuota } from '@kubernetes/client-node';
import { resource, type Raw } from '@tenure/kube';
import * as z from 'zod';
import { defineKind, type ObjectOf } from '../kind';
import { quotaSpecFields } from './tenant';

const texts = z.record(z.string(), z.string());

const only = (entries: Record<string, string> = {}, keys: RegExp): Record<string, string> =>
  Object.fromEntries(Object.entries(entries).filter(([key]) => keys.test(key)));

export const Quotas = defineKind({
  ...resource('v1', 'ResourceQuota', 'resourcequotas', 'namespaced'),
  fields: {
    ...quotaSpecFields,
    /** The ownerReferences with all their fields, so that the list can be written back with nothing lost. */
    owners: z.array(
      z.looseObject({
        apiVersion: z.string(),
        kind: z.string(),
        name: z.string(),
        uid: z.string(),
        controller: z.boolean().optional(),
      }),
    ),
    /** Only Capsule's labels and annotations are kept. */
    labels: texts,
    annotations: texts,
    used: texts,
    /**
     * `status.hard`, which Kubernetes updates after each change of limits. It is projected so that the cache has the
     * resourceVersion of that update, or the next write would conflict.
     */
    enforced: texts,
  },
  normalize: ({ metadata, spec, status }: Raw<V1ResourceQuota>) => ({
    ...spec,
    owners: metadata.ownerReferences ?? [],
    labels: only(metadata.labels, /^(projectcapsule\.dev|capsule\.clastix\.io)\//),
    annotations: only(metadata.annotations, /^quota\.capsule\.clastix\.io\/(hard|used)-/),
    used: status?.used ?? {},
    enforced: status?.hard ?? {},
  }),
});

export type Quota = ObjectOf<typeof Quotas>;
