import { pause } from '@tenure/async';
import {
  adviceOnFailedCall,
  cleanUpsAfter,
  describeItem,
  forecastDeletion,
  objections,
  refusalByName,
  slotOf,
  type Allowances,
  type Evidence,
  type Forecast,
  type Item,
  type RawNamespace,
  type Step,
} from '@tenure/deletion';
import { classify, isBug, known } from '@tenure/errors';
import { hasIgnoreAnnotation, IGNORE_ANNOTATION } from '@tenure/events';
import { uniqueBy, type Finding, type LabelledFact, type NextStep, type Unchecked } from '@tenure/findings';
import { probeNamespace } from '@tenure/kube';
import { printable, someOf } from '@tenure/text';
import type { Connection } from '../connect';
import { waitUntilGone } from '../wait';
import { Deleter } from './deleter';
import { Stop, type Outcome } from './outcome';
import { StepRunner } from './steps';
import { tryDeletions } from './trial';

/** How long to watch for an object that is made again. Argo CD's self-heal can take 5 s. */
const SETTLE_MS = { managed: 7000, other: 2000 };
/** Clean-up can make new objects with finalizers. This many rounds of them means that something keeps making more. */
const MOST_ROUNDS = 4;

export interface TeardownSettings extends Allowances {
  /** Every namespace that the command was given. */
  going: string[];
  /** Takes lines of progress. A `passing` one only says what is being waited for. */
  say?: (line: string, passing: boolean) => void;
}

/** The teardown of one namespace. No method rejects but for a bug: a failure sets `outcome`, and later calls do nothing. */
export class NamespaceTeardown {
  outcome: Outcome | undefined;
  message = '';
  /** The objections of a refusal, and what to do about them. */
  reasons: LabelledFact[] = [];
  remedies: NextStep[] = [];
  /** The namespace as it was last seen, unless it is gone or was never read. */
  namespace: RawNamespace | undefined;
  /** The plan that was shown. */
  plan: Forecast | undefined;
  state: 'Active' | 'Terminating' | 'Gone' | 'Unknown' = 'Unknown';
  readonly deleted: Item[] = [];
  hanging: Item[] = [];
  findings: Finding[] = [];
  unchecked: Unchecked[] = [];
  /** The objects that have gone, or were replaced, by `slotOf`. A later object of the same name is never deleted by a step. */
  private readonly vacated = new Set<string>();
  /** The objects outside the namespace whose end has yet to be seen, by UID. A later plan may no longer lead to them. */
  private readonly awaited = new Map<string, Step>();
  private lastSaid = '';

  constructor(
    readonly name: string,
    private readonly connection: Connection,
    private readonly settings: TeardownSettings,
  ) {}

  /** Reads, plans and tries the deletions as a dry run. Other namespaces may share `evidence`. */
  prepare(evidence: Evidence): Promise<void> {
    return this.attempt(async () => {
      const refusal = refusalByName(this.name, this.connection.config);
      if (refusal) throw new Stop('Refused', refusal);
      const namespace = await this.look();
      if (!namespace || this.state === 'Terminating') return;
      const [plan, blind] = await Promise.all([this.forecast(evidence, namespace), this.blindAfterwards()]);
      this.plan = plan;
      this.unchecked.push(...blind);
      await this.check(plan, namespace);
    });
  }

  /** Judges the namespace again, after a question that may have been open for long. */
  recheck(): Promise<void> {
    return this.attempt(async () => {
      const fresh = await this.planAgain();
      // Steps that were shown are kept, so that an object which has replaced one of them is noticed and not deleted.
      if (!this.plan?.steps.length) this.plan = fresh ?? this.plan;
    });
  }

  run(deadline: number): Promise<void> {
    return this.attempt(async () => {
      const { namespace } = this;
      const wasLive = this.state === 'Active';
      if (namespace && wasLive) {
        const deleter = new Deleter(this.connection.client, namespace, false);
        await this.deleteInOrder(deleter, deadline);
        if (this.state === 'Active') await this.deleteNamespace(deleter);
      }
      const isReplaced = namespace !== undefined && (await this.untilGone(namespace, deadline));
      if (!wasLive && !isReplaced) await this.findCleanUps();
      await this.runSteps([...this.awaited.values()], undefined, deadline);
      this.end('Gone', isReplaced ? 'A new namespace has taken its name, and was not touched.' : '');
    });
  }

