// The model's kube-controller-manager.
import type { Applied } from '@tenure/sandbox';
import { K } from '../kinds';
import type { Controller, World } from '../world';
import type { Store } from './store';

/** The namespace controller's first wait, and its waits for Pods and for finalizers, as the real one estimates them. */
const NAMESPACE_MS = { first: 5000, pods: 2000, others: 8000 };

const isHeldBy = ({ metadata }: Applied, finalizer: string) =>
  metadata.deletionTimestamp !== undefined && metadata.finalizers?.includes(finalizer);

export async function collectGarbage(store: Store, world: World) {
  const { api } = world;
  const all = store.all();
  const dependentsOf = ({ metadata }: Applied) =>
    all.filter((each) => each.metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid));
  for (const object of all) {
    const { ownerReferences, deletionTimestamp } = object.metadata;
    if (isHeldBy(object, 'orphan')) {
      for (const each of dependentsOf(object)) await api.patch(each, { metadata: { ownerReferences: null } });
      await world.release(object, 'orphan');
    } else if (isHeldBy(object, 'foregroundDeletion')) {
      const dependents = dependentsOf(object);
      for (const each of dependents.filter(({ metadata }) => !metadata.deletionTimestamp))
        await api.remove(each, { propagationPolicy: dependentsOf(each).length > 0 ? 'Foreground' : 'Background' });
      if (dependents.length === 0) await world.release(object, 'foregroundDeletion');
    } else if (!deletionTimestamp && ownerReferences?.every(({ uid }) => !store.has(uid))) {
      // The reference may have been taken off earlier in this pass.
      if (store.get(object)?.metadata.ownerReferences) await api.remove(object, { propagationPolicy: 'Background' });
    }
  }
}

/** Deletes a Terminating namespace's Pods, then everything else in one pass, and lets the namespace go once it is empty. */
export function namespaceController(store: Store): Controller {
  const waits = new Map<string, number>();
  return async (world) => {
    for (const namespace of store.list(K.Namespace).filter(({ metadata }) => metadata.deletionTimestamp)) {
      const { name, uid } = namespace.metadata;
      if (!world.waited(`sweep of ${uid}`, waits.get(uid) ?? NAMESPACE_MS.first)) continue;
      const contents = () => store.all().filter(({ metadata }) => metadata.namespace === name);
      const sweep = async (objects: Applied[]) => {
        for (const object of objects) await world.api.remove(object, { propagationPolicy: 'Background' });
      };
      await sweep(store.list(K.Pod, name));
      const hasPods = store.list(K.Pod, name).length > 0;
      if (!hasPods) await sweep(contents());
      if (contents().length === 0) store.patch(namespace, { spec: { finalizers: null } });
      else {
        const conditions = [{ type: 'NamespaceContentRemaining', status: hasPods ? 'False' : 'True' }];
        store.patch(namespace, { status: { conditions } });
        waits.set(uid, hasPods ? NAMESPACE_MS.pods : NAMESPACE_MS.others);
        world.forget(`sweep of ${uid}`);
        world.waited(`sweep of ${uid}`, waits.get(uid)!);
      }
    }
  };
}

/** The volume binder, and the protection of claims and volumes. */
export async function manageVolumes(store: Store, world: World) {
  for (const volume of store.list(K.Volume)) {
    const { namespace, name, uid } = (volume.spec as { claimRef }).claimRef;
    const claim = store.get({ ...K.Claim, metadata: { namespace, name } });
    if (claim && !uid) {
      store.patch(volume, { spec: { claimRef: { uid: claim.metadata.uid } }, status: { phase: 'Bound' } });
      store.patch(claim, { status: { phase: 'Bound' } });
    } else if (uid && claim?.metadata.uid !== uid) {
      const released = store.patch(volume, { status: { phase: 'Released' } });
      if (isHeldBy(released, 'kubernetes.io/pv-protection'))
        await world.release(released, 'kubernetes.io/pv-protection');
    }
  }
  for (const claim of store.list(K.Claim).filter((each) => isHeldBy(each, 'kubernetes.io/pvc-protection'))) {
    const { namespace, name } = claim.metadata;
    const mounts = ({ spec }: Applied) =>
      (spec as { volumes? }).volumes?.some((each) => each.persistentVolumeClaim?.claimName === name);
    if (!store.list(K.Pod, namespace).some(mounts)) await world.release(claim, 'kubernetes.io/pvc-protection');
  }
}
