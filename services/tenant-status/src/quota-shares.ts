import { createHash } from 'node:crypto';
import type { Quota, QuotaItem, Tenant } from '@tenure/events';
import type Big from 'big.js';
import { formatQuantity, parseQuantity, ZERO } from '@tenure/kube';

const LONGEST_KEY = 63;

export const QUOTA_TENANT_LABEL = 'projectcapsule.dev/tenant';

export type Usage = Pick<Quota, 'name' | 'namespace' | 'used'>;

/** One resource whose limit all of a Tenant's namespaces share. */
export interface Pool {
  resource: string;
  /** The limit as the Tenant spells it. */
  spelling: string;
  limit: Big;
  used: Big;
  usedBy: ReadonlyMap<string, Big>;
}

/** One item of `spec.resourceQuotas`, worked out for the whole Tenant. */
export interface Allowance {
  /** The name of its ResourceQuota, which is the same in every namespace. */
  name: string;
  item: QuotaItem;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  /** Empty at Namespace scope. */
  pools: Pool[];
  /** Why no quota can be made from it. */
  fault: string | undefined;
}

const prefixOf = (tenant: Tenant): string => `capsule-${tenant.name}-`;

export const isNamedFor = ({ name }: Quota, tenant: Tenant): boolean =>
  name.startsWith(prefixOf(tenant)) && /^\d+$/.test(name.slice(prefixOf(tenant).length));

function annotationKey(figure: 'hard' | 'used', resource: string): string {
  const [prefix, suffix] = [`quota.capsule.clastix.io/${figure}-`, resource.replaceAll('/', '_')];
  return (
    prefix + (prefix.length + suffix.length > LONGEST_KEY ? createHash('md5').update(suffix).digest('hex') : suffix)
  );
}

function poolOf(resource: string, spelling: string, usage: readonly Usage[]): Pool {
  const usedBy = new Map(
    usage.map(({ namespace = '', used }) => [namespace, parseQuantity(used[resource] ?? '0') ?? ZERO]),
  );
  const used = [...usedBy.values()].reduce((sum, each) => sum.plus(each), ZERO);
  return { resource, spelling, limit: parseQuantity(spelling) ?? ZERO, used, usedBy };
}

export function allowancesOf(tenant: Tenant, usage: readonly Usage[]): Allowance[] {
  return tenant.quotaItems.map((item, index) => {
    const name = `${prefixOf(tenant)}${index}`;
    const limits = Object.entries(item.hard);
    const invalid = limits.find(([, spelling]) => !parseQuantity(spelling)?.gte(0));
    const counted = usage.filter((quota) => quota.name === name);
    const shared = tenant.quotaScope === 'Tenant' && !invalid;
    const pools = shared ? limits.map(([resource, spelling]) => poolOf(resource, spelling, counted)) : [];
    const annotations = pools.flatMap(({ resource, spelling, limit, used }): [string, string][] => [
      [annotationKey('hard', resource), formatQuantity(limit, spelling)],
      [annotationKey('used', resource), formatQuantity(used, spelling)],
    ]);
    return {
      name,
      item,
      pools,
      labels: {
        [QUOTA_TENANT_LABEL]: tenant.name,
        'projectcapsule.dev/managed-by': 'controller',
        'capsule.clastix.io/resource-quota': String(index),
      },
      annotations: Object.fromEntries(annotations),
      fault:
        invalid &&
        `spec.resourceQuotas.items[${index}] limits ${invalid[0]} to "${invalid[1].slice(0, 80)}", which is not a quantity from 0 to 2^63 - 1`,
    };
  });
}

/** At Tenant scope, each namespace keeps what it uses and is offered all that is left. No resource affects another. */
export function hardFor({ item, pools }: Allowance, namespace: string): Record<string, string> {
  const shares = pools.map(({ resource, spelling, limit, used, usedBy }): [string, string] => {
    const left = used.lt(limit) ? limit.minus(used) : ZERO;
    return [resource, formatQuantity(left.plus(usedBy.get(namespace) ?? ZERO), spelling)];
  });
  return { ...item.hard, ...Object.fromEntries(shares) };
}
