// Which Released volume a Pending claim waits for, and whether the claim may have that volume's data.
import type { V1PersistentVolume, V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { soleTenantOwner, TENANT_LABEL, type Namespace } from '@tenure/events';
import { parseQuantity, ZERO, type Raw } from '@tenure/kube';
import { selectorOf, selects } from '../causes/webhooks';

export type RawVolume = Raw<V1PersistentVolume>;
export type RawClaim = Raw<V1PersistentVolumeClaim>;

/**
 * The claim `names` the volume, or the volume is `reserved` for a claim of that name, or the claim's selector `selects`
 * it. With no such tie, the volume only `suits` the claim's class, size and modes.
 */
export interface Wait {
  how: 'names' | 'reserved' | 'selects' | 'suits';
  volumes: RawVolume[];
}

/** Once the UID has been removed from its claimRef, a volume is about to be Available, whatever its phase says. */
const isSpent = ({ spec, status }: RawVolume): boolean =>
  (status?.phase === 'Released' || status?.phase === 'Failed') && Boolean(spec?.claimRef?.uid);

export const isReservedFor = ({ spec }: RawVolume, { metadata }: RawClaim): boolean =>
  spec?.claimRef?.namespace === metadata.namespace && spec?.claimRef?.name === metadata.name;

const isLargeEnough = ({ spec: volume }: RawVolume, { spec: claim }: RawClaim): boolean =>
  (parseQuantity(volume?.capacity?.storage ?? '') ?? ZERO).gte(
    parseQuantity(claim?.resources?.requests?.storage ?? '') ?? ZERO,
  );

export const fits = (volume: RawVolume, claim: RawClaim): boolean =>
  isLargeEnough(volume, claim) &&
  volume.spec?.volumeMode === claim.spec?.volumeMode &&
  (claim.spec?.accessModes ?? []).every((mode) => volume.spec?.accessModes?.includes(mode));

/** Whether Kubernetes would give the volume to the claim if the volume were free. */
function suits(volume: RawVolume, claim: RawClaim): boolean {
  const { storageClassName = '', selector } = claim.spec ?? {};
  return (
    (volume.spec?.storageClassName ?? '') === storageClassName &&
    selects(selectorOf(selector), volume.metadata.labels) &&
    fits(volume, claim)
  );
}

/**
 * Nothing if the claim can still get another volume: a free one, or a new one from a provisioner. `volumes` are all that
 * are not Bound. Provisioners refuse a claim that has a selector.
 */
export function waitOf(claim: RawClaim, volumes: RawVolume[], hasProvisioner: boolean): Wait | undefined {
  const { volumeName, selector } = claim.spec ?? {};
  const spent = volumes.filter((each) => isSpent(each) && each.spec?.claimRef?.uid !== claim.metadata.uid);
  if (volumeName) {
    const named = spent.filter(({ metadata }) => metadata.name === volumeName);
    return named.length > 0 ? { how: 'names', volumes: named } : undefined;
  }
  const isFree = (volume: RawVolume): boolean =>
    !isSpent(volume) &&
    (volume.spec?.claimRef ? isReservedFor(volume, claim) && fits(volume, claim) : suits(volume, claim));
  if ((hasProvisioner && !selector) || volumes.some(isFree)) return undefined;
  const kept = spent.filter(isKept);
  const reserved = kept.filter((each) => isReservedFor(each, claim) && fits(each, claim));
  if (reserved.length > 0) return { how: 'reserved', volumes: reserved };
  const suitable = kept.filter((each) => suits(each, claim));
  return suitable.length > 0 ? { how: selector ? 'selects' : 'suits', volumes: suitable } : undefined;
}

/** Another Pending claim that has the name in the volume's claimRef, and could use it. That claim comes first. */
export const heirOf = (volume: RawVolume, claim: RawClaim, pending: RawClaim[]): RawClaim | undefined =>
  pending.find(
    (other) =>
      other.metadata.uid !== claim.metadata.uid &&
      isReservedFor(volume, other) &&
      (other.spec?.volumeName ? other.spec.volumeName === volume.metadata.name : fits(volume, other)),
  );

/** Otherwise Kubernetes is deleting the volume, or has tried to. */
export const isKept = ({ metadata, spec }: RawVolume): boolean =>
  spec?.persistentVolumeReclaimPolicy === 'Retain' && !metadata.deletionTimestamp;

export const tenantOf = (namespace: Namespace | undefined): string | undefined =>
  namespace && (soleTenantOwner(namespace)?.name ?? namespace.tenantLabel);

/** The data is the claim's `own`, or `may` be, or must be taken to be `foreign`. `why` is whole sentences. */
export interface Ownership {
  verdict: 'own' | 'may' | 'foreign';
  why: string;
}

/** `home` is the claim's namespace. `former` is the one that now has the name of the earlier claim's namespace. */
export function ownershipOf(volume: RawVolume, home: Namespace, former: Namespace | undefined): Ownership {
  const { name, labels, creationTimestamp } = volume.metadata;
  const from = volume.spec?.claimRef?.namespace ?? '';
  const ours = tenantOf(home);
  const owners = [labels?.[TENANT_LABEL] || undefined, tenantOf(former)];
  const other = owners.find((each) => each !== undefined && each !== ours);
  const ourSide = `The claim is in ${ours === undefined ? 'no Tenant' : `Tenant ${ours}`}.`;
  if (other !== undefined)
    return { verdict: 'foreign', why: `The data on volume ${name} belongs to Tenant ${other}. ${ourSide}` };
  if (from !== home.name) {
    const why = `The data on volume ${name} came from another namespace, ${from}.`;
    return ours !== undefined && !owners.includes(ours)
      ? { verdict: 'foreign', why: `${why} Nothing shows that it belongs to the claim's Tenant, ${ours}.` }
      : { verdict: 'may', why };
  }
  if (Date.parse(creationTimestamp) > Date.parse(home.createdAt))
    return { verdict: 'own', why: `The data on volume ${name} is that of an earlier claim in this namespace.` };
  // Capsule 0.14 gives a Released volume the label of whoever has the namespace's name now.
  const label =
    owners[0] === undefined ? '' : " The volume's tenant label is no proof, because Capsule may rewrite it.";
  return {
    verdict: 'may',
    why: `The data on volume ${name} may be from an earlier namespace called ${from}, which may have had another owner.${label}`,
  };
}
