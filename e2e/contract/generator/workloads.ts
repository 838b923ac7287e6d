// Pods, volumes, and the held objects that wait for Pods.
import type { Manifest } from '@tenure/sandbox';
import { finalizes, REACTION_MS, remaining, remakes, stopped } from '../controllers/lifecycle';
import { K, nameOf } from '../kinds';
import { OPERATORS, podSpec, workloadFields } from './installed';
import { mark, type Plot } from './plot';

export function pod(plot: Plot, name: string, spec: object, labels = {}) {
  const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
  return plot.add(K.Pod, name, { metadata: { labels }, spec: { nodeName: 'node-1', ...spec }, status });
}

/** A workload with one running Pod, which is made again if it goes. */
export function workload(plot: Plot, name: string, spec = podSpec(name), type = K.Deployment) {
  const fields = workloadFields(name, spec);
  const top = plot.add(type, name, structuredClone(fields));
  const chain = [top];
  if (type === K.Deployment) chain.push(plot.add(K.ReplicaSet, `${name}-5d8f7`, structuredClone(fields)));
  const running = pod(plot, `${name}-${type === K.Deployment ? '5d8f7-x2k4q' : 0}`, spec, fields.metadata.labels);
  chain.forEach((parent, index) => {
    const child = chain[index + 1] ?? running;
    plot.own(parent, child);
    plot.controllers.push(remakes(parent, [child], 500));
  });
  return { top, pod: running };
}

export const mounting = (claim: Manifest) => ({
  volumes: [{ name: 'data', persistentVolumeClaim: { claimName: claim.metadata.name } }],
});

const PROVISIONER = 'external-provisioner.volume.kubernetes.io/finalizer';

interface VolumeOptions {
  namespace?: string;
  driver?: string;
  retained?: boolean;
  /** The Secret with which the driver deletes the disk. */
  secret?: Manifest;
}

/** A bound claim, its volume and the disk behind them. */
export function volume(plot: Plot, options: VolumeOptions = {}) {
  const { namespace = plot.name, driver = 'disk.csi.example.com', retained = false, secret } = options;
  plot.install(OPERATORS.disks);
  const [name, volumeName] = [plot.unique('data'), plot.unique('pv')];
  const common = { accessModes: ['ReadWriteOnce'], storageClassName: driver };
  const stored = plot.held(K.Volume, volumeName, PROVISIONER, {
    metadata: { annotations: { 'pv.kubernetes.io/provisioned-by': driver } },
    spec: {
      ...common,
      capacity: { storage: '1Gi' },
      csi: { driver, volumeHandle: `disk-${volumeName}` },
      claimRef: { apiVersion: 'v1', kind: K.Claim.kind, namespace, name },
      persistentVolumeReclaimPolicy: retained ? 'Retain' : 'Delete',
    },
  });
  const spec = { ...common, volumeName, resources: { requests: { storage: '1Gi' } } };
  const claim = plot.add(K.Claim, name, { spec }, namespace);
  if (secret) {
    mark(stored, 'annotations', {
      'volume.kubernetes.io/provisioner-deletion-secret-name': secret.metadata.name,
      'volume.kubernetes.io/provisioner-deletion-secret-namespace': namespace,
    });
    plot.needs.push({ held: claim, needed: secret, evidence: [stored] });
  }
  const fate = namespace !== plot.name ? 'others' : retained ? 'retained' : 'goes';
  const disk = plot.thing({ name: `disk-${volumeName}`, standsFor: [claim, stored], fate, decidedBy: [stored] });
  plot.controllers.push(finalizes(stored, { thing: disk, needs: secret && [secret], takesMs: 0 }), (world) => {
    const isReleased = (world.live(stored)?.status as { phase?: string } | undefined)?.phase === 'Released';
    if (isReleased && !retained && world.waited(`release of ${volumeName}`, REACTION_MS))
      return world.removeAll([stored], claim);
  });
  return { claim, stored, disk };
}

export function application(plot: Plot) {
  const { random } = plot;
  const name = plot.unique('web');
  const retained = random.percent(40);
  const secret = !retained && random.percent(20) ? plot.secret('disk-key') : undefined;
  const claim = random.percent(50) ? volume(plot, { retained, secret }).claim : undefined;
  const spec = podSpec(name, claim && mounting(claim));
  const type = random.pick([K.Deployment, K.Deployment, K.StatefulSet, K.Pod]);
  const top = type === K.Pod ? pod(plot, name, spec) : workload(plot, name, spec, type).top;
  const policy = retained ? 'Retain' : secret ? 'Delete, with a Secret' : 'Delete';
  plot.features.push(`${nameOf(top)}${claim ? ` on a volume (${policy})` : ''}`);
  plot.loose.push([top, plot.add(K.ConfigMap, name), ...[claim ?? [], secret ?? []].flat()]);
}

/** A finalizer that no catalogue knows, which waits until the namespace has no Pods. */
export function subnet(plot: Plot) {
  plot.install(OPERATORS.network);
  const held = plot.held(K.Subnet, plot.unique('subnet'), 'network.example.com/drain', { spec: { size: 24 } });
  const thing = plot.thing({ name: `addresses of ${nameOf(held)}`, standsFor: [held], fate: 'goes', decidedBy: [] });
  const waitsFor = ({ api }) => api.list(K.Pod, plot.name).length > 0 && "the namespace's Pods";
  plot.controllers.push(finalizes(held, { thing, waitsFor }));
  plot.features.push(`${nameOf(held)}, which waits for all Pods`);
  plot.loose.push([held]);
  application(plot);
}

/** CloudNativePG drops a database only while its primary runs and no client is connected, or once the Cluster is gone. */
export function database(plot: Plot) {
  plot.install(OPERATORS.postgres);
  const name = plot.unique('pg');
  const cluster = plot.add(K.Postgres, name, { spec: { instances: 1 } });
  const { claim } = volume(plot);
  const labels = { 'cnpg.io/cluster': name, 'cnpg.io/instanceRole': 'primary' };
  const primary = pod(plot, `${name}-1`, podSpec('postgresql', mounting(claim)), labels);
  const login = plot.add(K.Secret, `${name}-app`);
  for (const child of [claim, primary, login]) plot.own(cluster, child);
  const held = plot.held(K.Database, plot.unique('orders'), 'cnpg.io/deleteDatabase', {
    spec: { name: 'orders', owner: 'app', cluster: { name }, databaseReclaimPolicy: 'delete' },
  });
  const env = [{ name: 'DATABASE_URL', valueFrom: { secretKeyRef: { name: login.metadata.name, key: 'uri' } } }];
  const client = workload(plot, plot.unique('api'), podSpec('api', {}, plot.random.percent(70) ? { env } : {}));
  const thing = plot.thing({ name: `database of ${nameOf(held)}`, standsFor: [held], fate: 'goes', decidedBy: [held] });
  plot.controllers.push(
    remakes(cluster, [primary]),
    finalizes(held, {
      thing,
      waitsFor: (world) => world.live(cluster) && (stopped(world, [primary]) || remaining(world, [client.pod])),
    }),
    // The database is on the Cluster's volume, so it goes with that too.
    (world) => void (world.api.get(claim) ?? world.destroy(thing)),
  );
  plot.features.push(`${nameOf(held)}, with a connected client`);
  plot.loose.push([cluster, held, client.top]);
}
