import { pause } from '@tenure/async';
import { classify, isBug, known } from '@tenure/errors';
import { uniqueBy, type Finding, type Unchecked } from '@tenure/findings';
import { KubeReader, probeNamespace, REFUSED_PROBES, type KubeClient } from '@tenure/kube';
import {
  planTeardown,
  refusalByName,
  slotOf,
  type Item,
  type Evidence,
  type RawNamespace,
  type TeardownPlan,
} from '@tenure/deletion';
import { printable, sentences, someOf } from '@tenure/text';
import { tell } from '../output/conversation';
import type { Config } from '../registry';
import type { Connection } from '../connect';
import { Deleter } from './deleter';
import { Stop, type Outcome } from './outcome';
import { cameBack, describeItem, pollAfterMs, runSteps } from './steps';

/** How long to watch for an object that is made again. Argo CD's self-heal can take 5 s. */
const SETTLE_MS = { managed: 7000, other: 2000 };
/** Clean-up can make new objects with finalizers. This many rounds of them means that something keeps making more. */
const MOST_ROUNDS = 4;

export interface Surroundings {
  connection: Connection;
  client: KubeClient;
  config: Config;
  /** Every namespace that the command was given. */
  names: string[];
  strict: boolean;
  allowBreakage: boolean;
}

/** The teardown of one namespace. No method rejects but for a bug: a failure sets `outcome`, and later calls do nothing. */
export class NamespaceTeardown {
  outcome: Outcome | undefined;
  message = '';
  /** The namespace as it was last seen, unless it is gone or was never read. */
  namespace: RawNamespace | undefined;
  /** The plan that was shown. */
  plan: TeardownPlan | undefined;
  state: 'Active' | 'Terminating' | 'Gone' | 'Unknown' = 'Unknown';
  readonly deleted: Item[] = [];
  hanging: Item[] = [];
  findings: Finding[] = [];
  unchecked: Unchecked[] = [];
  private waitingFor = '';

  constructor(
    readonly name: string,
    private readonly surroundings: Surroundings,
  ) {}

  /** Reads, plans and tries every deletion as a dry run. Other namespaces may share `evidence`. */
  prepare(evidence: Evidence): Promise<void> {
    return this.attempt(async () => {
      const refusal = refusalByName(this.name, this.surroundings.config);
      if (refusal) throw new Stop('Refused', refusal);
      const namespace = await this.look();
      if (this.state === 'Terminating') return;
      this.plan = await this.makePlan(evidence, namespace);
      await this.check(this.plan, namespace);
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
      const { client } = this.surroundings;
      const { namespace } = this;
      if (!namespace) return;
      const deleter = new Deleter(client, namespace, false);
      let plan = this.plan;
      for (let round = 1; plan?.steps.length; round++) {
        if (round > MOST_ROUNDS) {
          const names = someOf(plan.steps.map(({ item }) => describeItem(item)));
          throw new Stop('Stuck', `Something keeps making objects with finalizers in it, such as ${names}.`);
        }
        await runSteps(plan.steps, {
          ...{ client, deleter, deadline },
          onGone: (item) => {
            this.deleted.push(item);
            this.say(`${describeItem(item)} is gone`);
          },
          onWaiting: (what) => this.sayWaiting(what),
        }).catch(async (error: unknown) => {
          // A step, or someone else, may have deleted the namespace, and with it the rights to look inside.
          if (isBug(error) || !(await this.look()).metadata.deletionTimestamp) throw error;
        });
        await pause(SETTLE_MS[plan.managed ? 'managed' : 'other']);
        plan = await this.planAgain();
      }
      if (this.state === 'Active') await this.deleteNamespace(deleter);
      await this.untilGone(namespace, deadline);
    });
  }

  end(outcome: Outcome, message: string): void {
    if (!this.outcome) [this.outcome, this.message] = [outcome, message];
  }

  private async attempt(work: () => Promise<void>): Promise<void> {
    if (this.outcome) return;
    try {
      await work();
    } catch (thrown) {
      if (isBug(thrown)) throw thrown;
      if (thrown instanceof Stop) {
        this.hanging = thrown.hanging;
        return this.end(thrown.outcome, thrown.message);
      }
      const error = classify(thrown);
      const refused = error.is('Forbidden', 'AdmissionRefused', 'WebhookUnavailable', 'Conflict', 'Invalid');
      this.end(
        refused ? 'Refused' : 'Failed',
        `Tenure ${error.message.replace(/^(?!cannot )/, 'failed: ').replace(/\.$/, '')}.`,
      );
    }
  }

