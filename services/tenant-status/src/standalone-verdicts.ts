import type { Repair, TimedPatch } from '@tenure/controller';
import { Namespaces, Quotas, TenantIdentities, Tenants, type Tenant } from '@tenure/events';
import { causeOf, fact, kubectl, next, refTo, type Finding } from '@tenure/findings';
import { someOf } from '@tenure/text';
import { finding } from './manifest';
import { formatQuantity } from '@tenure/kube';
import type { Purpose, QuotaChange } from './quota-changes';
import type { Allowance } from './quota-shares';
import type { NamespaceLookups } from './namespace-lookups';
import { evidenceOf, staleFinding } from './stale-entries';
import type { Drift, WantedStatus } from './wanted-status';

const MOST_CAUSES = 20;

/** The command does not know the installation's role, and as a companion it would find nothing to repair. */
const ENFORCE_STEP = next.repairs(
  'Run tenant-status in enforce mode. Or repair it once, with TENURE_TENANTS_ROLE=standalone in your environment.',
  'tenure doctor --fix',
);

const DONE: Record<Purpose, string> = {
  create: 'quota created',
  adopt: 'quota adopted',
  restore: 'quota restored',
  rebalance: 'quota rebalanced',
  remove: 'quota removed',
};

const SUMMARY: Record<Purpose, string> = {
  create: 'create it, with the limits of Tenant',
  adopt: 'give it the owner and the limits of Tenant',
  restore: 'set it back to the limits of Tenant',
  rebalance: 'set it to its share of the limits of Tenant',
  remove: 'delete it, since it does not match a quota that this namespace gets from Tenant',
};

/**
 * The repair has no `undoKey`, so repeated edits of a quota never pause it. Only the Tenant can be marked as ignored,
 * so a namespace cannot opt out of its limits.
 */
export function quotaRepair(
  tenant: Tenant,
  { purpose, namespace, change }: QuotaChange,
  lookups: NamespaceLookups,
): Repair {
  return {
    finding: finding('QuotaOutdated', refTo(Tenants, tenant), {
      namespaces: [namespace],
      title: `The ResourceQuotas of Tenant ${tenant.name} are out of date`,
      evidence: [
        fact('why', 'Some of its ResourceQuotas are missing, left over, or not what spec.resourceQuotas asks for.'),
      ],
      steps: [ENFORCE_STEP],
    }),
    id: `${purpose} quota`,
    done: DONE[purpose],
    summary: `${SUMMARY[purpose]} ${tenant.name}`,
    evidence: { tenantUid: tenant.uid, generation: tenant.generation, ...evidenceOf([namespace], lookups) },
    change,
    owner: tenant,
    ownerKind: TenantIdentities,
  };
}

export function statusRepair(
  tenant: Tenant,
  { added, removed }: Drift,
  patch: TimedPatch,
  lookups: NamespaceLookups,
): Repair {
  const outdated = finding('TenantStatusOutdated', refTo(Tenants, tenant), {
    namespaces: added.toSorted(),
    title: `The status of Tenant ${tenant.name} is out of date`,
    evidence: [
      fact(
        'why',
        added.length > 0
          ? `The status lacks namespaces that belong to the Tenant: ${someOf(added.toSorted())}.`
          : 'Its status does not show the present state of the Tenant and its namespaces.',
      ),
    ],
    steps: [ENFORCE_STEP],
  });
  return {
    finding: removed.length > 0 ? staleFinding(tenant, removed) : outdated,
    otherReasons: added.length > 0 ? [outdated.reason] : [],
    id: 'tenant status updated',
    done: 'tenant status updated',
    summary:
      [
        added.length > 0 && `add ${someOf(added)} to its status`,
        removed.length > 0 && `remove ${someOf(removed)} from its status`,
      ]
        .filter(Boolean)
        .join(', and ') || 'bring its status up to date',
    namespaces: [...added, ...removed],
    evidence: evidenceOf([...added, ...removed], lookups),
    change: { verb: 'patch', kind: Tenants, object: tenant, subresource: 'status', patch },
  };
}

export function syncFailures(tenant: Tenant, { refusals }: WantedStatus): Finding[] {
  const [cause] = refusals.values();
  if (cause === undefined) return [];
  const steps = [
    next.repairs(
      'Correct what the error names, or get whatever refused the write to allow it. Tenure tries again by itself.',
    ),
  ];
  return [
    finding('QuotaSyncFailed', refTo(Tenants, tenant), {
      namespaces: [...refusals.keys()],
      title: `Tenure cannot write the quotas of Tenant ${tenant.name}`,
      evidence: [fact('why', `Its quotas are not in sync in namespace ${someOf([...refusals.keys()])}: ${cause}`)],
      steps,
      causes: [...refusals].slice(0, MOST_CAUSES).map(([name, message]) =>
        causeOf('QuotaSyncFailed', refTo(Namespaces, { name }), {
          title: `A quota in namespace ${name} could not be written`,
          evidence: [fact('error', `The error was: ${message}`)],
          steps,
        }),
      ),
    }),
  ];
}

export function overuse(tenant: Tenant, allowances: readonly Allowance[]): Finding[] {
  const exceeded = allowances.flatMap(({ name, pools }, index) =>
    pools.filter(({ used, limit }) => used.gt(limit)).map((pool) => ({ name, index, ...pool })),
  );
  if (exceeded.length === 0) return [];
  const sums = exceeded.map(
    ({ resource, spelling, used }) => `${resource} ${formatQuantity(used, spelling)} of ${spelling}`,
  );
  const causes = exceeded.flatMap(({ name, resource, spelling, usedBy }) =>
    [...usedBy]
      .filter(([, used]) => used.gt(0))
      .sort(([a, first], [b, second]) => second.cmp(first) || (a < b ? -1 : 1))
      .slice(0, MOST_CAUSES)
      .map(([namespace, used]) =>
        causeOf('QuotaExceeded', refTo(Quotas, { namespace, name }), {
          title: `${namespace} uses ${resource} ${formatQuantity(used, spelling)}`,
          steps: [],
        }),
      ),
  );
  // The tests make the patch fail if anyone has changed the Tenant's spec since.
  const raise = [
    { op: 'test', path: '/metadata/uid', value: tenant.uid },
    { op: 'test', path: '/metadata/generation', value: tenant.generation },
    ...exceeded.map(({ index, resource, spelling, used }) => ({
      op: 'replace',
      path: `/spec/resourceQuotas/items/${index}/hard/${resource.replaceAll('~', '~0').replaceAll('/', '~1')}`,
      value: formatQuantity(used, spelling),
    })),
  ];
  return [
    finding('QuotaExceeded', refTo(Tenants, tenant), {
      title: `Tenant ${tenant.name} uses more than its quota allows`,
      evidence: [
        fact('usage', `Its namespaces together use ${sums.join(', ')}.`),
        fact('effect', 'Nothing is evicted, but the quota admits nothing new.'),
      ],
      steps: [
        next.repairs(
          'Delete what is not needed, or raise the limit to what is in use.',
          kubectl('patch', Tenants, tenant, '--type=json', '-p', JSON.stringify(raise)),
        ),
      ],
      causes,
    }),
  ];
}
