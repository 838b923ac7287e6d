import { Inject, Injectable } from '@nestjs/common';
import { indexOn } from '@tenure/bus';
import { CONFIG } from '@tenure/config';
import type { Context, Reconciler, Verdict } from '@tenure/controller';
import { Catalogue } from '@tenure/deletion';
import type { DeletionConfig } from '@tenure/deletion/settings';
import { Definitions, Holds, Namespaces, type Hold } from '@tenure/events';
import { refTo } from '@tenure/findings';
import { qualifiedPlural, type ObjectId } from '@tenure/kube';
import { entryId, findingOf } from '@tenure/ledger';
import * as z from 'zod';
import { withDoubts } from './doubts';
import { confirmHeld, controllerState, wasReleased, wasWarned } from './evidence';
import { HOLD_RULE, homeOfHold } from './followed';
import { judge, nothingAtStake, type Facts, type Leak } from './judgement';
import { Ledger } from './ledger';
import { Roster, tenantIn } from './roster';

/** `release` makes its Event after it has removed the finalizer, and the namespace's event may come a little later. */
const SETTLE_MS = 1500;
/** What a controller does now says nothing of what it did this long ago. */
const TOO_LATE_MS = 60_000;
/** How often, and for how long, to look again at a live object whose hold NATS does not have. */
const MISSING = { everyMs: 5000, forMs: 10 * 60_000 };
const ROSTER_WAIT_MS = 500;
/** Capsule has had this CRD since 0.14.0, which waits before it removes finalizers. */
const CAPSULE_THAT_WAITS = 'globalresourcequotas.capsule.clastix.io';

/** What is remembered while the judgement waits. The namespace may have gone by then. */
const memorySchema = z.object({
  hold: Holds.schema,
  noticedAt: z.number(),
  tenant: z.string().optional(),
  terminatingSince: z.number().optional(),
});
type Memory = z.infer<typeof memorySchema>;

const holdsByClaim = indexOn(Holds, ({ claim }) => (claim === undefined ? [] : [claim]));

const holdsByNamespace = indexOn(Holds, ({ namespace }) => (namespace === undefined ? [] : [namespace]));

/** A namespace stands in for objects that cannot be read. If every one now has a hold of its own, those are judged instead. */
function isTakenOver({ unreadCount, serves = '', finalizer }: Hold, context: Context): boolean {
  if (unreadCount === undefined) return false;
  return context.find(holdsByNamespace, serves).filter((each) => each.finalizer === finalizer).length >= unreadCount;
}

/** An object that only fails, as one does whose name is taken in the cloud, has not taken the thing over. */
const mayClaim = ({ deletedAt, removedAt, fault }: Hold): boolean => !deletedAt && !removedAt && !fault;

/** A closed entry never opens again, so the cache alone must not close one. */
async function claims(hold: Hold, context: Context): Promise<boolean> {
  const object = mayClaim(hold) ? await confirmHeld(hold, context) : undefined;
  if (typeof object !== 'object') return false;
  return !object.metadata.deletionTimestamp && object.metadata.finalizers?.includes(hold.finalizer) === true;
}

/** Judges each hold that has ended, and opens a ledger entry unless its clean-up happened. It repairs nothing. */
@Injectable()
export class EndedHolds implements Reconciler {
  readonly name = HOLD_RULE;
  readonly kind = Holds;
  readonly triggers = [];
  private readonly catalogue: Catalogue;

  constructor(
    @Inject(CONFIG) private readonly config: DeletionConfig,
    private readonly ledger: Ledger,
    private readonly roster: Roster,
  ) {
    this.catalogue = new Catalogue(config.finalizers);
  }

  isHealthy(hold: Hold): boolean {
    return !mayClaim(hold) || this.ledger.claimedBy(hold.claim).length === 0;
  }

  async inspect(id: ObjectId, context: Context): Promise<Verdict> {
    const live = context.get(Holds, id);
    if (live.state === 'found') {
      if (this.isHealthy(live.value) || !(await claims(live.value, context))) return {};
      for (const entry of this.ledger.claimedBy(live.value.claim))
        await this.ledger.close(entry.id, 'claimed', context.now());
      return {};
    }
    const memory = this.remember(context);
    if (!memory || memory.hold.kept || this.ledger.get(idOf(memory.hold))) return {};
    const waitMs = (memory.hold.endedAt ?? 0) + SETTLE_MS - context.now();
    // Rounding up lets holds that ended in the same second share their reads.
    if (waitMs > 0)
      return { memory, requeueAfterMs: Math.min(waitMs, SETTLE_MS) + 1000 - ((context.now() + waitMs) % 1000) };

    // If the namespace went while this service was down, only the roster knows its Tenant.
    if (memory.tenant === undefined && this.roster.isLoading) return { memory, requeueAfterMs: ROSTER_WAIT_MS };

    const leak = await this.judge(memory, context);
    const { hold } = memory;
    if (!leak) return {};
    const held = hold.endedAt === undefined && (await confirmHeld(hold, context));
    if (typeof held === 'object' && isTakenOver(hold, context)) return {};
    // The object may still go before the watcher has published its hold again.
    if (held === 'unsure' || (held && context.now() - memory.noticedAt < MISSING.forMs))
      return { memory, requeueAfterMs: MISSING.everyMs };
    // A namespace that stood in for unread objects gets an entry here, because some of them never got a hold of their own.
    if (held && !hold.unreadKinds) return {};
    const claimant = context.find(holdsByClaim, hold.claim ?? '').find(mayClaim);
    return claimant && (await claims(claimant, context)) ? {} : this.open(memory, leak, context);
  }

