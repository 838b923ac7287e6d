import { Inject, Injectable } from '@nestjs/common';
import { indexOn, type CacheReader } from '@tenure/bus';
import { CONFIG } from '@tenure/config';
import { on, type Context, type Reconciler, type Verdict } from '@tenure/controller';
import { known } from '@tenure/errors';
import { Namespaces, soleTenantOwner, Tenants, Volumes, type Volume } from '@tenure/events';
import type { ObjectId } from '@tenure/kube';
import * as z from 'zod';
import { CreationOrders, type CreationOrder } from './creation-order';
import { decide, type Decision } from './decision';
import { cachedOwnership, checkClaim, confirmedOwnership, isProven } from './ownership';
import type { Config } from './manifest';
import { mayAwaitSelector, unclaimed } from './unclaimed';
import { unproven, verdictFor } from './verdicts';

const byClaimNamespace = indexOn(Volumes, (volume) => [volume.claim?.namespace]);
const byTenant = indexOn(Namespaces, (namespace) => [soleTenantOwner(namespace)?.name]);

/** Gives each volume the label of the Tenant that its claim's namespace belongs to. */
@Injectable()
export class VolumeLabels implements Reconciler {
  readonly name = 'volume';
  readonly kind = Volumes;
  readonly triggers = [
    on(Namespaces, ({ name }, cache) => cache.find(byClaimNamespace, name)),
    on(Tenants, (tenant, cache) =>
      cache
        .find(byTenant, tenant.name)
        .flatMap(({ name }) => cache.find(byClaimNamespace, name))
        .filter(({ tenantLabel }) => tenantLabel !== tenant.name),
    ),
  ];

  private readonly orders = new CreationOrders();

  constructor(@Inject(CONFIG) private readonly config: Config) {}

  isHealthy(volume: Volume, cache: CacheReader): boolean {
    const { claim, tenantLabel } = volume;
    if (tenantLabel !== undefined && mayAwaitSelector(volume)) return false;
    const namespace = claim && cache.get(Namespaces, { name: claim.namespace });
    return !namespace || (namespace.state === 'found' && soleTenantOwner(namespace.value)?.name === tenantLabel);
  }

  async inspect(id: ObjectId, context: Context): Promise<Verdict> {
    const { overwrite } = this.config.pvLabel;
    // Read the cache, and decide. For a healthy volume that is all.
    const volume = known(context.get(Volumes, id));
    const cached = volume && cachedOwnership(volume, context);
    const expected = cached && decide(cached, overwrite);
    if (!expected) return cached && context.policy.looksOnce ? unclaimed(cached, context) : {};
    const memory = expected.needsLiveClaim ? await checkClaim(expected, context) : undefined;
    if (!isProven(expected, memory)) return { memory };
    if (expected.action === 'report') return { ...(await verdictFor(expected, context)), memory };
    const unsettled = expected.isTie && recallTie(expected, context);
    if (unsettled) return unsettled;

    // A write is due, so confirm the ownership with the API server and decide again.
    const ownership = await confirmedOwnership(expected, context);
    const decision = ownership && decide(ownership, overwrite);
    if (!decision || !isProven(decision, memory)) return { memory };
    if (decision.isTie && decision.action === 'label')
      return tieVerdict(
        decision,
        await this.orders.proveNewer(decision.volume, decision.namespace, context.api),
        context,
      );
    return { ...(await verdictFor(decision, context)), memory };
  }
}

/** A tie that could not be settled is remembered, so that a resync costs no request. A proof is always fresh. */
const unsettledTie = z.object({ tie: z.string(), why: z.string() });

const tieOf = ({ volume, namespace }: Decision): string => `${volume.uid} ${namespace.uid}`;

function recallTie(decision: Decision, context: Context): Verdict | undefined {
  const memory = context.recall(unsettledTie);
  return memory?.tie === tieOf(decision) ? { findings: [unproven(decision, memory.why)], memory } : undefined;
}

async function tieVerdict(decision: Decision, order: CreationOrder, context: Context): Promise<Verdict> {
  if (order.isProven) return verdictFor(decision, context);
  const { why, isFinal } = order;
  return { findings: [unproven(decision, why)], memory: isFinal ? { tie: tieOf(decision), why } : undefined };
}
