// The two things that most controllers do: clean up after a held object, and make a missing child again.
import type { Applied, Manifest } from '@tenure/sandbox';
import { K, nameOf } from '../kinds';
import type { Controller, Thing, World } from '../world';

/** A controller needs this long to act. */
export const REACTION_MS = 2000;

/**
 * Whether the namespace controller has yet to finish its first pass over a Terminating namespace. A real controller
 * races with that pass. A played one always loses, so that a busy machine does not change the result.
 */
export function isBeingSwept({ api, plot }: World) {
  const namespace = api.get(plot.namespace);
  if (!namespace?.metadata.deletionTimestamp) return false;
  const { conditions = [] } = namespace.status as { conditions?: { type: string; status: string; message?: string }[] };
  const showsPass = ({ type, status, message = '' }) =>
    status === 'True' && (type === 'NamespaceContentRemaining' || message.includes('denied'));
  return !conditions.some(showsPass) || api.list(K.Pod, plot.name).length > 0;
}

export interface CleanUp {
  /** What the object stands for. Unless it is retained, the clean-up destroys it. */
  thing?: Thing;
  /** Without these the clean-up fails. The controller then tries for ever, unless it `givesUp` and leaves the thing. */
  needs?: Manifest[];
  givesUp?: boolean;
  takesMs?: number;
  /** Does the controller's own work, and resolves to what it still waits for. */
  waitsFor?: (world: World, object: Applied) => Promise<string | false | undefined> | string | false | undefined;
}

/** Removes the first finalizer of `held` once its clean-up is done. */
export function finalizes(held: Manifest, cleanUp: CleanUp = {}): Controller {
  const { thing, needs = [], givesUp, takesMs = REACTION_MS, waitsFor } = cleanUp;
  const [finalizer] = held.metadata.finalizers as string[];
  const finish = async (world: World, object: Applied) => {
    const missing = needs.find((each) => !world.api.get(each));
    const blocker = missing ? !givesUp && `${nameOf(missing)}, which is gone` : await waitsFor?.(world, object);
    if (blocker) return world.note(`${nameOf(held)} waits for ${blocker}`);
    if (missing) world.note(`the controller of ${nameOf(held)} gave up, as ${nameOf(missing)} is gone`);
    else if (thing && thing.fate !== 'retained') world.destroy(thing);
    await world.release(object, finalizer);
  };
  return (world) => {
    const object = world.api.get(held);
    if (!object?.metadata.finalizers?.includes(finalizer)) return;
    if (!object.metadata.deletionTimestamp) return thing && world.provide(thing);
    if (!isBeingSwept(world) && world.waited(`clean-up of ${object.metadata.uid}`, takesMs))
      return finish(world, object);
  };
}

/** While `parent` is live, makes each of its children again `afterMs` after it has gone. */
export function remakes(parent: Manifest, children: Manifest[], afterMs = 1000): Controller {
  const remake = async (world: World, due: Manifest[]) => {
    for (const child of due) {
      world.forget(`absence of ${nameOf(child)}`);
      if (await world.create(child)) world.note(`the controller of ${nameOf(parent)} made ${nameOf(child)} again`);
    }
  };
  return (world) => {
    const object = world.live(parent);
    if (!object || (object.spec as { suspend?: boolean } | undefined)?.suspend) return;
    const due = children.filter((each) => !world.api.get(each) && world.waited(`absence of ${nameOf(each)}`, afterMs));
    if (due.length > 0 && world.live(world.plot.namespace)) return remake(world, due);
  };
}

/** Stops a deleted Pod after a second. */
export const kubelet: Controller = (world) => {
  const stopped = world.api
    .list(K.Pod, world.plot.name)
    .filter(({ metadata }) => metadata.deletionTimestamp && world.waited(`stop of ${metadata.uid}`, 1000));
  const remove = (pod: Applied) =>
    world.api.remove(pod, { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } });
  return stopped.length > 0 && Promise.all(stopped.map(remove));
};

/** The first of these objects that is still there, for `waitsFor`. */
export function remaining(world: World, objects: Manifest[]) {
  const found = objects.find((each) => world.api.get(each));
  return found && nameOf(found);
}

/** Whether a controller in the cluster cannot act, because its Pod or one of its rights is gone. For `waitsFor`. */
export const stopped = (world: World, parts: Manifest[]) =>
  parts.some((each) => !world.live(each)) && 'its controller, which has stopped';
