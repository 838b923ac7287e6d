import { pause } from '@tenure/async';
import {
  adviceOnFailedCall,
  cleanUpsAfter,
  describeItem,
  refusalByName,
  slotOf,
  type Forecast,
  type Item,
  type RawNamespace,
  type Step,
} from '@tenure/deletion';
import { classify, isBug } from '@tenure/errors';
import type { Finding, LabelledFact, NextStep, Unchecked } from '@tenure/findings';
import { printable, someOf } from '@tenure/text';
import type { Connection } from '../connect';
import type { DeletionWatch } from '../wait';
import { Deleter } from './deleter';
import type { Look, Looks } from './looks';
import { NamespaceWatch, type NamespaceState, type Target } from './namespace-watch';
import { Stop, type Outcome } from './outcome';
import { Planner, type PlanSettings } from './planner';
import { StepRunner } from './steps';

/** How long to watch for an object that is made again. Argo CD's self-heal can take 5 s. */
const SETTLE_MS = { managed: 7000, other: 2000 };
/** Clean-up can make new objects with finalizers. This many rounds of them means that something keeps making more. */
const MOST_ROUNDS = 4;

export interface TeardownSettings extends PlanSettings {
  /** Takes lines of progress. A `passing` one only says what is being waited for. */
  say?: (line: string, passing: boolean) => void;
}

/** The teardown of one namespace. No method rejects but for a bug: a failure sets `outcome`, and later calls do nothing. */
export class NamespaceTeardown {
  readonly name: string;
  outcome: Outcome | undefined;
  message = '';
  /** The objections of a refusal, and what to do about them. */
  reasons: LabelledFact[] = [];
  remedies: NextStep[] = [];
  /** The plan that was shown. */
  plan: Forecast | undefined;
  /** The namespaces of the same run that rely on this one, and so go before it. */
  after: string[] = [];
  readonly deleted: Item[] = [];
  hanging: Item[] = [];
  findings: Finding[] = [];
  private readonly watch: NamespaceWatch;
  private readonly planner: Planner;
  /** The objects outside the namespace whose end has yet to be seen, by UID. A later plan may no longer lead to them. */
  private readonly awaited = new Map<string, Step>();
  private lastSaid = '';

  constructor(
    target: Target,
    private readonly connection: Connection,
    readonly settings: TeardownSettings,
    private readonly shared: { looks: Looks; deletions: DeletionWatch },
  ) {
    this.name = target.name;
    this.watch = new NamespaceWatch(connection, target);
    this.planner = new Planner(connection, settings);
  }

  get namespace(): RawNamespace | undefined {
    return this.watch.namespace;
  }

  get state(): NamespaceState {
    return this.watch.state;
  }

  get unchecked(): Unchecked[] {
    return this.planner.unchecked;
  }

  /** Reads the namespace, and so settles which UID its name means. */
  find(): Promise<void> {
    return this.attempt(async () => {
      const refusal = refusalByName(this.name, this.connection.config);
      if (refusal) throw new Stop('Refused', refusal);
      await this.watch.look();
      this.refuseIfTooLate();
    });
  }

  /** Plans, and tries the deletions as a dry run. `look` must have listed nothing before `find` ended. */
  prepare(look: Look): Promise<void> {
    return this.attempt(async () => {
      const { namespace } = this;
      if (!namespace || this.state === 'Terminating') return;
      [this.plan] = await Promise.all([this.planner.forecast(look, namespace), this.planner.reviewRights(this.name)]);
      this.after = this.planner.reliersIn(this.plan);
      await this.check(this.plan, namespace);
    });
  }

  /** Judges the namespace again, after a long wait for an answer or for other namespaces. */
  recheck(): Promise<void> {
    return this.attempt(async () => {
      const fresh = await this.planAgain();
      if (fresh && !this.planner.isItsTurn) this.after = this.planner.reliersIn(fresh);
      // Steps that were shown are kept, so that an object which has replaced one of them is noticed and not deleted.
      if (!this.plan?.steps.length) this.plan = fresh ?? this.plan;
    });
  }

  /** Call it once the namespaces of `after` have ended. What still relies on this namespace then is a break. */
  async run(deadline: number): Promise<void> {
    this.planner.isItsTurn = true;
    if (this.after.length > 0 || this.planner.isStale(this.plan)) await this.recheck();
    return this.attempt(async () => {
      const { namespace } = this;
      const wasLive = this.state === 'Active';
      const deleter = namespace && new Deleter(this.connection.client, namespace, false);
      if (deleter && wasLive) await this.deleteInOrder(deleter, deadline);
      if (this.settings.keepNamespace && this.state !== 'Gone') {
        this.refuseIfTooLate();
        await this.runSteps([...this.awaited.values()], undefined, deadline);
        return this.end('Cleared', '');
      }
      if (deleter && this.state === 'Active') await this.watch.deleteWith(deleter);
      if (namespace) this.say('waiting for the namespace to go');
      const isReplaced =
        namespace !== undefined && (await this.watch.untilGone(namespace, deadline, this.shared.deletions));
      if (!wasLive && !isReplaced) await this.findCleanUps();
      await this.runSteps([...this.awaited.values()], undefined, deadline);
      this.end('Gone', isReplaced ? 'A new namespace has taken its name, and was not touched.' : '');
    });
  }