  private remember(context: Context): Memory | undefined {
    const earlier = context.recall(memorySchema);
    const tombstone = context.tombstone(Holds);
    const hold = tombstone?.endedAt === undefined ? (earlier?.hold ?? tombstone) : tombstone;
    if (!hold) return undefined;
    const name = homeOfHold(hold);
    const seen = name === undefined ? undefined : context.get(Namespaces, { name });
    // A namespace that is newer than the object only has the same name.
    const home = seen?.state === 'found' && (!hold.namespace || seen.value.createdAt <= hold.createdAt) && seen.value;
    return {
      hold,
      noticedAt: earlier?.noticedAt ?? context.now(),
      tenant: earlier?.tenant ?? (home ? tenantIn(context, name) : this.roster.tenantOf(idOf(hold))),
      terminatingSince: earlier?.terminatingSince ?? (home && home.deletedAt ? Date.parse(home.deletedAt) : undefined),
    };
  }

  private terminating({ hold, tenant, terminatingSince: since }: Memory, context: Context): Facts['terminating'] {
    if (hold.namespace === undefined) return undefined;
    if (since !== undefined) return since <= (hold.endedAt ?? Infinity) ? { since, inTenant: !!tenant } : undefined;
    const seen = context.get(Namespaces, { name: hold.namespace });
    const isGone = seen.state === 'absent' || (seen.state === 'found' && seen.value.createdAt > hold.createdAt);
    // If the namespace went before its Tenant was noted, any Capsule in the cluster may have owned it.
    const hasCapsule = context.get(Definitions, { name: 'tenants.capsule.clastix.io' }).state !== 'absent';
    return isGone ? { since, inTenant: !!tenant || hasCapsule } : undefined;
  }

  private async judge(memory: Memory, context: Context): Promise<Leak | undefined> {
    const { hold } = memory;
    const entry = this.catalogue.entryFor(hold.held, hold.finalizer);
    const terminating = this.terminating(memory, context);
    if (nothingAtStake({ hold, terminating })) return undefined;
    const wasSeen = hold.endedAt !== undefined && !hold.unreadKinds;
    const isRecent = wasSeen && context.now() - (hold.endedAt ?? 0) < TOO_LATE_MS;
    const [released, warned, controller] = await Promise.all([
      wasSeen && wasReleased(hold, context),
      wasSeen && hold.actedAt === undefined && wasWarned(hold, context),
      isRecent ? controllerState(hold, entry, context) : ('Unknown' as const),
    ]);
    const leak = judge({
      ...{ hold, terminating, released, warned, controller },
      guardsData: entry?.forcing.leaves === 'data',
      capsuleWaits: context.get(Definitions, { name: CAPSULE_THAT_WAITS }).state === 'found',
      reportsDeletion: entry?.reportsDeletion ?? false,
      stuckAfterMs: this.config.stuckAfter,
    });
    return withDoubts(leak, { hold, terminating }, entry);
  }

  private async open({ hold, noticedAt, tenant }: Memory, leak: Leak, context: Context): Promise<Verdict> {
    const { held, namespace, finalizer, things, claim } = hold;
    const object = refTo(held, { namespace, name: held.name });
    const draft = {
      ...{ id: idOf(hold), object, finalizer, things, claim, tenant, ...leak },
      goneAt: new Date(hold.endedAt ?? noticedAt).toISOString(),
      resource: hold.unreadKinds?.slice(0, 5).join(', ') ?? qualifiedPlural(held),
      namespace: homeOfHold(hold),
    };
    await this.ledger.record(draft, context.now());
    const entry = this.ledger.get(draft.id);
    return entry ? { leftBehind: [{ object, message: findingOf([entry]).message, namespace: draft.namespace }] } : {};
  }
}

const idOf = ({ uid, finalizer }: Hold): string => entryId(uid, finalizer);
