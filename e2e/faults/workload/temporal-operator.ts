import { condition, TEMPORAL_FINALIZER, temporalCluster, temporalNamespace } from '@tenure/sandbox';
import pLimit from 'p-limit';
import type { Stored } from '../world/history';
import type { World } from '../world/world';

/** The clusters that are Ready, as the operator last wrote. */
const ready = new Set<string>();
/** The real operator has one worker for each kind. */
const worker = pLimit(1);

/** Keeps the worker busy until `work` ends. */
export const delayOperator = (work: () => Promise<void>) => worker(work);

/** What temporal-operator does with a deleting TemporalNamespace: one call by name on a Ready cluster, and no retry. */
async function reconcile(world: World, { metadata: { namespace, name } }: Stored) {
  const live: Stored = await world.read(temporalNamespace(namespace, name, { cluster: '' }));
  const { deletionTimestamp, finalizers = [], generation, uid } = live?.metadata ?? {};
  if (!deletionTimestamp || !finalizers.includes(TEMPORAL_FINALIZER) || !ready.has(live.spec.clusterRef.name)) return;
  if (await world.temporal.deleteByName(name)) {
    const release = ({ metadata }: Stored) =>
      metadata.uid === uid
        ? { metadata: { finalizers: metadata.finalizers.filter((each) => each !== TEMPORAL_FINALIZER) } }
        : undefined;
    return world.update(live, release);
  }
  world.neglected.add(name);
  const conditions = [
    { ...condition('ReconcileError', true, 'LastReconcileCycleFailed'), observedGeneration: generation },
  ];
  await world.update(live, ({ metadata }) => (metadata.uid === uid ? { status: { conditions } } : undefined), 'status');
}

/** A change of a cluster has the operator look at each of its namespaces again. */
export async function setReady(world: World, name: string, isReady: boolean) {
  if (!isReady) ready.delete(name);
  const conditions = [condition('Ready', isReady, isReady ? 'ServicesReady' : 'ServicesNotReady')];
  await world.patch(temporalCluster('temporal', name), { status: { conditions } }, 'status');
  if (isReady) ready.add(name);
  for (const each of world.history.all('temporalnamespaces'))
    if (each.spec.clusterRef.name === name && each.metadata.deletionTimestamp) void worker(reconcile, world, each);
}

export function playTemporalOperator(world: World) {
  world.history.listeners.push(({ plural, before, after }) => {
    if (plural === 'temporalnamespaces' && after?.metadata.deletionTimestamp && !before?.metadata.deletionTimestamp)
      void worker(reconcile, world, after);
  });
}
