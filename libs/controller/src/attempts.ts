import { TenureError } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import type { KeyRecord } from '@tenure/findings';
import pLimit from 'p-limit';
import type { Failure, ReconcileContext } from './context';
import { OwnerChecks } from './owner-checks';
import type { Verdict } from './reconciler';
import { changeDigest, isIgnored, repairId, type Repair } from './repair/repair';
import { endedAs, type Repairer } from './repair/repairer';
import type { Result } from './result';

const MOST_TRIES = 6;
const REPAIRS_AT_ONCE = 8;

/** The repairs that one reconcile has tried. It decides which are still due, and feeds each outcome into the context. */
export class Attempts {
  /** By the digest of the change. */
  private readonly applied = new Map<string, Repair>();
  /** The repairs whose target, or its namespace, has gone. */
  private readonly moot = new Set<string>();
  /** By `repairId`. Repairs that are new in an inspection are progress, so only those that come back are limited. */
  private readonly tries = new Map<string, number>();
  private readonly owners: OwnerChecks;
  private decidedAt = 0;

  constructor(
    private readonly context: ReconcileContext,
    private readonly repairer: Repairer,
    /** What failed in the object's last reconcile. */
    private readonly earlier: KeyRecord['failing'],
    private readonly approve: (repair: Repair) => boolean = () => true,
  ) {
    this.owners = new OwnerChecks(context.api);
  }

  /** Runs an inspection. It drops the repairs that are moot, and marks those in an ignored Namespace. */
  async decide(inspect: () => Promise<Verdict> | Verdict): Promise<Verdict> {
    // What this reconcile has read of the owner is out of date, so the next reconcile must decide.
    if (this.owners.error) throw this.owners.error;
    this.decidedAt = performance.now();
    const verdict = await inspect();
    const repairs = verdict.repairs?.filter((repair) => !this.moot.has(repairId(repair)));
    return repairs
      ? { ...verdict, repairs: await Promise.all(repairs.map((each) => this.inNamespace(each))) }
      : verdict;
  }

  /** Tries the repairs that are due, and says whether there were any. */
  async tryDue({ repairs = [] }: Verdict): Promise<boolean> {
    if (!this.context.acting) return false;
    const due = repairs.filter((repair) => this.isDue(repair));
    if (due.length === 0) return false;
    const limit = pLimit(REPAIRS_AT_ONCE);
    await Promise.all(due.map((repair) => limit(() => this.attempt(repair))));
    return true;
  }

  outcomes(): Pick<Result, 'applied' | 'failures'> {
    return { applied: [...this.applied.values()], failures: [...this.context.failures.values()] };
  }

  /** `tenure.dev/ignore` on a Namespace protects what is in it, unless the repair names an owner of its own. */
  private async inNamespace(repair: Repair): Promise<Repair> {
    const { namespace: name } = repair.change.object;
    if (name === undefined || repair.owner || isIgnored(repair)) return repair;
    const home = await this.context.confirm(Namespaces, { name });
    if (home.state === 'unknown' && this.context.acting) this.fail(repair, home.error);
    return home.state === 'found' && home.value.ignored ? { ...repair, owner: home.value } : repair;
  }

  private isDue(repair: Repair): boolean {
    if (isIgnored(repair) || this.context.failure(repair) || !this.approve(repair)) return false;
    if (this.applied.size > 0 && this.applied.has(changeDigest(repair))) {
      const why = 'the API server accepted the change, but the object does not show it: a webhook may be reverting it';
      this.fail(repair, new TenureError('Denied', 'NoEffect', why));
    } else if ((this.tries.get(repairId(repair)) ?? 0) >= MOST_TRIES) {
      this.fail(
        repair,
        new TenureError('Conflict', 'Conflict', 'the object keeps changing before the repair can be written'),
      );
    }
    return !this.context.failure(repair);
  }

  private async attempt(repair: Repair): Promise<void> {
    this.tries.set(repairId(repair), (this.tries.get(repairId(repair)) ?? 0) + 1);
    if (!(await this.owners.allow(repair)) || !(await this.confirmTarget(repair))) return;
    const { context, decidedAt, earlier } = this;
    const { kind, object } = repair.change;
    const digest = changeDigest(repair);
    const before = repair.change.verb === 'patch' ? context.rawOf(kind, repair.change.object) : undefined;
    const attempt = { decidedAt, before, failedAs: earlier?.changes[digest], intentId: earlier?.intents?.[digest] };
    const result = await this.repairer.apply(repair, attempt);
    if (result.outcome === 'applied') {
      this.applied.set(digest, repair);
      const { written: raw } = result;
      context.learn(kind, object, raw ? { object: kind.project(raw), raw } : 'absent');
    } else if (result.outcome === 'conflict') {
      const live = await context.readAgain(kind, object);
      if (live.state === 'unknown') this.fail(repair, live.error);
    } else if (result.outcome === 'gone') {
      this.moot.add(repairId(repair));
      context.learn(kind, object, 'absent');
    } else {
      this.fail(repair, result.error, { intentId: result.intentId, endedAs: endedAs(result) });
    }
  }

  /** No write rests on the bus alone. If the live object differs from the one decided on, the next pass decides again. */
  private async confirmTarget(repair: Repair): Promise<boolean> {
    const { change } = repair;
    const hasPremise = change.verb === 'patch' && Array.isArray(change.patch) && change.premise?.length;
    if (change.verb === 'create' || hasPremise) return true;
    if (this.context.isConfirmed(change.kind, change.object)) return true;
    const live = await this.context.readAgain(change.kind, change.object);
    if (live.state === 'unknown') this.fail(repair, live.error);
    if (live.state === 'absent') this.moot.add(repairId(repair));
    return this.context.isConfirmed(change.kind, change.object);
  }

  private fail(repair: Repair, error: TenureError, attempt?: Pick<Failure, 'intentId' | 'endedAs'>): void {
    this.context.failures.set(repairId(repair), { repair, error, ...attempt });
  }
}
