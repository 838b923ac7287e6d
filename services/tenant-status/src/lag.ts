import type { Repair } from '@tenure/controller';
import { Namespaces, NUDGED_AT_ANNOTATION, Tenants, type Namespace, type Tenant } from '@tenure/events';
import { fact, kubectl, next, refTo, type Finding } from '@tenure/findings';
import { someOf } from '@tenure/text';
import { finding } from './manifest';
import { membersOf, type NamespaceLookups } from './namespace-lookups';

export const LAG_MS = 60_000;
export const NUDGE_INTERVAL_MS = 5 * 60_000;

/** The Tenant's members that `status.namespaces` or `status.spaces` lacks. Capsule had no `spaces` before 0.11. */
export function unlisted(tenant: Tenant, lookups: NamespaceLookups): Namespace[] {
  // Capsule stops refreshing the list of a Tenant that is being deleted.
  if (tenant.deletedAt) return [];
  const [namespaces, spaces] = [new Set(tenant.namespaces), new Set(tenant.spaces.map(({ name }) => name))];
  return membersOf(tenant, lookups).filter(
    ({ name, deletedAt }) => !deletedAt && (!namespaces.has(name) || (spaces.size > 0 && !spaces.has(name))),
  );
}

/**
 * How long until Capsule may be nudged again. A time that cannot be read, or is far ahead, counts as no earlier nudge.
 */
export function untilNextNudge({ nudgedAt = '' }: Tenant, now: number): number {
  const ago = now - Date.parse(nudgedAt);
  return Math.abs(ago) < NUDGE_INTERVAL_MS ? NUDGE_INTERVAL_MS - ago : 0;
}

/** Times how long each namespace has been missing from its Tenant's status. The cluster stores no such time. */
export class LagClock {
  /** Deadlines by namespace UID. There is one entry for each Tenant, which `forget` removes when the Tenant goes. */
  private readonly tenants = new Map<string, Map<string, number>>();

  /** When each of `missing` becomes overdue. One that was `wronglyPruned` is overdue at once. */
  deadlines(
    tenant: Tenant,
    missing: readonly Namespace[],
    wronglyPruned: readonly string[],
    now: number,
  ): { namespace: Namespace; at: number }[] {
    const earlier = this.tenants.get(tenant.name);
    // At this replica's first check, or if another replica has already nudged, the lag is counted from the namespace's
    // creation.
    const byAge = !earlier || untilNextNudge(tenant, now) > 0;
    const deadlines = missing.map((namespace) => {
      const born = Math.max(Date.parse(namespace.createdAt), Date.parse(tenant.createdAt));
      const fresh = wronglyPruned.includes(namespace.name) ? now : (byAge ? born : now) + LAG_MS;
      return { namespace, at: Math.min(fresh, earlier?.get(namespace.uid) ?? Infinity) };
    });
    this.tenants.set(tenant.name, new Map(deadlines.map(({ namespace, at }) => [namespace.uid, at])));
    return deadlines;
  }

  forget(name: string): void {
    this.tenants.delete(name);
  }
}

/**
 * Every Capsule version reconciles a Tenant when one of its namespaces changes. Tenure may not patch one, but a person
 * may.
 */
function wakeCommand(namespace: Namespace): string {
  const annotate = (...words: string[]): string => kubectl('annotate', Namespaces, namespace, ...words);
  // The annotation is removed again, so that the command changes the namespace however often it is run.
  return `${annotate('tenure.dev/nudge=now', '--overwrite')} && ${annotate('tenure.dev/nudge-')}`;
}

export function laggingFinding(tenant: Tenant, late: readonly Namespace[]): Finding {
  const sorted = late.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const names = sorted.map(({ name }) => name);
  return finding('TenantStatusLagging', refTo(Tenants, tenant), {
    namespaces: names,
    title: `Capsule has not added new namespaces to the status of Tenant ${tenant.name}`,
    evidence: [
      fact(
        'effect',
        `The status lacks namespaces that belong to the Tenant, so they may have no quota: ${someOf(names)}.`,
      ),
    ],
    steps: [
      next.reads('Check that Capsule is running.', 'kubectl get deployments -A -l app.kubernetes.io/name=capsule'),
      sorted[0] &&
        next.repairs(
          'Capsule 0.12 ignores the annotation that Tenure sets on the Tenant, but reacts to a change of the namespace.',
          wakeCommand(sorted[0]),
        ),
      next.repairs('If this cluster has no Capsule controller, set tenants.role to standalone.'),
    ],
  });
}

/**
 * A nudge makes Capsule reconcile the Tenant. From 0.13 on any change of an annotation does that, and a status write
 * does not.
 */
export function nudgeRepair(tenant: Tenant, late: readonly Namespace[]): Repair {
  return {
    finding: laggingFinding(tenant, late),
    id: 'capsule nudged',
    done: 'capsule nudged',
    summary: 'annotate it, so that Capsule looks at it again',
    evidence: { unlisted: late.map(({ name }) => name), lastNudge: tenant.nudgedAt },
    change: {
      verb: 'patch',
      kind: Tenants,
      object: tenant,
      patch: (now: string) => ({ metadata: { annotations: { [NUDGED_AT_ANNOTATION]: now } } }),
    },
  };
}
