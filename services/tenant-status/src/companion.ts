import { Injectable } from '@nestjs/common';
import type { Context, Verdict } from '@tenure/controller';
import { known } from '@tenure/errors';
import { Tenants, type Namespace, type RawTenant, type Tenant } from '@tenure/events';
import { CapsuleGrace } from './capsule-grace';
import { combine } from './combine';
import { LagClock, laggingFinding, nudgeRepair, unlisted, untilNextNudge } from './lag';
import { confirmed, listedIn, rosterOf, unreadable, type Roster } from './roster';
import { Sightings } from './sightings';
import { isMarkedTerminating, prunableEntries, pruneRepair } from './stale-entries';

/** Works beside Capsule: takes out the stale entries that Capsule does not, and leaves all adding to Capsule. */
@Injectable()
export class Companion {
  private readonly clock = new LagClock();
  /** What each run set out to remove. Later deletions have a run of their own coming, and cannot use up its passes. */
  private readonly pruning = new WeakMap<Context, Set<string>>();

  constructor(
    private readonly sightings: Sightings,
    private readonly grace: CapsuleGrace,
  ) {}

  async inspect(seen: Tenant, context: Context): Promise<Verdict> {
    const begun = this.pruning.get(context);
    const due = (of: Tenant, roster: Roster): string[] =>
      prunableEntries(of, roster).filter((name) => begun?.has(name) ?? true);
    const roster = rosterOf(seen, context);
    const suspects = due(seen, roster);
    if (suspects.length === 0) return this.inspectLag(seen, roster, context);

    const grace = this.grace.for('stale', suspects, context);
    const leave = async (of: Tenant, homes: Roster, requeueAfterMs?: number): Promise<Verdict> =>
      combine(grace.remembered, { requeueAfterMs }, await this.inspectLag(of, homes, context));
    if (grace.leftMs(suspects) > 0) return leave(seen, roster, grace.leftMs(suspects));
    // A working Capsule marks an entry before its namespace goes. A command that only reports need wait for no other.
    if (context.acting || isMarkedTerminating(seen, suspects)) await this.grace.waitInSurvey(context);

    const live = known(await context.read<Tenant, RawTenant>(Tenants, seen));
    if (!live) return {};
    const tenant = live.object;
    const suspected = rosterOf(tenant, context);
    const proven = await confirmed(suspected, due(tenant, suspected), context);
    const stale = due(tenant, proven);
    if (stale.length === 0) return leave(tenant, proven);
    if (grace.leftMs(stale) > 0) return leave(tenant, proven, grace.leftMs(stale));

    const prune = { ...pruneRepair(live, stale, proven), undoKey: this.sightings.undoKey(tenant, stale) };
    this.pruning.set(context, new Set(stale));
    // A nudge writes the same object, so it waits for the next pass.
    const writing = context.acting && !tenant.ignored && !context.failure(prune);
    return combine({ repairs: [prune] }, writing ? grace.remembered : await leave(tenant, proven));
  }

  forget(name: string): void {
    this.clock.forget(name);
  }

  private async inspectLag(tenant: Tenant, seen: Roster, context: Context): Promise<Verdict> {
    // A namespace made again between its live read and the prune looked listed to Capsule, which will not look twice.
    const listed = new Set(listedIn(tenant));
    const pruned = [...(this.pruning.get(context) ?? [])].filter((name) => !listed.has(name));
    const roster = await confirmed(seen, pruned, context);

    const now = context.now();
    const deadlines = this.clock.deadlines(tenant, unlisted(tenant, roster), pruned, now);
    const overdue = deadlines.filter(({ at }) => at <= now);
    const waits = deadlines.filter(({ at }) => at > now).map(({ at }) => ({ requeueAfterMs: at - now }));
    const verdict = combine(unreadable(tenant, roster), ...waits);
    if (overdue.length === 0) return verdict;

    const late = overdue.map(({ namespace }) => namespace);
    return combine(verdict, await this.nudge(tenant, late, context));
  }

  /** A first look goes by a namespace's age, though it may have joined a moment ago. So a nudge has the grace too. */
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
