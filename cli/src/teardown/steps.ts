import { describeItem, isDeleting, isInUse, slotOf, type Item, type Stall, type Step } from '@tenure/deletion';
import { classify } from '@tenure/errors';
import { hasIgnoreAnnotation, IGNORE_ANNOTATION } from '@tenure/events';
import { uniqueBy } from '@tenure/findings';
import { qualifiedPlural, type KubeClient } from '@tenure/kube';
import { someOf } from '@tenure/text';
import type { DeletionWatch } from '../wait';
import type { Deleter } from './deleter';
import { listKind } from './list-kind';
import { Stop } from './outcome';

/** A short stall lasts this long, or a quarter of the time that was left. A long one lasts half of that time. */
const SHORT_STALL_MS = 15_000;
/** The namespace is read again after this many deletions, so that `tenure.dev/ignore` can stop a large step. */
const BATCH = 250;

export interface StepHooks {
  client: KubeClient;
  deletions: DeletionWatch;
  /** Not set once the namespace has gone, when steps can only wait. */
  deleter: Deleter | undefined;
  deadline: number;
  /** Called before each batch of deletions. It throws to stop them. */
  beforeDeleting: () => Promise<void>;
  /** Called once for each object that has been seen to be gone. */
  onGone: (item: Item) => void;
  say: (words: string) => void;
}

/** Carries out the steps of one forecast. */
export class StepRunner {
  private readonly remaining: Set<Step>;
  private readonly started = new Set<Step>();
  /** The objects that have taken the name of one that was to go. */
  private readonly successors = new Map<Step, Item>();
  private progressAt = Date.now();
  private hasDeleted = false;

  constructor(
    private readonly steps: Step[],
    private readonly hooks: StepHooks,
  ) {
    this.remaining = new Set(steps);
  }

  /**
   * Starts each step once those before it are over. Resolves to nothing when all are, and earlier to the objects that
   * have come back, because the order must then be worked out again.
   */
  async run(): Promise<Item[]> {
    const { deadline, say } = this.hooks;
    for (;;) {
      const live = await this.present();
      let mustRetry = !live;
      if (live) {
        this.observe(live);
        const stall = this.stall();
        // A workload that comes back is in the way only if nothing else has ended the stall.
        const back = [...this.successors].filter(([{ optional }]) => !optional || stall === 'long');
        const [replaced] = back.filter(([step]) => !this.hasDeleted && !this.started.has(step));
        if (replaced) throw new Stop('Refused', `${describeItem(replaced[1])} was made again after the plan was made.`);
        // A new plan may not lead to a clean-up that is under way, so that is seen to its end first.
        if (back.length > 0 && !this.required().some((step) => this.isAwaited(step)))
          return back.map(([, item]) => item);
        if (this.required().length === 0) return [];
        const due = back.length > 0 ? [] : this.due(stall).slice(0, BATCH);
        // However short the time, the first deletions are made, so that each run gets further than the last.
        if (due.length > 0 && (!this.hasDeleted || Date.now() < deadline) && (await this.begin(due, live))) continue;
        mustRetry = due.length > 0;
      }
      const hanging = this.required()
        .filter((step) => this.started.has(step) || this.isAwaited(step))
        .map(({ item }) => item);
      const what = someOf(hanging.map(describeItem), 3);
      if (Date.now() >= deadline)
        throw new Stop(
          'Stuck',
          what ? `${what} ${hanging.length > 1 ? 'were' : 'was'} not deleted in time.` : 'The time ran out.',
          { hanging },
        );
      if (what) say(`waiting for ${what}`);
      // No event says when a failed request is worth repeating, so then nothing is watched, and the runner polls.
      const watched = mustRetry ? [] : [...this.remaining].filter((step) => !step.optional || this.started.has(step));
      const stallsAt = Object.values(this.stallTimes()).filter((time) => time > Date.now());
      await this.hooks.deletions.rest(
        watched.map(({ item }) => item),
        this.progressAt,
        Math.min(deadline, ...stallsAt),
      );
    }
  }

  private required(): Step[] {
    return [...this.remaining].filter(({ optional }) => !optional);
  }

  private isAwaited({ action, after }: Step): boolean {
    return action === 'await' && !after.some((each) => this.remaining.has(each));
  }

  /** When each stall begins, unless an object goes first. */
  private stallTimes(): Record<Stall, number> {
    const hadMs = this.hooks.deadline - this.progressAt;
    return { short: this.progressAt + Math.min(SHORT_STALL_MS, hadMs / 4), long: this.progressAt + hadMs / 2 };
  }

