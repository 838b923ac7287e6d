import { Injectable } from '@nestjs/common';
import type { Context, Live, Repair, Verdict } from '@tenure/controller';
import { known } from '@tenure/errors';
import { Namespaces, Quotas, Tenants, type RawTenant, type Tenant } from '@tenure/events';
import { rivalInCache, rivalLive, roleConflict, type Rival } from './capsule-presence';
import { combine } from './combine';
import { Companion } from './companion';
import { holdingsOf, usageIn, type Holdings } from './holdings';
import { liveUsage, withLiveQuotas } from './live-quotas';
import { quotaChanges, quotaFaults } from './quota-changes';
import { allowancesOf, type Usage } from './quota-shares';
import { Rebalancing, type Round } from './rebalancing';
import { confirmed, unreadable, type Roster } from './roster';
import { Sightings } from './sightings';
import { overuse, quotaRepair, statusRepair, syncFailures } from './standalone-verdicts';
import { driftOf, showsFailure, statusPatch, wantedStatus, type Drift, type WantedStatus } from './wanted-status';

/** After this many passes the status is written anyway, so that a quota that keeps changing cannot starve it. */
const PASSES_FOR_QUOTAS = 4;

/** What the passes of one run share. */
interface Run {
  pass: number;
  /** As it was at the start. Were it followed, each pass of a busy Tenant would rewrite every quota. */
  usage: Usage[];
  /** Whether `usage` is the API server's, and not only the bus's. */
  usageConfirmed?: boolean;
  round: Round;
  /** What the last pass acted on. Later news has a run of its own coming, so steady churn cannot use up the passes. */
  roster?: Roster;
  rival?: Promise<Rival | undefined>;
}

interface Plan {
  /** Everything but the status repair. */
  verdict: Verdict;
  /** Whether any quota needs a write, refused ones included. */
  quotasDue: boolean;
  wanted: WantedStatus;
  drift: Drift;
  /** The namespaces on whose absence, ownership or deletion the writes depend. */
  relyingOn: string[];
}

/** Keeps a Tenant's quotas and then its whole status, for a cluster with no Capsule controller. */
@Injectable()
export class Standalone {
  private readonly runs = new WeakMap<Context, Run>();
  private readonly rebalancing = new Rebalancing();

  constructor(
    private readonly companion: Companion,
    private readonly sightings: Sightings,
  ) {}

  async inspect(seen: Tenant, context: Context): Promise<Verdict> {
    const asCompanion = async (why: Verdict): Promise<Verdict> =>
      combine(why, await this.companion.inspect(seen, context));
    const rival = rivalInCache(context);
    if (rival) return asCompanion(roleConflict(seen, rival));
    const gap = context.gap(Quotas) ?? context.gap(Namespaces);
    if (gap) return asCompanion({ unchecked: [{ what: `The quotas of Tenant ${seen.name}`, why: gap.message }] });

    const glance = holdingsOf(seen, context, this.runs.get(context)?.roster);
    const run = this.runs.get(context) ?? {
      pass: 0,
      usage: usageIn(glance),
      round: this.rebalancing.begin(seen, Date.now()),
    };
    this.runs.set(context, run);
    run.pass++;
    const suspected = this.plan(glance, run, context);
    if (!suspected.drift.any && !suspected.quotasDue) return suspected.verdict;

    if (context.acting) run.rival ??= rivalLive(context.api);
    const [read, liveRival] = await Promise.all([context.read<Tenant, RawTenant>(Tenants, seen), run.rival]);
    if (liveRival) return asCompanion(roleConflict(seen, liveRival));
    const live = known(read);
    if (!live) return {};

    const facts = await this.confirm(holdingsOf(live.object, context, run.roster), run, context);
    const { roster } = facts;
    run.roster = roster;
    const plan = this.plan(facts, run, context);
    // The status says how the quotas fared, so it follows them. Otherwise Ready would flap at each retry.
    const untried = plan.verdict.repairs?.some((repair) => !context.failure(repair));
    if (untried && applies(live.object, context) && run.pass <= PASSES_FOR_QUOTAS) return plan.verdict;
    return combine(plan.verdict, { repairs: this.statusRepairs(live, plan, roster) });
  }

  /**
   * Reads live what a plan for these holdings relies on. The plan that follows differs only in the namespaces that were
   * just read, and in its figures. The runtime itself reads each quota that is to be written.
   */
  private async confirm(seen: Holdings, run: Run, context: Context): Promise<Holdings> {
    const { relyingOn, drift } = this.plan(seen, run, context);
    let facts = { ...seen, roster: await confirmed(seen.roster, relyingOn, context) };
    if (!applies(seen.tenant, context)) return facts;
    facts = await withLiveQuotas(facts, [...drift.added, ...drift.readinessChanged], context);
    if (seen.tenant.quotaScope === 'Tenant' && !run.usageConfirmed && this.plan(facts, run, context).quotasDue) {
      run.usage = await liveUsage(facts, context);
      run.usageConfirmed = true;
    }
    return facts;
  }

  private plan({ tenant, roster, quotas }: Holdings, run: Run, context: Context): Plan {
    const now = Date.now();
    const allowances = allowancesOf(tenant, run.usage);
    const due = quotaChanges(tenant, roster, quotas, allowances);
    const changes = this.rebalancing.admit(tenant, due, run.round);
    if (applies(tenant, context)) this.rebalancing.record(tenant, changes, run.round, now);

    const faults = quotaFaults(tenant, roster, quotas, allowances);
    const repairs: Repair[] = [];
    for (const change of changes) {
      const repair = quotaRepair(tenant, change, roster);
      const failure = context.failure(repair);
      if (failure && failure.errorClass !== 'Conflict') faults.set(change.namespace, failure.message);
      else repairs.push(repair);
    }
    const wanted = wantedStatus(tenant, roster, faults);
    const drift = driftOf(tenant, wanted);
    const moves = changes.filter(({ purpose }) => purpose !== 'rebalance');
    const verdict = combine(unreadable(tenant, roster), {
      repairs,
      findings: [...syncFailures(tenant, wanted), ...overuse(tenant, allowances)],
      requeueAfterMs: changes.length < due.length ? Math.max(0, run.round.restsUntil - now) : undefined,
    });
    const relyingOn = [
      ...moves.map(({ namespace }) => namespace),
      ...drift.added,
      ...drift.removed,
      ...drift.readinessChanged,
    ];
    return { verdict, quotasDue: changes.length > 0, wanted, drift, relyingOn };
  }

  private statusRepairs(live: Live<Tenant, RawTenant>, { wanted, drift }: Plan, roster: Roster): Repair[] {
    const { object: tenant, raw } = live;
    const patch = (now: string) => statusPatch(raw, wanted, now.replace(/\.\d+/, ''));
    if (patch('').length === 0) return [];
    // A refusal may rightly come and go any number of times, so no write that reports one counts as undone.
    const reporting = wanted.refusals.size > 0 || showsFailure(tenant);
    const names = [...wanted.namespaces, ...drift.removed];
    const undoKey = reporting ? undefined : `${tenant.generation ?? ''} ${this.sightings.undoKey(tenant, names)}`;
    return [{ ...statusRepair(tenant, drift, patch, roster), undoKey }];
  }
}

const applies = (tenant: Tenant, context: Context): boolean => context.acting && !tenant.ignored;
