import { Namespaces } from '@tenure/events';
import { describeRef, fact, kubectl, next, refTo, uniqueBy, type Cause } from '@tenure/findings';
import { qualifiedPlural } from '@tenure/kube';
import { someOf } from '@tenure/text';
import { usersOf, type Contents, type RawNamespace } from '../read/contents';
import { finalizersOf, isPod, type Item } from '../read/item';
import type { Evidence } from '../read/evidence';
import { CLAIM_PROTECTION, type Catalogue } from '../catalogue/catalogue';
import { conversionCauses, deadWebhooks, policyCause, webhookCause } from './admission';
import { apiServiceCauses } from './api-services';
import { capsuleRefusal } from './capsule';
import { cause, RETRIES } from './cause';
import { readConditions, type Failure, type ConditionReport } from './conditions';
import { specFinalizerCause, unseenFinalizerCauses } from './finalizers';
import { HeldObjects } from './held-objects';
import { hasLapsed, stalledCause } from './namespace-controller';
import { namespaceWebhooks, suspectCause } from './namespace-webhooks';
import { claimCause, graceLeftMs, unseenPodCause } from './pods';
import { allWebhooks, intercepts } from './webhooks';

/** The namespace controller's own entry in `spec.finalizers`. It removes that once the namespace is empty. */
const CONTROLLER = 'kubernetes';
/** The most Pods to name, and the most objects to name for one finalizer. */
const MOST_NAMED = 10;
const MOST_CAUSES = 50;

const isDefaultAccount = ({ type, object }: Item): boolean =>
  qualifiedPlural(type) === 'serviceaccounts' && object.metadata.name === 'default';

/**
 * Works out why one Terminating namespace is still there. It uses both the conditions and the remaining objects,
 * because either alone can mislead.
 */
export class Diagnosis {
  /** How many more objects hold the namespace than the causes name. */
  omitted = 0;
  /** What held the namespace at the controller's last try has gone since. */
  awaitsRetry = false;
  /** Only Pods that could not be listed hold the namespace, and nothing says that their grace period is over. */
  mayBeInGrace = false;
  private readonly reported: ConditionReport;
  private readonly items: Item[];
  private readonly itself: Item;
  private readonly held: HeldObjects;

  constructor(
    private readonly evidence: Evidence,
    private readonly namespace: RawNamespace,
    private readonly contents: Contents,
    catalogue: Catalogue,
    /** Nothing has held the namespace for so long that the controller's next try is overdue. */
    private readonly retryOverdue: boolean,
  ) {
    this.held = new HeldObjects(evidence, catalogue, namespace);
    this.itself = { type: Namespaces, object: namespace };
    this.reported = readConditions(namespace.status?.conditions ?? []);
    this.items = contents.byNamespace.get(namespace.metadata.name) ?? [];
  }

  async causes(): Promise<Cause[]> {
    const { evidence, namespace } = this;
    const { finalizers = [] } = namespace.metadata;
    const inSpec = namespace.spec?.finalizers ?? [];
    // Once the namespace is empty, Capsule can still refuse the write that removes the namespace's own finalizers.
    const refusal = inSpec.includes(CONTROLLER) ? undefined : await capsuleRefusal(evidence, namespace);
    const all = uniqueBy(
      [
        ...(inSpec.includes(CONTROLLER) ? await this.whyNotEmptied() : []),
        ...inSpec.filter((each) => each !== CONTROLLER).map((each) => specFinalizerCause(namespace, each)),
        ...(await Promise.all(finalizers.map((each) => this.held.finalizerCause(this.itself, each)))),
        ...(refusal ? [refusal] : []),
      ],
      ({ reason, object, message }) => `${reason} ${describeRef(object)} ${message}`,
    );
    return this.atMost(MOST_CAUSES, all);
  }

