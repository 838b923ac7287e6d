import {
  forecastDeletion,
  objections,
  type Allowances,
  type Forecast,
  type RawNamespace,
  type Risk,
} from '@tenure/deletion';
import { uniqueBy, type Unchecked } from '@tenure/findings';
import type { Connection } from '../connect';
import type { Look } from './looks';
import { Stop } from './outcome';
import { tryDeletions } from './trial';

/** One large or slow namespace can keep the others of its run waiting for much longer than this. */
const FRESH_MS = 3000;

export interface PlanSettings extends Allowances {
  /** Every namespace that the command was given. */
  going: string[];
  keepNamespace?: boolean | undefined;
  /** No deletion is tried. Even a dry run needs the right to delete, which a sweep that only reports does not have. */
  untried?: boolean | undefined;
}

/** Makes and judges the plans for one namespace. */
export class Planner {
  unchecked: Unchecked[] = [];
  /** The objects that have gone, or were replaced, by `slotOf`. A later object of the same name is never deleted by a step. */
  readonly vacated = new Set<string>();
  /** Until then, a plan leaves out the breaks that end once other namespaces of the run have gone. */
  isItsTurn = false;
  private readonly leftOut = new WeakMap<Forecast, Risk[]>();
  private plannedAt = 0;

  constructor(
    private readonly connection: Connection,
    private readonly settings: PlanSettings,
  ) {}

  async forecast({ evidence, together }: Look, namespace: RawNamespace): Promise<Forecast> {
    const { config } = this.connection;
    const { going, keepNamespace, allowBreakage } = this.settings;
    const options = { going, together, keepNamespace, addresses: config.temporal.addresses, cameBack: this.vacated };
    const whole = await forecastDeletion(evidence, namespace, config, options);
    this.plannedAt = performance.now();
    this.unchecked = uniqueBy([...this.unchecked, ...whole.unchecked], ({ what }) => what);
    // With `allowBreakage` the namespace goes even if the others stay, and with `keepNamespace` they all stay.
    if (this.isItsTurn || allowBreakage || keepNamespace) return whole;
    const plan = { ...whole, breaks: whole.breaks.filter((each) => !this.endsInThisRun(each)) };
    this.leftOut.set(plan, whole.breaks);
    return plan;
  }

  /**
   * Whether the latest plan has waited too long for other namespaces' plans. This matters only for a plan with no steps.
   * Any other plan is made again anyway, once its steps are done.
   */
  isStale(plan: Forecast | undefined): boolean {
    return plan?.steps.length === 0 && this.settings.going.length > 1 && performance.now() - this.plannedAt > FRESH_MS;
  }

  withAllBreaks(plan: Forecast): Forecast {
    return { ...plan, breaks: this.leftOut.get(plan) ?? plan.breaks };
  }

  /** The namespaces of this run that rely on the one that the plan is for. */
  reliersIn(plan: Forecast): string[] {
    const ending = this.withAllBreaks(plan).breaks.filter((each) => this.endsInThisRun(each));
    return [...new Set(ending.flatMap(({ reliers = [] }) => reliers))].sort();
  }

  /** Rights that come from a RoleBinding go with the namespace, and the probe then needs one across the cluster. */
  async reviewRights(name: string): Promise<void> {
    if (this.settings.keepNamespace) return;
    const reviews = await Promise.all(
      ['get', 'patch'].map((verb) => this.connection.api.accessReview({ verb, resource: 'namespaces', name })),
    );
    const why = 'forbidden: it needs the right to get or patch namespaces across the cluster';
    if (!reviews.some(({ allowed }) => allowed))
      this.unchecked.push({ what: `the end of the deletion of ${name}`, why });
  }

  objectionsTo(plan: Forecast): ReturnType<typeof objections> {
    return objections({ ...plan, unchecked: this.unchecked }, this.settings);
  }

  /** Stops unless the plan may go ahead. */
  async check(plan: Forecast, namespace: RawNamespace, hasDeleted: boolean): Promise<void> {
    const [failure] = plan.failures;
    if (failure) throw failure;
    const { reasons, remedies } = this.objectionsTo(plan);
    if (reasons.length > 0) throw new Stop(hasDeleted ? 'Stuck' : 'Refused', '', { reasons, remedies });
    if (!this.settings.untried) await tryDeletions(this.connection, namespace, plan, this.settings.keepNamespace);
  }

  private endsInThisRun({ reliers = [] }: Risk): boolean {
    return reliers.length > 0 && reliers.every((name) => this.settings.going.includes(name));
  }
}
