import type { V1Namespace, V1PersistentVolume, V1Pod } from '@kubernetes/client-node';
import { messageOf } from '@tenure/errors';
import { claimsOf, keyOf, PODS, type KubeObject, type KubeReader, type ObjectId, type Raw } from '@tenure/kube';
import { CLAIM_PROTECTION, VOLUME_PROTECTION } from '@tenure/deletion';
import { someOf } from '@tenure/text';

function protectedClaim(kind: string, object: KubeObject, finalizer: string): ObjectId | undefined {
  if (kind === 'PersistentVolumeClaim' && finalizer === CLAIM_PROTECTION) return object.metadata;
  if (kind !== 'PersistentVolume' || finalizer !== VOLUME_PROTECTION) return undefined;
  const { name, namespace } = (object as Raw<V1PersistentVolume>).spec?.claimRef ?? {};
  return name && namespace ? { name, namespace } : undefined;
}

/** Why this finalizer must stay, if it must. */
export async function refusal(
  api: KubeReader,
  kind: string,
  object: KubeObject,
  finalizer: string,
): Promise<string | undefined> {
  const { deletionTimestamp, finalizers = [] } = object.metadata;
  if (!deletionTimestamp)
    return 'it is not being deleted, and only its controllers should change the finalizers of a live object';
  if (!finalizers.includes(finalizer)) {
    if (kind === 'Namespace' && (object as Raw<V1Namespace>).spec?.finalizers?.includes(finalizer))
      return `${finalizer} is in spec.finalizers, which Tenure never edits: forcing a namespace leaves its objects behind`;
    return `it has no finalizer ${finalizer}; it has ${someOf(finalizers) || 'none'}`;
  }
  const claim = protectedClaim(kind, object, finalizer);
  if (!claim) return undefined;
  try {
    const pods = await api.list<Raw<V1Pod>>(PODS, { namespace: claim.namespace });
    const users = pods.filter((pod) => claimsOf(pod).includes(claim.name)).map(({ metadata }) => metadata.name);
    return users.length > 0
      ? `Pod ${someOf(users)} still uses claim ${keyOf(claim)}; the finalizer goes by itself once no Pod does`
      : undefined;
  } catch (error) {
    return `a Pod may still use claim ${keyOf(claim)}: ${messageOf(error)}`;
  }
}