  private async whyNotEmptied(): Promise<Cause[]> {
    const { evidence, namespace, contents, reported, items } = this;
    const { name, labels } = namespace.metadata;
    if (!namespace.status?.conditions?.length) return this.whyNoConditions();

    const podsUnseen = !contents.read.has('pods');
    const lingering = reported.failures.flatMap((each) => (each.type === 'lingering' ? each.plural : []));
    const causes = [
      ...(await deadWebhooks(evidence, 'UPDATE', [this.itself], labels, 'finalize')),
      ...(await apiServiceCauses(evidence, reported.undiscovered)),
      ...(await Promise.all(reported.failures.map((failure) => this.failureCauses(failure)))).flat(),
      ...(await this.heldObjects()),
      ...unseenFinalizerCauses(name, reported, contents, items, this.held.catalogue),
      ...(podsUnseen && [...lingering, ...reported.remaining.keys()].includes('pods')
        ? [unseenPodCause(name, true)]
        : []),
    ];
    // The controller reports a Pod as lingering once its grace period is over.
    const onlyPods = [...reported.remaining.keys()].every((plural) => plural === 'pods');
    this.mayBeInGrace =
      podsUnseen && onlyPods && lingering.length === 0 && causes.every(({ reason }) => reason === 'PodNotTerminating');
    if (causes.length > 0) return causes;
    const unread = [...lingering, ...reported.remaining.keys()].filter((plural) => !contents.read.has(plural));
    if (unread.length > 0) return [this.unexplained(`Some ${someOf(unread)} remain, and were not listed.`)];
    if (podsUnseen) return [unseenPodCause(name, false)];
    return this.whyNotFinished();
  }

  /** Either the namespace controller has not tried yet, or a webhook rejects its write of the conditions. */
  private async whyNoConditions(): Promise<Cause[]> {
    const { evidence, namespace, items } = this;
    const { labels } = namespace.metadata;
    const stalled = stalledCause(
      namespace,
      'The namespace has no conditions, so the namespace controller has not looked at it yet. That normally takes 5 s.',
    );
    const writers = namespaceWebhooks(evidence.context, namespace);
    if (!writers.some(({ covers }) => covers.includes('status')) || (await hasLapsed(evidence))) return [stalled];

    // The controller's first try deletes the Pods. If there are none, it deletes everything, the default ServiceAccount
    // included.
    const waiting = items.filter(({ object }) => !object.metadata.deletionTimestamp);
    const pods = items.filter(({ type }) => isPod(type));
    const first = pods.length > 0 ? pods : items.filter(isDefaultAccount);
    const untouched = first.length > 0 && first.every((item) => waiting.includes(item));
    const guarded = allWebhooks(evidence.context).some(({ webhook }) =>
      first.some((item) => intercepts(webhook, 'DELETE', item, labels)),
    );
    const dead = await deadWebhooks(evidence, 'UPDATE', [this.itself], labels, 'finalize');
    if (untouched && !guarded) return [...dead, stalled];
    return [
      ...(dead.length > 0 ? dead : await this.webhookCauses('status')),
      ...(await apiServiceCauses(evidence)),
      ...(await this.heldObjects()),
      ...(await deadWebhooks(evidence, 'DELETE', waiting, labels)),
      ...(untouched || (dead.length === 0 && !this.contents.read.has('serviceaccounts')) ? [stalled] : []),
    ];
  }

  /**
   * For a namespace that none of its contents holds. That is normal between the removal of a cause and the controller's
   * next try.
   */
  private async whyNotFinished(): Promise<Cause[]> {
    const { evidence, namespace, reported, items } = this;
    const stalled = stalledCause(
      namespace,
      `Tenure found nothing that holds the namespace, yet Kubernetes has not finished deleting it. ${RETRIES}`,
    );
    if (await hasLapsed(evidence)) return [stalled];
    const refusal = await capsuleRefusal(evidence, namespace);
    if (refusal) return [refusal];
    this.awaitsRetry =
      items.length + reported.remaining.size + reported.failures.length + reported.undiscovered.length > 0;
    if (this.awaitsRetry && !this.retryOverdue) return [];
    const suspects = await this.webhookCauses('finalize');
    return suspects.length > 0 && !this.awaitsRetry ? suspects : [...suspects, stalled];
  }

