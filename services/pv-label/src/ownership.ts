import type { Context } from '@tenure/controller';
import { known, type Lookup } from '@tenure/errors';
import {
  Claims,
  Namespaces,
  soleTenantOwner,
  TenantIdentities,
  Tenants,
  Volumes,
  type Identity,
  type Volume,
} from '@tenure/events';
import * as z from 'zod';
import type { Decision, Ownership } from './decision';

/** Kubernetes' volume binder writes to a volume just after it is made. Creation times have whole seconds. */
const BINDING_MS = 2000;
/** How long one live read of a Tenant vouches for its name and UID. */
const TENANT_TRUSTED_MS = 3000;

const claimCheck = z.object({ claimUid: z.string(), live: z.boolean() });
export type ClaimCheck = z.infer<typeof claimCheck>;

export function cachedOwnership(volume: Volume, context: Context): Ownership {
  const namespace = volume.claim && known(context.get(Namespaces, { name: volume.claim.namespace }));
  const owner = namespace && soleTenantOwner(namespace);
  return { volume, namespace, tenant: owner && known(context.get(Tenants, owner)) };
}

/**
 * Only its UID matters, so the live read leaves out the status, which lists every namespace. A recent read counts only
 * if it shows the very UID that the namespace names: see "What is read before a write" in docs/services/pv-label.md.
 */
async function confirmTenant(
  { name, uid }: { name: string; uid: string },
  context: Context,
): Promise<Lookup<Identity>> {
  if (!context.acting) return context.confirm<Identity>(Tenants, { name });
  const recent = await context.confirm<Identity>(TenantIdentities, { name }, TENANT_TRUSTED_MS);
  return recent.state === 'found' && recent.value.uid === uid
    ? recent
    : context.confirm<Identity>(TenantIdentities, { name });
}

/** The write itself confirms the volume. But a new one is read too, or the write would nearly always lose to the binder. */
const isNew = ({ createdAt }: Volume, context: Context): boolean =>
  context.acting && context.now() - Date.parse(createdAt) < BINDING_MS;

/** The ownership behind a decision, as the API server has it now. Nothing if the volume has gone. */
export async function confirmedOwnership(expected: Decision, context: Context): Promise<Ownership | undefined> {
  const cachedOwner = soleTenantOwner(expected.namespace);
  const [liveTenant, liveNamespace, liveVolume] = await Promise.all([
    cachedOwner && confirmTenant(cachedOwner, context),
    context.confirm(Namespaces, expected.namespace),
    isNew(expected.volume, context) && context.read(Volumes, expected.volume),
  ]);
  const volume = liveVolume ? known(liveVolume)?.object : expected.volume;
  const namespace = known(liveNamespace);
  const owner = namespace && soleTenantOwner(namespace);
  const isExpected = owner?.name === cachedOwner?.name && owner?.uid === cachedOwner?.uid;
  const tenant = owner && known(isExpected && liveTenant ? liveTenant : await confirmTenant(owner, context));
  return volume && { volume, namespace, tenant };
}

/**
 * Whether the volume's own claim exists. The answer is remembered, so that a resync costs no request: a claim's UID never
 * comes back, and a volume changes once its claim has gone. Only a write needs a fresh answer.
 */
export async function checkClaim(
  { volume: { claim }, action }: Decision,
  context: Context,
): Promise<ClaimCheck | undefined> {
  if (!claim?.uid || !claim.name) return undefined;
  const last = context.recall(claimCheck);
  if (last?.claimUid === claim.uid && !(last.live && action === 'label' && context.acting)) return last;
  return { claimUid: claim.uid, live: known(await context.confirm(Claims, claim))?.uid === claim.uid };
}

export const isProven = ({ needsLiveClaim, volume }: Decision, check: ClaimCheck | undefined): boolean =>
  !needsLiveClaim || (check?.live === true && check.claimUid === volume.claim?.uid);