  /** Stops if the namespace is gone, or if another has taken the name of the one that was first seen. */
  private async look(): Promise<RawNamespace> {
    const before = this.namespace;
    const live = known(await probeNamespace(this.surroundings.client, this.name));
    if (!live) throw this.gone();
    if (before && before.metadata.uid !== live.metadata.uid) {
      this.state = 'Active';
      throw new Stop('Refused', 'It was deleted and made again meanwhile. The new one was not touched.');
    }
    this.see(live);
    return live;
  }

  private see(live: RawNamespace): void {
    this.namespace = live;
    this.state = live.metadata.deletionTimestamp ? 'Terminating' : 'Active';
  }

  private gone(message = ''): Stop {
    [this.namespace, this.state] = [undefined, 'Gone'];
    return new Stop('Gone', message);
  }

  private async makePlan(evidence: Evidence, namespace: RawNamespace): Promise<TeardownPlan> {
    const { config, names } = this.surroundings;
    const [plan, blind] = await Promise.all([
      planTeardown(evidence, namespace, config, config.temporal.addresses, names),
      this.blindAfterwards(evidence.context.api),
    ]);
    this.unchecked = uniqueBy([...this.unchecked, ...plan.unchecked, ...blind], ({ what }) => what);
    return plan;
  }

  /** Rights that come from a RoleBinding go with the namespace, and the probe then needs one across the cluster. */
  private async blindAfterwards(api: KubeReader): Promise<Unchecked[]> {
    const reviews = await Promise.all(
      ['get', 'patch'].map((verb) => api.accessReview({ verb, resource: 'namespaces', name: this.name })),
    );
    const why = 'forbidden: it needs the right to get or patch namespaces across the cluster';
    return reviews.some(({ allowed }) => allowed) ? [] : [{ what: `the end of the deletion of ${this.name}`, why }];
  }

  /** Gives no plan if someone else has begun to delete the namespace. */
  private async planAgain(): Promise<TeardownPlan | undefined> {
    const namespace = await this.look();
    if (this.state === 'Terminating') return undefined;
    const plan = await this.makePlan(await this.surroundings.connection.evidence(this.name), namespace);
    const slots = new Set(this.deleted.map(slotOf));
    const successor = plan.items.find((item) => slots.has(slotOf(item)));
    if (successor) throw cameBack(successor);
    await this.check(plan, namespace);
    return plan;
  }

  /** Stops unless the plan may go ahead. The namespace's dry run also proves that the lists were of this very one. */
  private async check({ refusals, breaks, steps }: TeardownPlan, namespace: RawNamespace): Promise<void> {
    const { client, strict, allowBreakage } = this.surroundings;
    if (refusals.length > 0) throw new Stop('Refused', sentences(...refusals));
    if (breaks.length > 0 && !allowBreakage)
      throw new Stop(
        'Refused',
        sentences('Its loss would break others.', ...breaks, 'To accept that, add --allow-breakage.'),
      );
    if (strict && this.unchecked.length > 0)
      throw new Stop('Refused', 'Not everything could be checked, and --strict was given.');
    const trial = new Deleter(client, namespace, true);
    await Promise.all([trial.deleteNamespace(), ...steps.map((step) => trial.deleteObject(step))]);
  }

  private async deleteNamespace(deleter: Deleter): Promise<void> {
    // If the request fails, it may still have been carried out.
    this.state = 'Unknown';
    await deleter.deleteNamespace().catch(async (error: unknown) => {
      if (!(await this.look()).metadata.deletionTimestamp) throw error;
    });
    this.state = 'Terminating';
  }

  private async untilGone({ metadata }: RawNamespace, deadline: number): Promise<never> {
    this.sayWaiting('the namespace to go');
    for (let [startedAt, refusals] = [Date.now(), 0]; ;) {
      const live = await probeNamespace(this.surroundings.client, this.name);
      if (live.state === 'absent') throw this.gone();
      if (live.state === 'found' && live.value.metadata.uid !== metadata.uid)
        throw this.gone('A new namespace has taken its name, and was not touched.');
      if (live.state === 'found') this.see(live.value);
      refusals = live.state === 'unknown' && live.error.errorClass === 'Denied' ? refusals + 1 : 0;
      const timedOut = Date.now() >= deadline;
      if (live.state === 'unknown' && (timedOut || refusals >= REFUSED_PROBES)) {
        this.state = 'Unknown';
        throw new Stop('Unknown', `Its deletion began, but whether it has ended is unknown: ${live.error.message}`);
      }
      if (timedOut) throw new Stop('Stuck', 'It did not go in time.');
      await pause(Math.min(pollAfterMs(startedAt), deadline - Date.now()));
    }
  }

  private sayWaiting(what: string): void {
    if (this.waitingFor !== what) this.say(`waiting for ${what}`);
    this.waitingFor = what;
  }

  private say(words: string): void {
    tell(printable(`${this.name}: ${words}`));
  }
}
