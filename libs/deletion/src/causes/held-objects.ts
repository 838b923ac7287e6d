import { Namespaces } from '@tenure/events';
import {
  describeRef,
  detail,
  fact,
  finalizerSource,
  kubectl,
  next,
  type LabelledFact,
  type ObjectRef,
} from '@tenure/findings';
import { PODS, qualifiedPlural, type KubeObject } from '@tenure/kube';
import { command, someOf } from '@tenure/text';
import { findController, type FoundController } from '../controllers/search';
import { itemsOf, usersOf } from '../read/contents';
import { describeItem, finalizersOf, isDeleting, isPod, refOf, type Item } from '../read/item';
import { wholeObject } from '../read/deleting';
import type { Evidence } from '../read/evidence';
import { CLAIM_PROTECTION, type Catalogue } from '../catalogue/catalogue';
import { costOf } from '../catalogue/cost';
import { managerOf } from '../catalogue/managers';
import { deadWebhooks } from './admission';
import { cause, type Explained } from './cause';
import { dependentsOf, missingNeeds, ownedBy } from './dependents';
import { finalizerSteps, groupSteps, restoreSteps, type Pending } from './finalizer-remedy';
import { describePauses, pauseSteps, pausesOn } from './pauses';
import { claimCause, graceEndOf, podCause } from './pods';
import { failingConditions, recentWarnings } from './quotes';
import { mayWork } from './ways-out';
import { allWebhooks, intercepts, type Labels } from './webhooks';

/** How many dependents of one object are followed, by how far down the chain that object is. */
const MOST_FOLLOWED = [10, 3, 3, 1, 1];
/** The API server's words when it refuses to create something in a Terminating namespace. */
const CREATE_REFUSED = /is being terminated|NamespaceTerminating/;

const namesOf = (items: Item[]): string => someOf(items.map(refOf).map(describeRef), 5);
const isNamespace = ({ type }: Item): boolean => qualifiedPlural(type) === Namespaces.plural;

/** The chain shows a workload and its state, so only `--verbose` adds how it was identified. */
const controllerFact = ({ workload, state, evidence }: FoundController): LabelledFact =>
  (workload && state !== 'Forbidden' ? detail : fact)('controller', evidence);

/** Says what holds a deleting object, down to each finalizer's controller. `above` is the chain that led to the object. */
export class HeldObjects {
  constructor(
    private readonly evidence: Evidence,
    readonly catalogue: Catalogue,
    /** The objects' namespace, if it has been read already. */
    private readonly home?: KubeObject,
  ) {}

  async causesOf(item: Item, above: Item[] = []): Promise<Explained[]> {
    if (isPod(item.type)) return [await this.podCause(item, above)];
    return Promise.all(
      finalizersOf(item).map(async (finalizer) => {
        const users = finalizer === CLAIM_PROTECTION ? usersOf(item, await this.podsBeside(item)) : [];
        if (users.length === 0) return this.finalizerCause(item, finalizer, above);
        const stopping = users.filter(isDeleting).slice(0, MOST_FOLLOWED[above.length] ?? 0);
        return claimCause(item, users, await Promise.all(stopping.map((pod) => this.podCause(pod, [...above, item]))));
      }),
    );
  }

  async podCause(pod: Item, above: Item[] = []): Promise<Explained> {
    const { uid } = pod.object.metadata;
    const placed = pod.object.placement
      ? pod
      : (await this.podsBeside(pod)).find(({ object }) => object.metadata.uid === uid);
    return podCause(this.evidence, placed ?? pod, (finalizer) => this.finalizerCause(pod, finalizer, above));
  }

