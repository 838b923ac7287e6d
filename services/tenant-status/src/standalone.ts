import { Injectable } from '@nestjs/common';
import type { Context, Live, Repair, Verdict } from '@tenure/controller';
import { known } from '@tenure/errors';
import { Namespaces, Quotas, Tenants, type RawTenant, type Tenant } from '@tenure/events';
import { cachedCapsuleSign, liveCapsuleSign, roleConflict, type CapsuleSign } from './capsule-presence';
import { combine } from './combine';
import { Companion, type CompanionState } from './companion';
import { snapshotOf, usageIn, type TenantSnapshot } from './snapshot';
import { liveUsage, withLiveQuotas } from './live-quotas';
import { quotaChanges, quotaFaults, reliedOn, type QuotaChange } from './quota-changes';
import { NAMESPACES_PER_STEP, QuotaRollout } from './quota-rollout';
import { allowancesOf, type Usage } from './quota-shares';
import { Rebalancing, type Batch } from './rebalancing';
import { confirmed, unreadable, type NamespaceLookups } from './namespace-lookups';
import { NamespaceVersions } from './namespace-versions';
import { overuse, quotaRepair, statusRepair, syncFailures } from './standalone-verdicts';
import { driftOf, showsFailure, statusPatch, wantedStatus, type Drift, type WantedStatus } from './wanted-status';

/** After this many inspections the status is written anyway, so that a quota that keeps changing cannot starve it. */
const INSPECTIONS_FOR_QUOTAS = 4;

/** How far one reconcile has got in the standalone role. */
interface Progress {
  inspections: number;
  /** Fixed at the start of the reconcile. Otherwise each inspection of a busy Tenant would rewrite every quota. */
  usage: Usage[];
  /** Whether `usage` was read from the API server, and not only from the cache. */
  usageConfirmed?: boolean;
  batch: Batch;
  /**
   * The namespaces as the last inspection acted on them. A later change gets its own reconcile, so steady churn cannot
   * use up this one's inspections.
   */
  lookups?: NamespaceLookups;
  /** Set once the reconcile has found more quota writes than one step takes. */
  rollout?: QuotaRollout;
  /** The live check for Capsule, which is made once. */
  capsuleSign?: Promise<CapsuleSign | undefined>;
}

/** What the inspections of one reconcile share. The standalone role acts as a companion while Capsule is installed. */
export interface TenantState extends CompanionState {
  progress?: Progress;
}

interface Plan {
  /** Everything but the status repair. */
  verdict: Verdict;
  /** The quota writes that are due, refused ones included. */
  changes: QuotaChange[];
  wanted: WantedStatus;
  drift: Drift;
  /** The namespaces on whose absence, ownership or deletion the writes depend. */
  relyingOn: string[];
}

/** Keeps a Tenant's quotas and then its whole status, for a cluster with no Capsule controller. */
@Injectable()
export class Standalone {
  private readonly rebalancing = new Rebalancing();

  constructor(
    private readonly companion: Companion,
    private readonly versions: NamespaceVersions,
  ) {}

  async inspect(seen: Tenant, context: Context, state: TenantState): Promise<Verdict> {
    const asCompanion = async (why: Verdict): Promise<Verdict> =>
      combine(why, await this.companion.inspect(seen, context, state));
    const capsuleSign = cachedCapsuleSign(context);
    if (capsuleSign) return asCompanion(roleConflict(seen, capsuleSign));
    const gap = context.gap(Quotas) ?? context.gap(Namespaces);
    if (gap) return asCompanion({ unchecked: [{ what: `The quotas of Tenant ${seen.name}`, why: gap.message }] });

    const step = await state.progress?.rollout?.next(context);
    if (step) return step;

    const cached = snapshotOf(seen, context, state.progress?.lookups);
    const progress = (state.progress ??= {
      inspections: 0,
      usage: usageIn(cached),
      batch: this.rebalancing.begin(seen),
    });
    progress.inspections++;
    const suspected = this.plan(cached, progress, context);
    if (!suspected.drift.any && suspected.changes.length === 0) return suspected.verdict;

    if (context.acting) progress.capsuleSign ??= liveCapsuleSign(context.api);
    const [read, liveSign] = await Promise.all([context.read<Tenant, RawTenant>(Tenants, seen), progress.capsuleSign]);
    if (liveSign) return asCompanion(roleConflict(seen, liveSign));
    const live = known(read);
    if (!live) return {};

    const current = snapshotOf(live.object, context, progress.lookups);
    const early = await this.rollOut(current, suspected, progress, context);
    if (early) return early;

    const facts = await this.confirm(current, progress, context);
    const { lookups } = facts;
    progress.lookups = lookups;
    const plan = this.plan(facts, progress, context);
    // The live usage may be ahead of the cache, and change every share.
    const late = await this.rollOut(facts, plan, progress, context);
    if (late) return late;
    // The status reports the outcome of the quota writes, so it is written after them. Otherwise Ready would flap at
    // each retry.
    const untried = plan.verdict.repairs?.some((repair) => !context.failure(repair));
    if (untried && applies(live.object, context) && progress.inspections <= INSPECTIONS_FOR_QUOTAS) return plan.verdict;
    return combine(plan.verdict, { repairs: this.statusRepairs(live, plan, lookups) });
  }

