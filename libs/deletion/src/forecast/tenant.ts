// What deleting a Capsule Tenant takes along, other than its own namespaces.
import { belongsTo, Namespaces, TENANT_LABEL, Tenants, type RawTenant } from '@tenure/events';
import { kubectl, next, refTo, type Unchecked } from '@tenure/findings';
import type { KubeObject } from '@tenure/kube';
import { command } from '@tenure/text';
import { Catalogue } from '../catalogue/catalogue';
import { removeOwners } from '../causes/removals';
import type { Evidence } from '../read/evidence';
import { isOneOf, refOf, type Item } from '../read/item';
import { protectionOf, type Spared } from '../selection/select';
import { isInUse } from './decide/usages';
import { Gatherer } from './gather/gatherer';
import { gatherOwned } from './gather/owned';
import { isContainer } from './marks';
import { findProtected } from './taken-along';
import type { Risk } from './types';

export interface Membership {
  /** The namespaces whose one Tenant ownerReference has the Tenant's name and UID. */
  members: KubeObject[];
  /** The namespaces that only look like the Tenant's. */
  spared: Spared[];
  /** Why the Tenant must not be deleted, whatever flag is given. */
  refusals: Risk[];
}

function protections(tenant: RawTenant, now: number): Risk[] {
  const steps = [
    next.reads('Ask whoever protected it. Look at the Tenant.', kubectl('describe', Tenants, tenant.metadata)),
  ];
  const { preventDeletion } = (tenant.spec ?? {}) as { preventDeletion?: boolean };
  return [
    protectionOf(tenant, now)?.message,
    preventDeletion && 'It has spec.preventDeletion.',
    isInUse({ type: Tenants, object: tenant }) && 'A Crossplane Usage protects it.',
  ].flatMap((message) => (message ? { object: refTo(Tenants, tenant.metadata), message, steps } : []));
}

/** A pure function. `namespaces` are all that the cluster has. */
export function membershipOf(tenant: RawTenant, namespaces: KubeObject[], now: number): Membership {
  const { name: tenantName, uid: tenantUid } = tenant.metadata;
  const listed = new Set([
    ...(tenant.status?.namespaces ?? []),
    ...(tenant.status?.spaces ?? []).map(({ name }) => name),
  ]);
  const result: Membership = { members: [], spared: [], refusals: protections(tenant, now) };
  for (const namespace of namespaces) {
    const { name, uid, labels, ownerReferences = [] } = namespace.metadata;
    const projected = Namespaces.project(namespace);
    const refuse = (message: string): void => {
      const look = command('tenure', 'doctor', '--tenant', tenantName);
      const steps = [next.reads("Correct the namespace's membership first. See what is wrong with it.", look)];
      result.refusals.push({ object: refTo(Namespaces, { name }), message, steps });
    };
    if (belongsTo(projected, tenant.metadata)) result.members.push(namespace);
    else if (ownerReferences.some((each) => each.uid === tenantUid))
      refuse('The Tenant is one of its owners, but it does not belong to this Tenant alone.');
    else if (listed.has(name))
      refuse("The Tenant does not own it, but the Tenant's status lists it. Capsule would delete it with the Tenant.");
    else if (labels?.[TENANT_LABEL] === tenantName || projected.tenantOwners.some((each) => each.name === tenantName))
      result.spared.push({
        ...{ name, uid, reason: 'NotOwned' },
        message: `It names Tenant ${tenantName}, but has no ownerReference with that Tenant's UID.`,
      });
  }
  return result;
}

export interface TenantForecast {
  /** The cluster-scoped objects, other than its namespaces, that the garbage collector deletes with the Tenant. */
  owned: Item[];
  destroys: Risk[];
  breaks: Risk[];
  /** The protected namespaces among the breaks. */
  refusals: Risk[];
  unchecked: Unchecked[];
}

/** What a namespace of the Tenant owns is in that namespace's own forecast. */
export async function forecastTenant(
  evidence: Evidence,
  tenant: KubeObject,
  members: KubeObject[],
  home: string | undefined,
): Promise<TenantForecast> {
  const gatherer = new Gatherer(evidence, new Catalogue(), tenant.metadata.name);
  await gatherer.cached(Namespaces);
  const [all = [], ...ofMembers] = await Promise.all([tenant, ...members].map((each) => gatherOwned(gatherer, each)));
  const covered = new Set(
    [...members, ...ofMembers.flat().map(({ item }) => item.object)].map((each) => each.metadata.uid),
  );
  const owned = all.map(({ item }) => item).filter(({ object }) => !covered.has(object.metadata.uid));
  const riskOf = (item: Item): Risk => {
    const contents = isOneOf(item, Namespaces.plural) ? ', with every object in it' : ', with every object of its kind';
    return {
      object: refOf(item),
      message: `Tenant ${tenant.metadata.name} owns this object, so the garbage collector deletes it too${isContainer(item) ? contents : ''}.`,
      steps: [next.repairs('To keep this object, remove its ownerReference.', removeOwners(item))],
      takesAlong: isOneOf(item, Namespaces.plural) ? [item.object.metadata.name] : [],
    };
  };
  const breaks = owned.filter(isContainer).map(riskOf);
  const { refusals, failures } = await findProtected(evidence.context.api, breaks, home);
  if (failures[0]) throw failures[0];
  return {
    owned,
    destroys: owned.filter((item) => !isContainer(item)).map(riskOf),
    breaks,
    refusals,
    unchecked: gatherer.unchecked.slice(0, 1).map(({ why }) => ({ what: `what Tenant ${gatherer.name} owns`, why })),
  };
}
