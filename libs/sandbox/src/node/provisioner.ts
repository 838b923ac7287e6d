import { pause } from '@tenure/async';
import { messageOf } from '@tenure/errors';
import { resource, type KubeClient, type KubeObject } from '@tenure/kube';
import { apply, remove, type Manifest } from '../staging/objects';
import type { Machine } from './machine';

const NAME = 'sandbox.tenure.dev/local';
// These calls are marked as pure so that the bundle, which uses no node, can leave this file out.
const CLAIMS = /* @__PURE__ */ resource('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims', 'namespaced');
const VOLUMES = /* @__PURE__ */ resource('v1', 'PersistentVolume', 'persistentvolumes', 'cluster');

/** The cluster's default StorageClass. */
const STORAGE_CLASS: Manifest = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'StorageClass',
  metadata: { name: 'local', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
  provisioner: NAME,
  volumeBindingMode: 'WaitForFirstConsumer',
};

interface Claim extends KubeObject {
  spec: { volumeName?: string; storageClassName: string; accessModes: string[]; resources: { requests: object } };
}

interface Volume extends KubeObject {
  spec: { persistentVolumeReclaimPolicy: string };
  status?: { phase?: string };
}

/** Gives each claim of the StorageClass a folder on the machine, and deletes the folder when its volume is released. */
export class Provisioner {
  /** Why the last round failed, if it did. */
  failure: string | undefined;
  private readonly stopping = new AbortController();
  private running: Promise<void> | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly machine: Machine,
  ) {}

  async start(): Promise<void> {
    await apply(this.client, STORAGE_CLASS);
    this.running = this.run(this.stopping.signal);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  folderOf(volume: string): string {
    return this.machine.scratch.path(`volumes/${volume}`);
  }

  private async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      this.failure = await this.round().then(() => undefined, messageOf);
      await pause(500, signal);
    }
  }

  private async round(): Promise<void> {
    const claims = await this.client.list<Claim>(CLAIMS);
    for (const claim of claims) {
      const asked = claim.metadata.annotations?.['volume.kubernetes.io/storage-provisioner'] === NAME;
      if (asked && !claim.spec.volumeName && !claim.metadata.deletionTimestamp) await this.provision(claim);
    }
    for (const { metadata, spec, status } of await this.client.list<Volume>(VOLUMES, { labelSelector: NAME })) {
      if (status?.phase !== 'Released' || spec.persistentVolumeReclaimPolicy !== 'Delete') continue;
      await this.machine.run('rm', '-rf', this.folderOf(metadata.name));
      await remove(this.client, { ...VOLUMES, metadata });
    }
  }

  /** Like a new disk, the folder belongs to root. A Pod of another user can write to it only by its `fsGroup`. */
  private async provision({ metadata: { namespace, name, uid }, spec }: Claim): Promise<void> {
    const volume = `pvc-${uid}`;
    await this.machine.run('mkdir', '-p', '-m', '755', this.folderOf(volume));
    const onThisNode = { key: 'kubernetes.io/hostname', operator: 'In', values: [this.machine.name] };
    await apply(this.client, {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: volume, labels: { [NAME]: '' }, annotations: { 'pv.kubernetes.io/provisioned-by': NAME } },
      spec: {
        storageClassName: spec.storageClassName,
        accessModes: spec.accessModes,
        capacity: spec.resources.requests,
        persistentVolumeReclaimPolicy: 'Delete',
        claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid },
        local: { path: this.folderOf(volume) },
        nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [onThisNode] }] } },
      },
    });
  }
}
