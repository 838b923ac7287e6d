import type { V1ClusterRole, V1PersistentVolume } from '@kubernetes/client-node';
import { ClusterRoleBindings, Volumes } from '@tenure/events';
import { keyOf, resource, type KubeObject, type Raw } from '@tenure/kube';
import * as z from 'zod';
import type { Item } from '../../read/item';
import type { NamespaceFacts, StoredVolume } from '../facts';
import { podSpecOf } from '../workloads';
import { BLIND_SPOTS } from '../blind-spots';
import type { Gatherer } from './gatherer';

const CLUSTER_ROLES = resource('rbac.authorization.k8s.io/v1', 'ClusterRole', 'clusterroles', 'cluster');
const PROVISIONER_FINALIZERS = ['external-provisioner.volume.kubernetes.io/finalizer', 'kubernetes.io/pv-controller'];
const DELETION_SECRET = 'volume.kubernetes.io/provisioner-deletion-secret';
const secretReference = z.object({ name: z.string(), namespace: z.string() });

function stored(object: KubeObject): StoredVolume[] {
  const { metadata, spec } = object as Raw<V1PersistentVolume>;
  const { annotations = {}, finalizers = [] } = metadata;
  const provisioner = annotations['pv.kubernetes.io/provisioned-by'];
  const driver = spec?.csi?.driver ?? (provisioner?.startsWith('kubernetes.io/') ? undefined : provisioner);
  const secrets = Object.values(spec?.csi ?? {}).flatMap(
    (value) => secretReference.safeParse(value).data?.namespace ?? [],
  );
  const server = /^[^.]+\.([^.]+)\.svc\b/.exec(spec?.nfs?.server ?? spec?.csi?.volumeAttributes?.server ?? '')?.[1];
  return [
    {
      item: { type: Volumes, object: { metadata: { ...metadata, annotations: undefined, managedFields: undefined } } },
      volume: Volumes.project(object),
      driver,
      deletionSecret: secretReference.safeParse({
        name: annotations[`${DELETION_SECRET}-name`],
        namespace: annotations[`${DELETION_SECRET}-namespace`],
      }).data,
      reliesOn: [...secrets, ...(server ? [server] : [])],
      awaitsProvisioner:
        spec?.persistentVolumeReclaimPolicy === 'Delete' &&
        (provisioner !== undefined || PROVISIONER_FINALIZERS.some((each) => finalizers.includes(each))),
    },
  ];
}

/** Only a role that names the kind counts, because a wildcard could be anyone's. */
function provisioningRole(object: KubeObject): string[] {
  const { metadata, rules } = object as Raw<V1ClusterRole>;
  const allows = (kind: string, wanted: string[]): boolean =>
    (rules ?? []).some(
      ({ resources, verbs }) => resources?.includes(kind) && verbs.some((verb) => wanted.includes(verb)),
    );
  return allows('persistentvolumes', ['create', '*']) || allows('volumeattachments', ['patch', 'update', '*'])
    ? [metadata.name]
    : [];
}

export async function gatherVolumes(
  gatherer: Gatherer,
  items: Item[],
): Promise<Pick<NamespaceFacts, 'volumes' | 'provisioners'>> {
  const matters = items.some((item) => item.type.plural === 'persistentvolumeclaims' || podSpecOf(item));
  const volumes = await gatherer.collect('stored', Volumes, {}, stored, matters ? BLIND_SPOTS.volumes : undefined);
  if (!items.some(podSpecOf) || !volumes.some(({ driver }) => driver)) return { volumes, provisioners: [] };
  const [roles, bindings] = await Promise.all([
    gatherer.collect('provisioning', CLUSTER_ROLES, {}, provisioningRole, BLIND_SPOTS.volumes),
    gatherer.projected(ClusterRoleBindings, BLIND_SPOTS.volumes),
  ]);
  const accounts = bindings
    .filter(({ role, builtIn }) => !builtIn && roles.includes(role.name))
    .flatMap(({ guests }) => guests.filter(({ kind }) => kind === 'ServiceAccount'));
  return { volumes, provisioners: accounts.map(keyOf) };
}
