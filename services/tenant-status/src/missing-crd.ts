import type { Context, Verdict } from '@tenure/controller';
import { known } from '@tenure/errors';
import { Namespaces, Tenants, type Namespace } from '@tenure/events';
import { fact, kubectl, next, refTo } from '@tenure/findings';
import { finding } from './manifest';
import { OWNERS_PATH, sameMembership } from './membership-remedy';

/**
 * Reports a namespace that has outlived the Tenant CRD. The garbage collector keeps it only because it cannot look up an
 * owner of an unknown kind.
 */
export async function withoutTenantCrd(seen: Namespace, context: Context): Promise<Verdict> {
  if (seen.tenantOwners.length === 0 || seen.deletedAt) return {};
  const live = known(await context.read(Namespaces, seen));
  const [owner] = live?.object.tenantOwners ?? [];
  if (!live || !owner || live.object.deletedAt) return {};
  // Another owner keeps the namespace. So may a Tenant of another version, which an older CRD still serves.
  const owners = live.raw.metadata.ownerReferences ?? [];
  if (!owners.every(({ apiVersion, kind }) => apiVersion === Tenants.apiVersion && kind === Tenants.kind)) return {};
  const tenant = await context.read(Tenants, { name: owner.name });
  if (tenant.state !== 'unknown' || tenant.error.reason !== 'KindMissing') return {};

  const patch = JSON.stringify([...sameMembership(live.raw), { op: 'remove', path: OWNERS_PATH }]);
  const broken = finding('TenantMembershipBroken', refTo(Namespaces, seen), {
    severity: 'error',
    title: `Namespace ${seen.name} will be deleted when Capsule is installed again`,
    evidence: [
      fact('why', `The namespace's owner is Tenant ${owner.name}, but the Tenant CRD is not installed.`),
      fact(
        'effect',
        'Once the CRD is installed, the garbage collector deletes this namespace and all that it holds, because a Tenant that is made again has a new UID.',
      ),
    ],
    steps: [
      next.repairs(
        'To keep the namespace, remove its ownerReference before you install Capsule again. Afterwards, point a new one to its Tenant.',
        kubectl('patch', Namespaces, seen, '--type=json', '-p', patch),
      ),
    ],
  });
  return { findings: [broken] };
}