  /**
   * The webhooks that may be rejecting the controller's write. If Capsule is known to refuse it, only Capsule is named.
   */
  private async webhookCauses(write: 'status' | 'finalize'): Promise<Cause[]> {
    const { evidence, namespace } = this;
    const refusal = await capsuleRefusal(evidence, namespace);
    if (refusal) return [refusal];
    const suspects = namespaceWebhooks(evidence.context, namespace).filter(({ covers }) => covers.includes(write));
    const symptom =
      write === 'status'
        ? 'The namespace controller has written no condition.'
        : 'Nothing inside the namespace holds it.';
    return Promise.all(suspects.map((each) => suspectCause(evidence, each, namespace, symptom)));
  }

  private async failureCauses(failure: Failure): Promise<Cause[]> {
    const { evidence } = this;
    const { metadata } = this.namespace;
    switch (failure.type) {
      case 'outage':
      case 'refusal':
        return [await webhookCause(evidence, failure, refTo(Namespaces, metadata), metadata.labels)];
      case 'policy':
        return [policyCause(failure)];
      case 'conversion':
        return conversionCauses(evidence, failure, this.contents);
      case 'other':
        return [this.unexplained(`The namespace controller reports: ${failure.words}`)];
      case 'lingering':
        return [];
    }
  }

  /**
   * Only objects with a deletionTimestamp count. Any other has not been deleted yet, so its finalizers hold nothing.
   */
  private async heldObjects(): Promise<Cause[]> {
    const { items } = this;
    const deleting = items.filter(({ object }) => object.metadata.deletionTimestamp);
    // Pods whose grace period is over come first, so that many which are still within theirs cannot hide one.
    const isOverdue = (pod: Item): number => Number(graceLeftMs(pod, this.evidence.context.now()) === 0);
    const pods = this.atMost(
      MOST_NAMED,
      deleting.filter(({ type }) => isPod(type)).sort((a, b) => isOverdue(b) - isOverdue(a)),
    );
    const podCauses = await Promise.all(pods.map((pod) => this.held.podCause(pod)));
    const owners = new Set(deleting.flatMap(({ object }) => object.metadata.ownerReferences?.map(({ uid }) => uid)));

    const claims: Cause[] = [];
    const held = new Map<string, Item[]>();
    for (const item of deleting.filter(({ type }) => !isPod(type))) {
      for (const finalizer of finalizersOf(item)) {
        // An owner in foreground deletion waits for its dependents, which are named instead.
        if (finalizer === 'foregroundDeletion' && owners.has(item.object.metadata.uid)) continue;
        const users = finalizer === CLAIM_PROTECTION ? usersOf(item, items) : [];
        const theirs = (): Cause[] => podCauses.filter((_, at) => users.includes(pods[at] as Item));
        if (users.length > 0) claims.push(claimCause(item, users, theirs()));
        else if (!held.get(finalizer)?.push(item)) held.set(finalizer, [item]);
      }
    }
    const pending = [...held].flatMap(([finalizer, objects]) =>
      this.atMost(MOST_NAMED, objects).map((item) => this.held.finalizerCause(item, finalizer)),
    );
    return [...podCauses, ...this.atMost(MOST_NAMED, claims), ...(await Promise.all(pending))];
  }

  private atMost<T>(most: number, all: T[]): T[] {
    this.omitted += Math.max(0, all.length - most);
    return all.slice(0, most);
  }

  private unexplained(why: string): Cause {
    const { metadata } = this.namespace;
    return cause('ContentDeletionFailed', refTo(Namespaces, metadata), {
      title: `Kubernetes could not delete everything in namespace ${metadata.name}`,
      evidence: [fact('why', why)],
      steps: [next.reads("Read the namespace's conditions.", kubectl('describe', Namespaces, metadata))],
    });
  }
}
