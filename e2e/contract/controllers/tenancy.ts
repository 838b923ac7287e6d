// What happens to a namespace from outside while it is being deleted.
import { K, nameOf } from '../kinds';
import type { Controller, World } from '../world';

/** Once a Terminating namespace has no Pods, Capsule strips the finalizers of what is being deleted in it. */
export const capsule: Controller = (world) => {
  const { plot, api } = world;
  if (world.live(plot.namespace) || api.list(K.Pod, plot.name).length > 0) return;
  const held = plot.objects
    .filter((each) => each.metadata.namespace === plot.name)
    .flatMap((each) => api.get(each) ?? [])
    .filter(({ metadata }) => metadata.deletionTimestamp && metadata.finalizers?.length);
  return Promise.all(
    held.map(async (object) => {
      if (await api.patch(object, { metadata: { finalizers: null } }))
        world.note(`Capsule stripped the finalizers of ${nameOf(object)}`);
    }),
  );
};

/**
 * Someone who sees the first held object being deleted, and annotates the namespace `tenure.dev/ignore`. They are
 * `overruled` if the namespace is deleted although the annotation had been there for a second.
 */
export function objector() {
  let inTime = false;
  const controller: Controller = async (world) => {
    const { plot, api } = world;
    if (!world.live(plot.namespace)) return;
    if (world.interrupted) return (inTime ||= world.waited('objection', 1000));
    if (!plot.objects.some((each) => each.metadata.finalizers && api.get(each)?.metadata.deletionTimestamp)) return;
    world.interrupted = await api.patch(plot.namespace, { metadata: { annotations: { 'tenure.dev/ignore': 'true' } } });
    world.note('someone annotated the namespace tenure.dev/ignore');
  };
  return { controller, overruled: (world: World) => inTime && !world.live(world.plot.namespace) };
}