  end(outcome: Outcome, message: string): void {
    if (!this.outcome) [this.outcome, this.message] = [outcome, message];
  }

  /** Refuses it, because a namespace that relies on it stays. What was to end with that namespace is a break after all. */
  refuseForReliers(message: string): void {
    if (this.outcome || !this.plan) return;
    this.plan = this.planner.withAllBreaks(this.plan);
    ({ reasons: this.reasons, remedies: this.remedies } = this.planner.objectionsTo(this.plan));
    this.end('Refused', message);
  }

  /** A hook must not wait for the end of the namespace that it runs in. */
  private refuseIfTooLate(): void {
    if (this.settings.keepNamespace && this.state === 'Terminating')
      throw new Stop(
        'Refused',
        'It is too late to delete its objects first. To wait for it, leave out --keep-namespace.',
      );
  }

  /** Runs the plan's steps, and plans again, until a plan has none. */
  private async deleteInOrder(deleter: Deleter, deadline: number): Promise<void> {
    let rounds = 0;
    for (let plan = this.plan; plan; plan = await this.planAgain()) {
      this.remember([...plan.steps, ...plan.afterwards]);
      if (plan.steps.length === 0) return;
      if (rounds === MOST_ROUNDS) {
        const names = someOf(plan.steps.flatMap(({ item, optional }) => (optional ? [] : describeItem(item))));
        throw new Stop('Stuck', `Something keeps making objects with finalizers in it, such as ${names}.`);
      }
      const cameBack = await this.runSteps(plan.steps, deleter, deadline).catch(async (error: unknown) => {
        // A step, or someone else, may have deleted the namespace, and with it the rights to look inside.
        if (isBug(error) || (await this.watch.isStillLive())) throw error;
        return [];
      });
      if (this.state !== 'Active') return;
      for (const item of cameBack) this.say(`${describeItem(item)} was made again, so planning again`);
      if (cameBack.length > 0) continue;
      rounds++;
      await pause(SETTLE_MS[plan.managed ? 'managed' : 'other']);
      if (!(await this.watch.isStillLive())) return;
    }
  }

  private remember(steps: Step[]): void {
    for (const step of steps)
      if (step.action === 'await') this.awaited.set(step.item.object.metadata.uid, { ...step, after: [] });
  }

  /** An earlier run, or someone else, deleted the namespace, so no plan says what to wait for. */
  private async findCleanUps(): Promise<void> {
    const { afterwards, unchecked, failures } = await cleanUpsAfter(
      await this.connection.evidence(this.name),
      this.name,
    );
    if (failures[0]) throw failures[0];
    this.unchecked.push(...unchecked);
    this.remember(afterwards);
  }

  private runSteps(steps: Step[], deleter: Deleter | undefined, deadline: number): Promise<Item[]> {
    return new StepRunner(steps, {
      ...{ client: this.connection.client, deletions: this.shared.deletions, deleter, deadline },
      beforeDeleting: async () => {
        if (!(await this.watch.confirm())) throw new Stop('Gone', '');
      },
      onGone: (item) => {
        this.planner.vacated.add(slotOf(item));
        this.awaited.delete(item.object.metadata.uid);
        if (item.object.metadata.namespace === this.name) this.deleted.push(item);
        this.say(`${describeItem(item)} is gone`);
      },
      say: (words) => this.say(words),
    }).run();
  }

  private async attempt(work: () => Promise<void>): Promise<void> {
    if (this.outcome) return;
    try {
      await work();
    } catch (thrown) {
      if (isBug(thrown)) throw thrown;
      if (thrown instanceof Stop) {
        ({ hanging: this.hanging = [], reasons: this.reasons = [], remedies: this.remedies = [] } = thrown.details);
        return this.end(thrown.outcome, thrown.message);
      }
      const error = classify(thrown);
      if (error.is('WebhookUnavailable'))
        ({ reasons: this.reasons, remedies: this.remedies } = adviceOnFailedCall(error.message));
      const refused = error.is('Forbidden', 'AdmissionRefused', 'WebhookUnavailable', 'Conflict', 'Invalid');
      this.end(
        refused ? 'Refused' : 'Failed',
        `Tenure ${error.message.replace(/^(?!cannot )/, 'failed: ').replace(/\.$/, '')}.`,
      );
    }
  }

  /** Gives no plan if someone else has begun to delete the namespace. */
  private async planAgain(): Promise<Forecast | undefined> {
    const look = await this.shared.looks.take(this.name);
    const namespace = await this.watch.look();
    if (!namespace || this.state === 'Terminating') return undefined;
    const plan = await this.planner.forecast(look, namespace);
    await this.check(plan, namespace);
    return plan;
  }

  private async check(plan: Forecast, namespace: RawNamespace): Promise<void> {
    await this.planner.check(plan, namespace, this.deleted.length > 0);
    // Otherwise the dry run of the namespace's deletion proves that the lists were of this very namespace.
    if (this.settings.keepNamespace) await this.watch.look();
  }

  private say(words: string): void {
    if (this.lastSaid !== words) this.settings.say?.(printable(`${this.name}: ${words}`), words.startsWith('waiting'));
    this.lastSaid = words;
  }
}
