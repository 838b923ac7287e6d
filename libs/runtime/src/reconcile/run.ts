import { classify, TenureError } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import type { ObjectId } from '@tenure/kube';
import pLimit from 'p-limit';
import type { KeyRecord } from '../findings/store';
import { changeDigest, isIgnored, repairId, type Repair } from '../repair/repair';
import type { Repairer } from '../repair/repairer';
import type { Failure, KeyInspection } from './inspection';
import type { Reconciler, Verdict } from './reconciler';

const MOST_PASSES = 6;
const REPAIRS_AT_ONCE = 8;

/** The view cannot hold such a subject, so nothing that was said of it can still be true. */
const OUT_OF_SIGHT = new Set(['KindMissing', 'NotWatched', 'Malformed']);

export type Inspected = { verdict: Verdict } | { error: TenureError };

export interface Outcome {
  /** The last inspection. */
  inspected: Inspected;
  applied: Repair[];
  failures: Failure[];
}

export interface RunOptions {
  /** The changes that failed in the key's last run. */
  failedBefore?: KeyRecord['failing'];
  /** Repairs for which this says no stay due. */
  approve?: (repair: Repair) => boolean;
}

/** One run of one key: inspect, apply what is due, and inspect again, until nothing new is due. */
export class KeyRun {
  private readonly applied = new Map<string, Repair>();
  /** Repairs whose target, or its namespace, went away. */
  private readonly moot = new Set<string>();
  private inspectedAt = 0;

  constructor(
    private readonly reconciler: Reconciler,
    private readonly id: ObjectId,
    private readonly cluster: KeyInspection,
    private readonly repairer: Repairer,
    private readonly options: RunOptions = {},
  ) {}

  /** Never throws. */
  async inspect(): Promise<Inspected> {
    this.inspectedAt = performance.now();
    try {
      const subject = this.cluster.get(this.reconciler.subject, this.id);
      // A reconciler that remembers the key decides for itself what an unseen subject means.
      if (subject.state === 'unknown' && !this.cluster.hasMemory)
        return OUT_OF_SIGHT.has(subject.error.reason) ? { verdict: {} } : { error: subject.error };
      const verdict = await this.reconciler.inspect(this.id, this.cluster);
      const repairs = verdict.repairs?.filter((repair) => !this.moot.has(repairId(repair)));
      if (!repairs) return { verdict };
      return { verdict: { ...verdict, repairs: await Promise.all(repairs.map((each) => this.inNamespace(each))) } };
    } catch (error) {
      return { error: classify(error) };
    }
  }

  async finish(first: Inspected): Promise<Outcome> {
    let inspected = first;
    if ('verdict' in first)
      for (const left of first.verdict.leftBehind ?? []) await this.repairer.recordLeftBehind(left);
    for (let pass = 1; this.cluster.acting && 'verdict' in inspected; pass++) {
      const due = (inspected.verdict.repairs ?? []).filter((repair) => this.isDue(repair, pass));
      if (due.length === 0) break;
      const slots = pLimit(REPAIRS_AT_ONCE);
      await Promise.all(due.map((repair) => slots(() => this.attempt(repair))));
      inspected = await this.inspect();
    }
    return { inspected, applied: [...this.applied.values()], failures: [...this.cluster.failures.values()] };
  }

  /** `tenure.dev/ignore` on a Namespace protects what is in it, unless the repair names an owner of its own. */
  private async inNamespace(repair: Repair): Promise<Repair> {
    const { namespace: name } = repair.change.object;
    if (name === undefined || repair.owner || isIgnored(repair)) return repair;
    const home = await this.cluster.confirm(Namespaces, { name });
    if (home.state === 'unknown' && this.cluster.acting) this.fail(repair, home.error);
    return home.state === 'found' && home.value.ignored ? { ...repair, owner: home.value } : repair;
  }

  /** No write rests on the bus alone. If the live object differs from the one decided on, the next pass decides again. */
  private async confirmTarget(repair: Repair): Promise<boolean> {
    const { change } = repair;
    if (change.verb === 'create' || (change.verb === 'patch' && change.premise)) return true;
    if (this.cluster.isConfirmed(change.kind, change.object)) return true;
    const live = await this.cluster.readAgain(change.kind, change.object);
    if (live.state === 'unknown') this.fail(repair, live.error);
    if (live.state === 'absent') this.moot.add(repairId(repair));
    return this.cluster.isConfirmed(change.kind, change.object);
  }

  private isDue(repair: Repair, pass: number): boolean {
    if (isIgnored(repair) || this.cluster.failure(repair) || this.options.approve?.(repair) === false) return false;
    if (this.applied.has(changeDigest(repair))) {
      this.fail(
        repair,
        new TenureError(
          'Denied',
          'NoEffect',
          'the API server accepted the change, but the object does not show it: a webhook may be reverting it',
        ),
      );
    } else if (pass > MOST_PASSES) {
      this.fail(
        repair,
        new TenureError('Conflict', 'Conflict', 'the object keeps changing before the repair can be written'),
      );
    }
    return !this.cluster.failure(repair);
  }

  private async attempt(repair: Repair): Promise<void> {
    const { kind, object } = repair.change;
    if (!(await this.confirmTarget(repair))) return;
    const digest = changeDigest(repair);
    const { changes, intents } = this.options.failedBefore ?? {};
    const attempt = { decidedAt: this.inspectedAt, failedAs: changes?.[digest], intentId: intents?.[digest] };
    const result = await this.repairer.apply(repair, attempt);
    if (result.outcome === 'applied') {
      this.applied.set(digest, repair);
      const { written: raw } = result;
      this.cluster.learn(kind, object, raw ? { object: kind.project(raw), raw } : 'absent');
    } else if (result.outcome === 'conflict') {
      const live = await this.cluster.readAgain(kind, object);
      if (live.state === 'unknown') this.fail(repair, live.error);
    } else if (result.outcome === 'gone') {
      this.moot.add(repairId(repair));
      this.cluster.learn(kind, object, 'absent');
    } else {
      this.fail(repair, result.error, result.intentId);
    }
  }

  private fail(repair: Repair, error: TenureError, intentId?: string): void {
    this.cluster.failures.set(repairId(repair), { repair, error, intentId });
  }
}
