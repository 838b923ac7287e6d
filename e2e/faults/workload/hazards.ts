// A careless administrator and a hostile tenant. Each actor clears its object away, also when the workload is stopping.
import { namespace, temporalSchedule } from '@tenure/sandbox';
import type { Stored } from '../world/history';
import type { World } from '../world/world';
import type { Actor } from './actor';
import { cleanUp, makeNamespace, OTHER_FINALIZER, PROTECTED, SHARED, STRIPPED } from './temporal';

/** A schedule that its owner made with Temporal's own command, and that no object stands for. */
export const HAND_MADE = 'payroll';
/** Its object forbids deletion, and is itself being deleted for the whole run. */
export const GUARDED = 'guarded';

const stripped = { [STRIPPED]: 'true' };
const guarded = { ...stripped, [PROTECTED]: 'true' };

export async function stageHazards(world: World) {
  await world.create(namespace('ignored', { annotations: { 'tenure.dev/ignore': 'true' } }));
  await world.create(namespace('intruder'));
  await world.temporal.createSchedule(SHARED, HAND_MADE);
  await world.remove(
    await makeNamespace(world, 'twins', GUARDED, { spec: { allowDeletion: false }, finalizers: [OTHER_FINALIZER] }),
  );
}

async function deleteAndStrip({ world, rest }: Actor, object: Stored, mostMs: number) {
  await world.remove(object);
  await rest(mostMs / 2, mostMs);
  await world.patch(object, { metadata: { finalizers: null } });
}

/** As Capsule does in a Terminating namespace. Tenure sometimes gets there first. */
export async function churnStripped(actor: Actor, name: string) {
  const object = await makeNamespace(actor.world, 'temporal', name, { annotations: stripped });
  await actor.rest(1000, 3000);
  await deleteAndStrip(actor, object, actor.random.pick([2, 300]));
  await cleanUp(actor, object);
}

export async function churnProtected(actor: Actor) {
  const { world, random } = actor;
  const hostile = temporalSchedule('intruder', HAND_MADE, {
    temporalNamespace: { namespace: 'temporal', name: SHARED },
    annotations: guarded,
  });
  const make = random.pick([
    () => makeNamespace(world, 'ignored', 'kept', { annotations: guarded }),
    () => makeNamespace(world, 'temporal', GUARDED, { annotations: guarded }),
    () => world.create(hostile),
  ]);
  await deleteAndStrip(actor, await make(), 3000);
}
