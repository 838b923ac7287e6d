import { namespace, TEMPORAL_FINALIZER, temporalCluster, temporalNamespace, temporalSchedule } from '@tenure/sandbox';
import pLimit from 'p-limit';
import type { Stored } from '../world/history';
import { CLUSTERS, type World } from '../world/world';
import type { Actor } from './actor';
import { playTemporalOperator, setReady } from './temporal-operator';

/** The id that the server gave the namespace, for the oracle. */
export const SERVER_ID = 'rig.test/id';
export const OTHER_FINALIZER = 'rig.test/hold';
/** Set in the write that removes the other finalizer, or before it, so that the oracle knows who did. */
export const LET_GO = 'rig.test/let-go';
/** On an object whose finalizer someone other than Tenure takes off, whatever the server has. */
export const STRIPPED = 'rig.test/stripped';
/** On an object that nothing may delete on the server, though it allows deletion. */
export const PROTECTED = 'rig.test/protected';
export const SHARED = 'shared';
const cluster = { namespace: 'temporal', name: 'main' };

/** Only one actor at a time makes a schedule on the server, and never once its object is being deleted. */
const scheduling = pLimit(1);

export async function makeNamespace(world: World, home: string, name: string, extras: Stored = {}) {
  const annotations = { ...extras.annotations, [SERVER_ID]: await world.temporal.register(name) };
  return world.create(temporalNamespace(home, name, { cluster, ...extras, annotations }));
}

function makeSchedule(world: World, object: Stored) {
  return scheduling(async () => {
    const live = await world.read(object);
    if (live && !live.metadata.deletionTimestamp) await world.temporal.createSchedule(SHARED, live.metadata.name);
  });
}

/** Stages the clusters, and plays the operator. As in the incident, it finishes no deletion on `main`, which is never Ready. */
export async function playOperator(world: World) {
  await world.create(namespace('temporal'));
  await world.create(namespace('twins'));
  for (const name of CLUSTERS) await world.create(temporalCluster(cluster.namespace, name));
  await setReady(world, 'healthy', true);
  playTemporalOperator(world);
  await makeNamespace(world, 'temporal', SHARED);
  await makeNamespace(world, 'twins', 'twinned');
  world.history.listeners.push(({ plural, before, after }) => {
    const annotations = (object: Stored) => JSON.stringify(object.metadata.annotations);
    if (plural === 'temporalschedules' && before && after && annotations(before) !== annotations(after))
      void makeSchedule(world, after);
  });
}

export async function deleteAndWait(
  { world, rest, signal }: Actor,
  object: Stored,
  plural: 'temporalnamespaces' | 'temporalschedules',
) {
  await scheduling(() => world.remove(object));
  if (object.metadata.finalizers?.includes(OTHER_FINALIZER)) {
    await rest(0, 400);
    await world.patch(object, { metadata: { annotations: { [LET_GO]: 'true' } } });
    await world.update(object, ({ metadata }) => ({
      metadata: { finalizers: metadata.finalizers.filter((each) => each !== OTHER_FINALIZER) },
    }));
  }
  while (!signal.aborted && (await world.read(object)))
    await world.history.until(
      () => !world.history.get(plural, `${object.metadata.namespace}/${object.metadata.name}`),
      signal,
    );
}

const finalizers = ({ random }: Actor) =>
  random.percent(35) ? random.shuffle([TEMPORAL_FINALIZER, OTHER_FINALIZER]) : [TEMPORAL_FINALIZER];

export async function churnTemporalNamespace(actor: Actor, name: string) {
  const forced = { annotations: { 'temporal.io/force-delete': 'true' } };
  const style = actor.random.pick([{}, {}, {}, {}, { spec: { allowDeletion: false } }, forced]);
  const object = await makeNamespace(actor.world, 'temporal', name, { ...style, finalizers: finalizers(actor) });
  if (await actor.rest(1500, 5000)) await deleteAndWait(actor, object, 'temporalnamespaces');
  if (style === forced && name !== 'twinned') await cleanUp(actor, object);
}

/** Someone deletes by hand what an object left on the server, unless the workload stops first. */
export async function cleanUp({ world, rest }: Actor, object: Stored) {
  if (await rest(500, 2000)) await world.temporal.discard(object.metadata.annotations[SERVER_ID]);
}

/** On a Ready cluster, so the deletion is the operator's. Each has a name of its own, by which the oracle knows it. */
export async function churnHealthy(actor: Actor) {
  const name = `healthy-${actor.random.between(0, 1e9)}`;
  const object = await makeNamespace(actor.world, 'temporal', name, { cluster: { ...cluster, name: 'healthy' } });
  if (await actor.rest(1000, 3000)) await deleteAndWait(actor, object, 'temporalnamespaces');
}

/** The cluster turns Ready about when Tenure calls the server, and the name is used again at once. */
export async function churnFlapping(actor: Actor, name: string) {
  const { world, rest } = actor;
  const object = await makeNamespace(world, 'temporal', name, { cluster: { ...cluster, name: 'flapping' } });
  await setReady(world, 'flapping', true);
  if (!(await rest(1500, 3000))) return;
  await setReady(world, 'flapping', false);
  await Promise.all([
    deleteAndWait(actor, object, 'temporalnamespaces'),
    rest(0, 400).then(() => setReady(world, 'flapping', true)),
  ]);
}

export async function churnSchedule(actor: Actor, name: string) {
  const manifest = temporalSchedule('temporal', name, { temporalNamespace: SHARED, finalizers: finalizers(actor) });
  const object = await actor.world.create(manifest);
  await makeSchedule(actor.world, object);
  if (await actor.rest(1000, 3000)) await deleteAndWait(actor, object, 'temporalschedules');
}
