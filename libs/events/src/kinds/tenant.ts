import { resource, type KubeObject } from '@tenure/kube';
import * as z from 'zod';
import { defineKind, type ObjectOf } from '../kind';

export const CAPSULE_GROUP = 'capsule.clastix.io';
export const TENANT_LABEL = 'capsule.clastix.io/tenant';
export const NUDGED_AT_ANNOTATION = 'tenure.dev/nudged-at';

export interface TenantCondition {
  type: string;
  status: string;
  reason: string;
  message: string;
  lastTransitionTime?: string;
}

export interface RawSpace {
  name: string;
  uid?: string;
  conditions?: TenantCondition[];
}

export interface RawTenant extends KubeObject {
  spec?: { cordoned?: boolean; resourceQuotas?: { scope?: string; items?: unknown[] } };
  status?: {
    state?: string;
    size?: number;
    observedGeneration?: number;
    conditions?: TenantCondition[];
    namespaces?: string[];
    spaces?: RawSpace[];
  };
}

/**
 * `Ready` and `Cordoned` in a few bytes, such as `True/Succeeded False/Active`. Messages and times are left out, so
 * that a Tenant with thousands of namespaces fits in one event, and a message that changes at every write cannot cause
 * a reconcile loop.
 */
export function summarizeConditions(conditions: readonly TenantCondition[] = []): string {
  return ['Ready', 'Cordoned']
    .map((type) => conditions.find((each) => each.type === type))
    .map((condition) => (condition ? `${condition.status}/${condition.reason}` : '-'))
    .join(' ');
}

/** The fields of a ResourceQuota's spec, which is also what an item of a Tenant's `resourceQuotas` is. */
export const quotaSpecFields = {
  hard: z.record(z.string(), z.union([z.string(), z.number().transform(String)])).default({}),
  scopes: z.array(z.string()).default([]),
  scopeSelector: z
    .object({
      matchExpressions: z
        .array(z.object({ scopeName: z.string(), operator: z.string(), values: z.array(z.string()).default([]) }))
        .default([]),
    })
    .default({ matchExpressions: [] }),
};

const TENANTS = resource(`${CAPSULE_GROUP}/v1beta2`, 'Tenant', 'tenants', 'cluster');

export const Tenants = defineKind({
  ...TENANTS,
  custom: true,
  pageSize: 100,
  fields: {
    generation: z.number().optional(),
    nudgedAt: z.string().optional(),
    cordoned: z.boolean().optional(),
    quotaScope: z.enum(['Tenant', 'Namespace']).default('Tenant'),
    quotaItems: z.array(z.object(quotaSpecFields)).default([]),
    state: z.string().optional(),
    size: z.number().optional(),
    observedGeneration: z.number().optional(),
    conditions: z.string().optional(),
    namespaces: z.array(z.string()),
    spaces: z.array(z.object({ name: z.string(), uid: z.string().optional(), conditions: z.string().optional() })),
  },
  normalize: ({ metadata, spec, status = {} }: RawTenant) => ({
    generation: metadata.generation,
    nudgedAt: metadata.annotations?.[NUDGED_AT_ANNOTATION]?.slice(0, 40),
    cordoned: spec?.cordoned,
    quotaScope: spec?.resourceQuotas?.scope,
    quotaItems: spec?.resourceQuotas?.items,
    state: status.state,
    size: status.size,
    observedGeneration: status.observedGeneration,
    conditions: summarizeConditions(status.conditions),
    namespaces: status.namespaces ?? [],
    spaces: (status.spaces ?? []).map(({ name, uid, conditions }) => ({
      name,
      uid,
      conditions: summarizeConditions(conditions),
    })),
  }),
});

/** Read live, and not watched. A Tenant's status grows with its namespaces, and this leaves it out. */
export const TenantIdentities = defineKind({
  ...TENANTS,
  token: 'tenantidentity',
  metadataOnly: true,
  fields: { generation: z.number().optional() },
  normalize: ({ metadata }: KubeObject) => ({ generation: metadata.generation }),
});

export type Tenant = ObjectOf<typeof Tenants>;
export type QuotaItem = Tenant['quotaItems'][number];
