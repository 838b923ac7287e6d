import { Injectable } from '@nestjs/common';
import type { Context, Verdict } from '@tenure/controller';
import { known } from '@tenure/errors';
import { Tenants, type Namespace, type RawTenant, type Tenant } from '@tenure/events';
import { CapsuleGrace } from './capsule-grace';
import { combine } from './combine';
import { LagClock, laggingFinding, nudgeRepair, unlisted, untilNextNudge } from './lag';
import { confirmed, listedIn, cachedLookups, unreadable, type NamespaceLookups } from './namespace-lookups';
import { NamespaceVersions } from './namespace-versions';
import { isMarkedTerminating, prunableEntries, pruneRepair } from './stale-entries';

/** What the inspections of one reconcile share. */
export interface CompanionState {
  /**
   * The entries that this reconcile set out to remove. It takes on no others: a later deletion gets its own reconcile, so
   * steady churn cannot use up this one's inspections.
   */
  pruning?: Set<string>;
}

/** Works beside Capsule: takes out the stale entries that Capsule does not, and leaves all adding to Capsule. */
@Injectable()
export class Companion {
  private readonly clock = new LagClock();

  constructor(
    private readonly versions: NamespaceVersions,
    private readonly grace: CapsuleGrace,
  ) {}

  async inspect(seen: Tenant, context: Context, state: CompanionState): Promise<Verdict> {
    const begun = state.pruning;
    const due = (of: Tenant, lookups: NamespaceLookups): string[] =>
      prunableEntries(of, lookups).filter((name) => begun?.has(name) ?? true);
    const lookups = cachedLookups(seen, context);
    const suspects = due(seen, lookups);
    if (suspects.length === 0) return this.inspectLag(seen, lookups, context, state);

    const grace = this.grace.for('stale', suspects, context);
    const withoutPrune = async (of: Tenant, namespaces: NamespaceLookups, requeueAfterMs?: number): Promise<Verdict> =>
      combine(grace.remembered, { requeueAfterMs }, await this.inspectLag(of, namespaces, context, state));
    if (grace.leftMs(suspects) > 0) return withoutPrune(seen, lookups, grace.leftMs(suspects));
    // A working Capsule marks an entry as Terminating before its namespace goes. So a command that only reports waits
    // only for marked entries.
    if (context.acting || isMarkedTerminating(seen, suspects)) await this.grace.waitInSurvey(context);

    const live = known(await context.read<Tenant, RawTenant>(Tenants, seen));
    if (!live) return {};
    const tenant = live.object;
    const suspected = cachedLookups(tenant, context);
    const proven = await confirmed(suspected, due(tenant, suspected), context);
    const stale = due(tenant, proven);
    if (stale.length === 0) return withoutPrune(tenant, proven);
    if (grace.leftMs(stale) > 0) return withoutPrune(tenant, proven, grace.leftMs(stale));

    const prune = { ...pruneRepair(live, stale, proven), undoKey: this.versions.undoKey(tenant, stale) };
    state.pruning = new Set(stale);
    // A nudge would write the same Tenant as the prune, so it waits for the next inspection.
    const writing = context.acting && !tenant.ignored && !context.failure(prune);
    return combine({ repairs: [prune] }, writing ? grace.remembered : await withoutPrune(tenant, proven));
  }

  forget(name: string): void {
    this.clock.forget(name);
  }

  private async inspectLag(
    tenant: Tenant,
    seen: NamespaceLookups,
    context: Context,
    state: CompanionState,
  ): Promise<Verdict> {
    // A namespace can be made again between its live read and the prune. Capsule then sees it as listed, and does not
    // add it back. So the pruned names are read again.
    const listed = new Set(listedIn(tenant));
    const pruned = [...(state.pruning ?? [])].filter((name) => !listed.has(name));
    const lookups = await confirmed(seen, pruned, context);

    const now = context.now();
    const deadlines = this.clock.deadlines(tenant, unlisted(tenant, lookups), pruned, now);
    const overdue = deadlines.filter(({ at }) => at <= now);
    const waits = deadlines.filter(({ at }) => at > now).map(({ at }) => ({ requeueAfterMs: at - now }));
    const verdict = combine(unreadable(tenant, lookups), ...waits);
    if (overdue.length === 0) return verdict;

    const late = overdue.map(({ namespace }) => namespace);
    return combine(verdict, await this.nudge(tenant, late, context));
  }

  /**
   * The first check of a Tenant judges lag by a namespace's age, though the namespace may have just joined. So Capsule
   * gets its grace before a nudge too.
   */
  private async nudge(seen: Tenant, late: readonly Namespace[], context: Context): Promise<Verdict> {
    const names = late.map(({ name }) => name);
    const grace = this.grace.for('unlisted', names, context);
    const pause = Math.max(untilNextNudge(seen, context.now()), grace.leftMs(names));
    if (pause > 0) return { ...grace.remembered, findings: [laggingFinding(seen, late)], requeueAfterMs: pause };
    if (!context.acting || seen.ignored) return { ...grace.remembered, repairs: [nudgeRepair(seen, late)] };

    await this.grace.waitInSurvey(context);
    const tenant = known(await context.read(Tenants, seen))?.object;
    if (!tenant) return {};
    if (tenant.nudgedAt !== seen.nudgedAt) return this.nudge(tenant, late, context);
    const proven = await confirmed(new Map(), names, context);
    const certain = unlisted(tenant, proven);
    return combine(grace.remembered, unreadable(tenant, proven), {
      repairs: certain.length > 0 ? [nudgeRepair(tenant, certain)] : [],
    });
  }
}
