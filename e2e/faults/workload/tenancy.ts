import { claim, namespace, ownerReference, tenant, TENANT_LABEL, volume } from '@tenure/sandbox';
import { ownerOf } from '../world/fields';
import type { World } from '../world/world';
import type { Actor } from './actor';
import { HEALTHY_TENANT } from './capsule';

export const TENANTS = ['oak', 'elm', 'ash'];
export const QUOTA = { pods: '10' };
/** It is never deleted, so there is always a place for a volume. */
export const STEADY_NAMESPACE = 'steady';
const MOST_VOLUMES = 30;

export const tenantWithQuota = (name: string) =>
  tenant(name, { spec: { resourceQuotas: { scope: 'Namespace', items: [{ hard: QUOTA }] } } });

const active = (world: World) =>
  world.history
    .all('namespaces')
    .filter(({ metadata }) => /^(ci-|steady)/.test(metadata.name) && !metadata.deletionTimestamp);

/** Makes and deletes one namespace, each time under any Tenant. */
export async function churnNamespace({ world, random, rest, signal }: Actor, name: string) {
  await world.history.until(() => !world.history.get('namespaces', name), signal);
  const owner = world.history.get('tenants', random.pick(TENANTS)) ?? world.history.get('tenants', TENANTS[0]);
  const adoptedLater = random.percent(25);
  if (signal.aborted) return;
  await world.create(namespace(name, adoptedLater ? {} : { tenant: owner }));
  const data = `${name}-${random.between(0, 1e9)}`;
  await world.create(volume(data, { claim: { namespace: name, name: data } }));
  if (adoptedLater) {
    const labels = { [TENANT_LABEL]: owner.metadata.name };
    await world.patch(namespace(name), { metadata: { labels, ownerReferences: [ownerReference(owner)] } });
  }
  if (!(await rest(300, 4000))) return;
  await world.remove(namespace(name));
  await world.history.until(() => !world.history.get('namespaces', name), signal);
  // Often at once, since that is where the races are.
  await rest(0, random.pick([1, 50, 2500]));
}

export async function churnHealthyTenant({ world, random, rest, signal }: Actor) {
  const name = `well-${random.between(0, 1e9)}`;
  await world.create(namespace(name, { tenant: world.history.get('tenants', HEALTHY_TENANT) }));
  if (!(await rest(300, 1000))) return;
  await world.remove(namespace(name));
  await world.history.until(() => !world.history.get('namespaces', name), signal);
}

/** The garbage collector deletes its namespaces. */
export async function churnTenant({ world, rest }: Actor) {
  if (!(await rest(4000, 12_000))) return;
  const name = TENANTS.at(-1);
  await world.remove(tenant(name));
  await rest(0, 1000);
  await world.create(tenantWithQuota(name));
}

/** The garbage collector can overlook a Tenant that goes just as the API server restarts. */
export async function collectOrphans(world: World) {
  for (const each of active(world)) {
    const owner = ownerOf(each);
    if (owner && world.history.get('tenants', owner.name)?.metadata.uid !== owner.uid) await world.remove(each);
  }
}

export async function churnVolume({ world, random, rest }: Actor) {
  const name = `data-${random.between(0, 1e9)}`;
  const claimIn = () => ({ namespace: random.pick(active(world)).metadata.name, name });
  const style = random.pick(['plain', 'plain', 'plain', 'bound', 'claimed later', 'foreign', 'stripped', 'reassigned']);
  const reserved = claimIn();
  const labels = style === 'foreign' ? { [TENANT_LABEL]: 'stranger' } : undefined;
  await world.create(volume(name, { labels, claim: style === 'claimed later' ? undefined : reserved }));
  if (style === 'bound') await world.create(claim(reserved.namespace, name, { volume: name }));
  await rest(0, random.pick([10, 300]));
  const unlabelled = { metadata: { labels: { [TENANT_LABEL]: null } } };
  if (style === 'stripped') await world.patch(volume(name), unlabelled);
  if (style === 'claimed later' || style === 'reassigned')
    await world.patch(volume(name), { ...unlabelled, spec: { claimRef: claimIn() } });

  const volumes = world.history.all('persistentvolumes').filter(({ metadata }) => !metadata.deletionTimestamp);
  for (const old of volumes.slice(0, -MOST_VOLUMES)) {
    const { claimRef } = old.spec;
    if (claimRef?.uid) await world.remove(claim(claimRef.namespace, claimRef.name));
    await world.remove(old);
  }
  await rest(100, 700);
}