  async finalizerCause(item: Item, finalizer: string, above: Item[] = []): Promise<Explained> {
    const { evidence } = this;
    const { policy, focus } = evidence.context;
    const entry = this.catalogue.entryFor(item.type, finalizer);
    const whole = await wholeObject(evidence, item);
    const labels = await this.namespaceLabels(item);
    const [controller, outages, warnings] = await Promise.all([
      findController(evidence, { type: item.type, object: whole ?? item.object }, finalizer, entry),
      deadWebhooks(evidence, 'UPDATE', [item], labels),
      recentWarnings(evidence, item.object),
    ]);
    // A Pod's or a namespace's conditions are not those of the finalizer's controller.
    const conditions = whole && !isPod(item.type) && !isNamespace(item) ? failingConditions(whole) : [];
    const quotes = [...conditions, ...warnings];
    const pauses = whole ? await pausesOn(evidence, { type: item.type, object: whole }, entry) : [];
    const [pause, ...morePauses] = pauses;

    // While the controller does no work on the object, nothing that it would wait for is the cause.
    const works = mayWork(controller.state) && !pause;
    const dependents = works ? await dependentsOf(evidence, item, whole, finalizer, entry) : [];
    const children =
      !entry && controller.state === 'Running' && policy.readsSensitive ? await ownedBy(evidence, item) : [];
    const missing = works && whole && entry ? await missingNeeds(evidence, whole, entry) : [];
    const explained = [quotes, dependents, missing, outages].some(({ length }) => length > 0);
    const webhooks = works && !explained ? this.webhooksOn(item, labels) : [];
    const { namespace = '' } = item.object.metadata;
    const terminating = this.isTerminating(namespace);
    const pending: Pending = {
      ...{ item, whole, finalizer, entry, controller },
      paused: pause !== undefined,
      cannotFinish: terminating && quotes.some((each) => CREATE_REFUSED.test(each)),
      cannotReturn:
        terminating && (entry?.controller.runs === 'beside' || !!entry?.controller.namespaces.includes(namespace)),
      intercepted: webhooks.length > 0,
      quoted: policy.readsSensitive,
    };
    const causes = [
      ...outages,
      ...missing.map((each) => this.missingCause(pending, each)),
      ...(await this.follow([...dependents, ...children.filter(isDeleting)], [...above, item])),
    ];

    const manager = managerOf(item.object, finalizer);
    const { state, workload } = controller;
    const [deeper] = causes;
    const unpause = pause && mayWork(state) ? pauseSteps(pause, ...morePauses) : undefined;
    const paused = describePauses(pauses);
    const onlyWaits = finalizer === 'foregroundDeletion' && causes.length >= dependents.length;
    const graceEndsAt = onlyWaits ? graceEndOf(causes) : undefined;
    return cause('FinalizerPending', refOf(item), {
      ...(graceEndsAt && { graceEndsAt }),
      source: finalizerSource(finalizer),
      title: `${describeItem(item)} ${graceEndsAt ? 'waits for its Pods to stop' : 'will not finish deleting'}`,
      state: `held by ${finalizer}`,
      began: item.object.metadata.deletionTimestamp,
      evidence: [
        detail(
          'finalizer',
          `The object waits for finalizer ${finalizer}${manager ? `, which field manager "${manager}" added` : ''}.`,
        ),
        // The control plane's state says nothing while the finalizer rightly waits for something.
        ...(entry?.controller.runs === 'control-plane' && deeper ? [] : [controllerFact(controller)]),
        ...quotes.map((each) => fact('why', each)),
        pending.cannotFinish &&
          fact(
            'effect',
            'The controller can never finish here, because nothing can be created in a namespace that is being deleted.',
          ),
        paused && fact('paused', paused),
        dependents.length > 0 &&
          fact(
            'waits',
            `The object stays until ${namesOf(dependents)} ${dependents.length > 1 ? 'have' : 'has'} gone.`,
          ),
        children.length > 0 &&
          fact('owns', `The object owns ${namesOf(children)}, for which its controller may be waiting.`),
        webhooks.length > 0 &&
          fact(
            'webhooks',
            `The finalizer's removal goes through ${someOf(webhooks, 3)}, which may refuse or change it.`,
          ),
        outages.length > 0 && fact('effect', 'Nothing can remove the finalizer while the webhook is down.'),
        entry && fact('forcing', costOf(entry, { whole, state })),
      ],
      steps: deeper?.steps ?? unpause ?? finalizerSteps(pending),
      groupSteps: deeper || unpause ? undefined : groupSteps(pending, focus.namespace),
      controller: {
        state,
        ...(workload && { workload: { kind: workload.kind, namespace: workload.namespace, name: workload.name } }),
      },
      ...(deeper && { causes }),
    });
  }