  end(outcome: Outcome, message: string): void {
    if (!this.outcome) [this.outcome, this.message] = [outcome, message];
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
        if (isBug(error) || (await this.isStillLive())) throw error;
        return [];
      });
      if (this.state !== 'Active') return;
      for (const item of cameBack) this.say(`${describeItem(item)} was made again, so planning again`);
      if (cameBack.length > 0) continue;
      rounds++;
      await pause(SETTLE_MS[plan.managed ? 'managed' : 'other']);
      if (!(await this.isStillLive())) return;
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
      ...{ client: this.connection.client, deleter, deadline },
      beforeDeleting: async () => {
        const live = await this.look();
        if (!live) throw new Stop('Gone', '');
        if (hasIgnoreAnnotation(live))
          throw new Stop('Refused', `Namespace ${this.name} is annotated ${IGNORE_ANNOTATION}.`);
      },
      onGone: (item) => {
        this.vacated.add(slotOf(item));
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

  /** Stops if another namespace has taken the name of the one that was first seen. */
  private async look(): Promise<RawNamespace | undefined> {
    const before = this.namespace;
    const live = known(await probeNamespace(this.connection.client, this.name));
    if (live && before && before.metadata.uid !== live.metadata.uid) {
      this.state = 'Active';
      throw new Stop('Refused', 'It was deleted and made again meanwhile. The new one was not touched.');
    }
    this.see(live);
    return live;
  }

  private async isStillLive(): Promise<boolean> {
    await this.look();
    return this.state === 'Active';
  }

  private see(live: RawNamespace | undefined): void {
    this.namespace = live;
    this.state = !live ? 'Gone' : live.metadata.deletionTimestamp ? 'Terminating' : 'Active';
  }

  private async forecast(evidence: Evidence, namespace: RawNamespace): Promise<Forecast> {
    const { config } = this.connection;
    const options = { going: this.settings.going, addresses: config.temporal.addresses, cameBack: this.vacated };
    const plan = await forecastDeletion(evidence, namespace, config, options);
    this.unchecked = uniqueBy([...this.unchecked, ...plan.unchecked], ({ what }) => what);
    return plan;
  }

  /** Rights that come from a RoleBinding go with the namespace, and the probe then needs one across the cluster. */
  private async blindAfterwards(): Promise<Unchecked[]> {
    const reviews = await Promise.all(
      ['get', 'patch'].map((verb) =>
        this.connection.api.accessReview({ verb, resource: 'namespaces', name: this.name }),
      ),
    );
    const why = 'forbidden: it needs the right to get or patch namespaces across the cluster';
    return reviews.some(({ allowed }) => allowed) ? [] : [{ what: `the end of the deletion of ${this.name}`, why }];
  }

  /** Gives no plan if someone else has begun to delete the namespace. */
  private async planAgain(): Promise<Forecast | undefined> {
    const namespace = await this.look();
    if (!namespace || this.state === 'Terminating') return undefined;
    const plan = await this.forecast(await this.connection.evidence(this.name), namespace);
    await this.check(plan, namespace);
    return plan;
  }

  /** Stops unless the plan may go ahead. The namespace's dry run also proves that the lists were of this very one. */
  private async check(plan: Forecast, namespace: RawNamespace): Promise<void> {
    const [failure] = plan.failures;
    if (failure) throw failure;
    const { reasons, remedies } = objections({ ...plan, unchecked: this.unchecked }, this.settings);
    if (reasons.length === 0) return tryDeletions(this.connection, namespace, plan);
    throw new Stop(this.deleted.length > 0 ? 'Stuck' : 'Refused', '', { reasons, remedies });
  }

  private async deleteNamespace(deleter: Deleter): Promise<void> {
    // If the request fails, it may still have been carried out.
    this.state = 'Unknown';
    await deleter.deleteNamespace().catch(async (error: unknown) => {
      if (await this.isStillLive()) throw error;
    });
    this.state = 'Terminating';
  }

  /** Resolves to whether a new namespace has taken its name. */
  private async untilGone({ metadata }: RawNamespace, deadline: number): Promise<boolean> {
    this.say('waiting for the namespace to go');
    const end = await waitUntilGone(() => probeNamespace(this.connection.client, this.name), metadata.uid, deadline);
    if (end.state === 'unknown') {
      this.state = 'Unknown';
      throw new Stop('Unknown', `Its deletion began, but whether it has ended is unknown: ${end.error.message}`);
    }
    this.see(end.state === 'present' ? end.object : undefined);
    if (end.state === 'present') throw new Stop('Stuck', 'It did not go in time.');
    return end.replaced;
  }

  private say(words: string): void {
    if (this.lastSaid !== words) this.settings.say?.(printable(`${this.name}: ${words}`), words.startsWith('waiting'));
    this.lastSaid = words;
  }
}
