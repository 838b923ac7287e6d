import { Injectable } from '@nestjs/common';
import { indexOn, type CacheReader } from '@tenure/bus';
import { on, type Context, type Reconciler, type Verdict } from '@tenure/controller';
import { known } from '@tenure/errors';
import { belongsTo, Namespaces, soleTenantOwner, Tenants, type Namespace, type Tenant } from '@tenure/events';
import { fact, refTo } from '@tenure/findings';
import type { ObjectId } from '@tenure/kube';
import { capsuleExemption } from './capsule-exemption';
import { finding } from './manifest';
import { membershipSteps } from './membership-remedy';
import { withoutTenantCrd } from './missing-crd';

/** The Tenants that a namespace's label and ownerReferences name, with the label first. */
const namesIn = ({ tenantLabel, tenantOwners }: Namespace): string[] => [
  ...new Set([...(tenantLabel ? [tenantLabel] : []), ...tenantOwners.map(({ name }) => name)]),
];
const byTenantName = indexOn(Namespaces, namesIn);

/** `tenants` are those that the namespace names, and that exist. */
function faultOf(namespace: Namespace, tenants: readonly Tenant[]): string | undefined {
  const [claim] = namesIn(namespace);
  if (claim === undefined || namespace.deletedAt) return undefined;
  const [owner, ...more] = namespace.tenantOwners;
  if (!owner) return `The namespace is labelled for Tenant ${claim}, but has no Tenant ownerReference.`;
  if (more.length > 0)
    return `The namespace has several Tenant ownerReferences: ${namespace.tenantOwners.map(({ name }) => name).join(', ')}.`;
  if (owner.name !== claim)
    return `The namespace is labelled for Tenant ${claim}, but its ownerReference names ${owner.name}.`;
  // If no such Tenant is cached, either its event is on the way or the garbage collector is about to delete the
  // namespace.
  if (tenants.every((tenant) => belongsTo(namespace, tenant))) return undefined;
  return `The namespace's ownerReference has the UID of an earlier Tenant that was called ${claim}.`;
}

function lostOwner(namespace: Namespace, tenants: readonly Tenant[]): string | undefined {
  const owner = soleTenantOwner(namespace);
  if (!owner || namespace.deletedAt || tenants.length > 0) return undefined;
  return `The namespace's ownerReference names Tenant ${owner.name}, which does not exist.`;
}

/**
 * The Tenant to relink to. An existing sole owner beats the label. One that is being deleted is never chosen, because
 * the namespace would be deleted with it.
 */
function intendedTenant(namespace: Namespace, tenants: readonly Tenant[]): Tenant | undefined {
  const staying = tenants.filter(({ deletedAt }) => !deletedAt);
  return staying.find(({ uid }) => uid === soleTenantOwner(namespace)?.uid) ?? staying[0];
}

/**
 * Reports namespaces whose tenant label and ownerReferences disagree. It never relinks one, because deleting the Tenant
 * would then delete that namespace.
 */
@Injectable()
export class Membership implements Reconciler {
  readonly name = 'membership';
  readonly kind = Namespaces;
  readonly triggers = [
    // Members that belong and are listed are left out, or each write to a status would reconcile all of them.
    on(Tenants, (tenant, cache) => {
      const listed = new Set(tenant.namespaces);
      return cache.find(byTenantName, tenant.name).filter((each) => !belongsTo(each, tenant) || !listed.has(each.name));
    }),
  ];

  isHealthy(namespace: Namespace, cache: CacheReader): boolean {
    const [name] = namesIn(namespace);
    if (name === undefined) return true;
    const tenant = cache.get(Tenants, { name });
    return tenant.state === 'found' && belongsTo(namespace, tenant.value);
  }

  async inspect(id: ObjectId, context: Context): Promise<Verdict> {
    const seen = known(context.get(Namespaces, id));
    if (!seen) return {};
    if (context.gap(Tenants)?.reason === 'KindMissing') return withoutTenantCrd(seen, context);
    const cached = namesIn(seen).flatMap((name) => known(context.get(Tenants, { name })) ?? []);
    // Every deleted Tenant leaves its namespaces without an owner for a moment, and that must raise no alert.
    const faultIn = (namespace: Namespace, tenants: readonly Tenant[]): string | undefined =>
      faultOf(namespace, tenants) ?? (context.policy.looksOnce ? lostOwner(namespace, tenants) : undefined);
    if (!faultIn(seen, cached)) return {};

    // The remedy is guarded by the namespace's present owners and label, and carries its Tenant's UID.
    const live = known(await context.read(Namespaces, id));
    if (!live) return {};
    const namespace = live.object;
    const read = namesIn(namespace).map(async (name) => known(await context.read(Tenants, { name }))?.object ?? []);
    const tenants = (await Promise.all(read)).flat();
    const fault = faultIn(namespace, tenants);
    if (!fault) return {};

    const owners = live.raw.metadata.ownerReferences ?? [];
    const isGone = ({ uid }: { uid: string }): boolean =>
      namespace.tenantOwners.some((each) => each.uid === uid) && !tenants.some((tenant) => tenant.uid === uid);
    const doomed = owners.length > 0 && owners.every(isGone);
    // Capsule's webhooks compare Tenants by name, so correcting a UID needs no exemption from them.
    const owner = soleTenantOwner(namespace);
    const onlyUid = owner && owner.name === namespace.tenantLabel && tenants.some(({ deletedAt }) => !deletedAt);
    const exemption = onlyUid ? 'none' : await capsuleExemption(context);
    const broken = finding('TenantMembershipBroken', refTo(Namespaces, namespace), {
      title: doomed
        ? `Namespace ${namespace.name} has lost its Tenant, and is about to be deleted`
        : `Namespace ${namespace.name} is not properly linked to one Tenant`,
      evidence: [
        fact('why', fault),
        doomed &&
          fact(
            'effect',
            'No owner of the namespace exists, so the garbage collector is about to delete it and all that it holds.',
          ),
      ],
      steps: membershipSteps(live, intendedTenant(namespace, tenants), exemption),
      ...(doomed && { severity: 'error' }),
    });
    return { findings: [broken] };
  }
}