  /** The causes of the dependents, those that are being deleted first. None is followed twice in one chain. */
  private async follow(dependents: Item[], above: Item[]): Promise<Explained[]> {
    const next = dependents
      .filter(({ object }) => !above.some((each) => each.object.metadata.uid === object.metadata.uid))
      .sort((a, b) => Number(isDeleting(b)) - Number(isDeleting(a)))
      .slice(0, MOST_FOLLOWED[above.length - 1] ?? 0);
    const causes = next.map(async (each) =>
      isDeleting(each) && !isNamespace(each) ? this.causesOf(each, above) : [remainingCause(each)],
    );
    return (await Promise.all(causes)).flat();
  }

  private missingCause(pending: Pending, missing: ObjectRef): Explained {
    return cause('DependencyMissing', missing, {
      title: `${describeRef(missing)} is gone, and a deletion cannot finish without it`,
      state: 'gone',
      evidence: [
        fact(
          'why',
          `Without it, ${pending.entry?.controller.name ?? 'the controller'} cannot clean up for ${describeItem(pending.item)}.`,
        ),
      ],
      steps: restoreSteps(pending, missing, !this.isTerminating(missing.namespace)),
    });
  }

  private webhooksOn(item: Item, labels: Labels): string[] {
    return allWebhooks(this.evidence.context)
      .filter(({ webhook }) => intercepts(webhook, 'UPDATE', item, labels))
      .map(
        ({ kind, webhook }) =>
          `${kind.kind.startsWith('Mutating') ? 'mutating' : 'validating'} webhook ${webhook.name}`,
      );
  }

  private async podsBeside({ object }: Item): Promise<Item[]> {
    return (await itemsOf(this.evidence, PODS, object.metadata.namespace)) ?? [];
  }

  private isTerminating(name: string | undefined): boolean {
    const namespace = this.evidence.context.get(Namespaces, { name: name ?? '' });
    return namespace.state === 'found' && namespace.value.deletedAt !== undefined;
  }

  /** The labels that a webhook's namespace selector sees. They are not in the cache. */
  private async namespaceLabels(item: Item): Promise<Labels> {
    const { namespace: name, labels } = item.object.metadata;
    if (name === undefined) return isNamespace(item) ? labels : undefined;
    if (name === this.home?.metadata.name) return this.home.metadata.labels;
    const [namespace] =
      (await itemsOf(this.evidence, Namespaces, undefined))?.filter(({ object }) => object.metadata.name === name) ??
      [];
    return namespace?.object.metadata.labels ?? { 'kubernetes.io/metadata.name': name };
  }
}

function remainingCause(item: Item): Explained {
  const { type, object } = item;
  return cause(
    'DependentRemains',
    refOf(item),
    isDeleting(item)
      ? {
          title: `${describeItem(item)} is being deleted too, and must finish first`,
          state: 'deleting',
          steps: [next.reads('See what holds it.', command('tenure', 'explain', object.metadata.name))],
        }
      : {
          title: `${describeItem(item)} must be deleted first, and is not being deleted`,
          state: 'not being deleted',
          steps: [
            next.reads('Look at it first.', kubectl('describe', type, object.metadata)),
            next.repairs(
              'If it must stay, change it so that it no longer depends on the object that is being deleted.',
            ),
            next.destroys('If it is no longer needed, delete it.'),
          ],
        },
  );
}
