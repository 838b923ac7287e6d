import { childController, pause } from '@tenure/async';
import { namespace } from '@tenure/sandbox';
import type { Random } from '../random';
import type { World } from '../world/world';
import type { Actor } from './actor';
import { deleteBucket, stageProvider, stockBuckets } from './buckets';
import { HEALTHY_TENANT, playCapsule } from './capsule';
import { churnProtected, churnStripped, stageHazards } from './hazards';
import { churnSecret, SECRETS } from './secrets';
import { churnFlapping, churnHealthy, churnSchedule, churnTemporalNamespace, playOperator } from './temporal';
import {
  churnHealthyTenant,
  churnNamespace,
  churnTenant,
  churnVolume,
  collectOrphans,
  STEADY_NAMESPACE,
  TENANTS,
  tenantWithQuota,
} from './tenancy';

const NAMESPACES = 5;

/** Creates the objects that last for the whole run, and starts the stand-ins for Capsule and temporal-operator. */
export async function setScene(world: World) {
  if (!world.standalone) playCapsule(world);
  const [owner] = await Promise.all([...TENANTS, HEALTHY_TENANT].map((name) => world.create(tenantWithQuota(name))));
  await world.create(namespace(STEADY_NAMESPACE, { tenant: owner }));
  await stageProvider(world);
  await world.create(namespace('argocd'));
  if (world.options.temporal !== false) await playOperator(world).then(() => stageHazards(world));
  await world.history.until(() => world.history.get('namespaces', 'argocd'));
}

/**
 * Churns until the function that it returns is called. Names come back, which finds races; with `freshNames` they never
 * do, which finds memory that is never freed. There are then no buckets, because their entries are meant to pile up.
 */
export function startWorkload(world: World, seed: Random, { freshNames = false } = {}) {
  const life = childController();
  const { signal } = life;
  const names: string[] = [];
  const repeat = async (id: string, act: (actor: Actor, name: string) => Promise<void>) => {
    const random = seed.fork(id);
    const rest = async (least: number, most: number) => (
      await pause(random.between(least, most), signal),
      !signal.aborted
    );
    for (let round = 0; !signal.aborted; round++)
      await act({ world, random, signal, rest }, freshNames ? `${id}-${round}` : id);
  };
  const actors = Promise.all([
    ...Array.from({ length: NAMESPACES }, (_, slot) =>
      repeat(`ci-${slot}`, (actor, name) => churnNamespace(actor, (names[slot] = name))),
    ),
    repeat('tenant', churnTenant),
    repeat('volume', churnVolume),
    ...SECRETS.map((secret) => repeat(secret, (actor) => churnSecret(actor, secret, names))),
    repeat('orders', churnTemporalNamespace),
    repeat('billing', churnTemporalNamespace),
    repeat('twin', (actor) => churnTemporalNamespace(actor, 'twinned')),
    repeat('nightly', churnSchedule),
    repeat('well', churnHealthyTenant),
    repeat('healthy', churnHealthy),
    repeat('flapping', churnFlapping),
    repeat('stripped', churnStripped),
    repeat('protected', churnProtected),
    !freshNames && repeat('buckets', ({ random }) => stockBuckets(world, random, 2, signal)),
    repeat('bucket-0', deleteBucket),
    repeat('bucket-1', deleteBucket),
  ]);
  return async () => {
    life.abort();
    await actors;
    await collectOrphans(world);
  };
}