  /**
   * Reads live whatever a plan for this snapshot relies on. The next plan can differ only in the namespaces that were
   * just read, and in its figures. Each quota that is to be written is read live by `reconcile` itself.
   */
  private async confirm(seen: TenantSnapshot, progress: Progress, context: Context): Promise<TenantSnapshot> {
    const { relyingOn, drift } = this.plan(seen, progress, context);
    let facts = { ...seen, lookups: await confirmed(seen.lookups, relyingOn, context) };
    if (!applies(seen.tenant, context)) return facts;
    facts = await withLiveQuotas(facts, [...drift.added, ...drift.readinessChanged], context);
    await this.confirmUsage(facts, progress, context);
    return facts;
  }

  private async confirmUsage(facts: TenantSnapshot, progress: Progress, context: Context): Promise<void> {
    if (facts.tenant.quotaScope !== 'Tenant' || progress.usageConfirmed) return;
    if (this.plan(facts, progress, context).changes.length === 0) return;
    progress.usage = await liveUsage(facts, context);
    progress.usageConfirmed = true;
  }

  /**
   * Begins a rollout if the reconcile's first inspection finds many writes due, and resolves to its first step. A command
   * writes in one go, because a step that its user declined would end the reconcile.
   */
  private async rollOut(
    seen: TenantSnapshot,
    { changes }: Plan,
    progress: Progress,
    context: Context,
  ): Promise<Verdict | undefined> {
    if (changes.length <= NAMESPACES_PER_STEP || progress.inspections > 1) return undefined;
    if (context.policy.looksOnce || !applies(seen.tenant, context)) return undefined;
    await this.confirmUsage(seen, progress, context);
    const { tenant } = seen;
    const allowances = allowancesOf(tenant, progress.usage);
    progress.rollout = new QuotaRollout(seen, (lookups, quotas) =>
      this.rebalancing.admit(tenant, quotaChanges(tenant, lookups, quotas, allowances), progress.batch),
    );
    progress.lookups = progress.rollout.lookups;
    return progress.rollout.next(context);
  }

  private plan({ tenant, lookups, quotas }: TenantSnapshot, progress: Progress, context: Context): Plan {
    const now = Date.now();
    const allowances = allowancesOf(tenant, progress.usage);
    const due = quotaChanges(tenant, lookups, quotas, allowances);
    const changes = this.rebalancing.admit(tenant, due, progress.batch);
    if (applies(tenant, context)) this.rebalancing.record(tenant, changes, progress.batch, now);

    const faults = quotaFaults(tenant, lookups, quotas, allowances);
    const repairs: Repair[] = [];
    for (const change of changes) {
      const repair = quotaRepair(tenant, change, lookups);
      const failure = context.failure(repair);
      if (failure && failure.errorClass !== 'Conflict') faults.set(change.namespace, failure.message);
      else repairs.push(repair);
    }
    const wanted = wantedStatus(tenant, lookups, faults);
    const drift = driftOf(tenant, wanted);
    const verdict = combine(unreadable(tenant, lookups), {
      repairs,
      findings: [...syncFailures(tenant, wanted), ...overuse(tenant, allowances)],
      requeueAfterMs: changes.length < due.length ? Math.max(0, progress.batch.cooldownUntil - now) : undefined,
    });
    const relyingOn = [...reliedOn(changes), ...drift.added, ...drift.removed, ...drift.readinessChanged];
    return { verdict, changes, wanted, drift, relyingOn };
  }

  private statusRepairs(live: Live<Tenant, RawTenant>, { wanted, drift }: Plan, lookups: NamespaceLookups): Repair[] {
    const { object: tenant, raw } = live;
    const patch = (now: string) => statusPatch(raw, wanted, now.replace(/\.\d+/, ''));
    if (patch('').length === 0) return [];
    // A refusal may come and go any number of times, so a write that reports one must not count as an undone repair.
    const reporting = wanted.refusals.size > 0 || showsFailure(tenant);
    const names = [...wanted.namespaces, ...drift.removed];
    const undoKey = reporting ? undefined : `${tenant.generation ?? ''} ${this.versions.undoKey(tenant, names)}`;
    return [{ ...statusRepair(tenant, drift, patch, lookups), undoKey }];
  }
}

const applies = (tenant: Tenant, context: Context): boolean => context.acting && !tenant.ignored;