  private stall(): Stall | undefined {
    if (this.started.size === 0 || this.hooks.deadline <= this.progressAt) return undefined;
    const { short, long } = this.stallTimes();
    if (Date.now() >= long) return 'long';
    return Date.now() >= short ? 'short' : undefined;
  }

  /** The objects of the steps' kinds that are there now. Nothing, if a list failed in a way that may pass. */
  private async present(): Promise<Map<string, Item> | undefined> {
    // Until there is a stall, an optional object is taken to be as it was planned.
    const isStalled = this.stall() !== undefined;
    const isWatched = (step: Step): boolean => !step.optional || isStalled || this.started.has(step);
    const scopes = uniqueBy(
      this.steps.filter(isWatched),
      ({ item }) => `${qualifiedPlural(item.type)} ${item.object.metadata.namespace ?? ''}`,
    );
    const lists = scopes.map(({ item: { type, object } }) =>
      listKind(this.hooks.client, type, object.metadata.namespace),
    );
    const unwatched = [...this.remaining].filter((step) => !isWatched(step));
    try {
      const items = [...unwatched.map(({ item }) => item), ...(await Promise.all(lists)).flat()];
      return new Map(items.map((item) => [slotOf(item), item]));
    } catch (error) {
      if (classify(error).errorClass === 'Transient') return undefined;
      throw error;
    }
  }

  private observe(live: Map<string, Item>): void {
    for (const step of this.steps) {
      const now = live.get(slotOf(step.item));
      if (now?.object.metadata.uid === step.item.object.metadata.uid) {
        if (isDeleting(now)) this.started.add(step);
        continue;
      }
      if (now && step.action !== 'await') this.successors.set(step, now);
      if (!this.remaining.delete(step)) continue;
      if (!step.optional) this.progressAt = Date.now();
      if (!step.optional || this.started.has(step)) this.hooks.onGone(step.item);
    }
  }

  private due(stall: Stall | undefined): Step[] {
    const { remaining, started } = this;
    const phase = this.required().reduce((lowest, step) => Math.min(lowest, step.phase), Infinity);
    const isOver = (step: Step): boolean => !remaining.has(step);
    return [...remaining].filter((step) => {
      if (started.has(step) || step.action === 'await' || !step.after.every(isOver)) return false;
      if (stall && step.onStall && (stall === 'long' || step.onStall === 'short'))
        return step.preferablyAfter.every((each) => isOver(each) || started.has(each));
      return !step.optional && step.phase === phase && step.preferablyAfter.every(isOver);
    });
  }

  /** Resolves to whether any deletion was begun. It waits for every request before it throws the first failure. */
  private async begin(due: Step[], live: Map<string, Item>): Promise<boolean> {
    const { deleter, beforeDeleting, say } = this.hooks;
    if (!deleter) return false;
    await beforeDeleting();
    const ignored = [...this.required(), ...due].find(({ item }) =>
      hasIgnoreAnnotation((live.get(slotOf(item)) ?? item).object),
    );
    if (ignored) throw new Stop('Refused', `${describeItem(ignored.item)} is annotated ${IGNORE_ANNOTATION}.`);
    const extra = due.filter(({ optional }) => optional).map(({ item }) => describeItem(item));
    if (extra.length > 0)
      say(
        `nothing has finished deleting for a while, so teardown now deletes what a clean-up may be waiting for: ${someOf(extra, 3)}`,
      );

    const before = this.started.size;
    const attempts = due.map(async (step) => {
      try {
        // The version in which the object was just listed may not be the planned one.
        const { type } = live.get(slotOf(step.item)) ?? step.item;
        await deleter.deleteObject({ ...step, item: { ...step.item, type } });
      } catch (thrown) {
        const error = classify(thrown);
        // A Conflict is a successor, which the next list shows. Crossplane learns a moment late that a Usage has gone.
        if (error.errorClass === 'Conflict' || (error.is('AdmissionRefused') && isInUse(step.item))) return;
        // The namespace's deletion takes an optional object anyway.
        if (!step.optional) throw thrown;
      }
      this.hasDeleted = true;
      this.started.add(step);
    });
    for (const result of await Promise.allSettled(attempts)) if (result.status === 'rejected') throw result.reason;
    return this.started.size > before;
  }
}
