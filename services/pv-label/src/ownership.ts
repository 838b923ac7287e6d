import type { Context } from '@tenure/controller';
import { found, known, type Lookup } from '@tenure/errors';
import {
  Claims,
  Namespaces,
  projectionDigest,
  soleTenantOwner,
  TenantIdentities,
  Tenants,
  Volumes,
  type Identity,
  type Volume,
} from '@tenure/events';
import * as z from 'zod';
import type { Decision, Ownership } from './decision';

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
 * if it and the cache both show the owner's UID: see "What is read before a write" in docs/services/pv-label.md.
 */
async function confirmTenant(
  { name, uid }: { name: string; uid: string },
  context: Context,
): Promise<Lookup<Identity>> {
  if (!context.acting) return context.confirm<Identity>(Tenants, { name });
  const cached = context.get(Tenants, { name });
  const recent = context.recent<Identity>(TenantIdentities, { name }, TENANT_TRUSTED_MS);
  const isTrusted = recent?.uid === uid && cached.state === 'found' && cached.value.uid === uid;
  return isTrusted ? found(recent) : context.confirm<Identity>(TenantIdentities, { name });
}

/**
 * The write itself confirms the volume. But Kubernetes' volume binder writes to every Pending volume, and the watcher
 * publishes no event for that. So such a copy is read again, or the write would nearly always fail on its old version.
 */
const awaitsBinder = ({ layout }: Volume): boolean => layout?.phase === 'Pending';

/** The ownership behind a decision, as the API server has it now. Nothing if the volume or its claim has gone. */
export async function confirmedOwnership(expected: Decision, context: Context): Promise<Ownership | undefined> {
  const cachedOwner = soleTenantOwner(expected.namespace);
  const [liveTenant, liveNamespace, liveVolume] = await Promise.all([
    cachedOwner && confirmTenant(cachedOwner, context),
    context.confirm(Namespaces, expected.namespace),
    context.acting && awaitsBinder(expected.volume) && context.read(Volumes, expected.volume),
  ]);
  const volume = liveVolume ? known(liveVolume)?.object : expected.volume;
  if (!volume?.claim) return undefined;
  // A read of the namespace counts only if it began after the volume was seen as it now is.
  const isUnchanged = volume === expected.volume || projectionDigest(volume) === projectionDigest(expected.volume);
  const namespace = known(
    isUnchanged ? liveNamespace : await context.confirm(Namespaces, { name: volume.claim.namespace }),
  );
  const owner = namespace && soleTenantOwner(namespace);
  const isExpected = owner?.name === cachedOwner?.name && owner?.uid === cachedOwner?.uid;
  const tenant = owner && known(isExpected && liveTenant ? liveTenant : await confirmTenant(owner, context));
  return { volume, namespace, tenant };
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
