import { belongsTo, type Identity, type Namespace, type Volume } from '@tenure/events';

/** A volume, the namespace of its claim, and the Tenant that this namespace names as its owner. */
export interface Ownership {
  volume: Volume;
  namespace: Namespace | undefined;
  tenant: Identity | undefined;
}

export interface Decision {
  /** `report` is for a volume that has another Tenant's label, and must keep it. */
  action: 'label' | 'report';
  volume: Volume;
  namespace: Namespace;
  tenant: string;
  /** The volume may have been made for an earlier namespace of the same name, so it counts only if its claim is live. */
  needsLiveClaim: boolean;
  /** It has no claim yet, and is of the same second as its namespace. A label needs proof that it is the newer. */
  isTie: boolean;
}

/** Nothing if the volume is to be left alone. The Tenant's status is never asked, because its lag is the whole problem. */
export function decide({ volume, namespace, tenant }: Ownership, overwrite: boolean): Decision | undefined {
  // A Released or Failed volume still names its old claim, and that name may now be someone else's.
  if (volume.phase || !namespace || volume.claim?.namespace !== namespace.name) return undefined;
  if (!tenant || !belongsTo(namespace, tenant) || volume.tenantLabel === tenant.name) return undefined;
  const action = volume.tenantLabel === undefined || overwrite ? 'label' : 'report';
  const needsLiveClaim = mayPredate(volume, namespace);
  const isTie = !needsLiveClaim && Date.parse(volume.createdAt) === Date.parse(namespace.createdAt);
  return { action, volume, namespace, tenant: tenant.name, needsLiveClaim, isTie };
}

/**
 * Creation times have whole seconds. A volume of the same second as its namespace cannot be made to wait for a claim
 * that may still be to come, because Capsule refuses that claim until the volume is labelled.
 */
function mayPredate({ createdAt, claim }: Volume, namespace: Namespace): boolean {
  const olderByMs = Date.parse(namespace.createdAt) - Date.parse(createdAt);
  return olderByMs > 0 || (olderByMs === 0 && (claim?.uid !== undefined || namespace.deletedAt !== undefined));
}
