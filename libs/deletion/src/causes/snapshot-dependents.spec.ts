import { Catalogue } from '../catalogue/catalogue';
import { dependentsOf } from './dependents';

const claims = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', plural: 'persistentvolumeclaims', namespaced: true };
const snapshots = { apiVersion: 'snapshot.storage.k8s.io/v1', kind: 'VolumeSnapshot', plural: 'volumesnapshots' };

const claim = (name: string, kind: string, phase: string) => ({
  metadata: { namespace: 'shop', name },
  spec: { dataSource: { kind, name: 'data' } },
  status: { phase },
});
const stored = [
  claim('restoring', 'VolumeSnapshot', 'Pending'),
  claim('restored', 'VolumeSnapshot', 'Bound'),
  claim('cloning', 'PersistentVolumeClaim', 'Pending'),
];

it('names only the unfinished copies of a snapshot and of a claim that have the same name', async () => {
  // Like the real one, it answers a second request for the same purpose from its cache.
  const cache = new Map();
  const evidence = {
    discovery: async () => ({ resources: [claims] }),
    scopeOf: (namespace) => namespace,
    collect: async (purpose, _type, _options, pick) => {
      if (!cache.has(purpose)) cache.set(purpose, { objects: stored.flatMap(pick) });
      return cache.get(purpose);
    },
  };
  const waitedFor = async (type, finalizer: string) => {
    const object = { metadata: { namespace: 'shop', name: 'data' } };
    const entry = new Catalogue().entryFor(type, finalizer);
    const found = await dependentsOf(evidence, { type, object }, object, finalizer, entry);
    return found.map((each) => each.object.metadata.name);
  };
  expect(await waitedFor(snapshots, 'snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection')).toEqual([
    'restoring',
  ]);
  expect(await waitedFor(claims, 'provisioner.storage.kubernetes.io/cloning-protection')).toEqual(['cloning']);
});
