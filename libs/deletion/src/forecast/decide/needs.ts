// What the controller of a held object needs, of the things in the namespace, in order to finish its clean-up.
import { TEMPORAL_FINALIZER, TemporalClusters, TemporalNamespaces } from '@tenure/events';
import { describeRef } from '@tenure/findings';
import { qualifiedPlural, type Resource } from '@tenure/kube';
import { matchesGlob } from '@tenure/text';
import type { CatalogueEntry, NameField } from '../../catalogue/schema';
import { reachOf } from '../../controllers/grants';
import { groupBy } from '../../read/group-by';
import { describeItem, type Item } from '../../read/item';
import type { ControlledHold } from '../facts';
import { isCustom } from '../marks';
import { accountOf, podSpecOf } from '../workloads';
import { reach } from './graph';
import { mentionsAmong } from './mentions';
import { memoized, type Relations } from './relations';
import { accountIdentity, rightsOf } from './rights';

export interface Need {
  item: Item;
  /**
   * The `catalogue` says that the deletion hangs without it, or only that it decides the `order`, or it runs the `controller` or lets that
   * work. A `mention` is an object that the held one names, directly or through others.
   */
  basis: 'catalogue' | 'order' | 'controller' | 'mention';
}

/**
 * With its TemporalCluster or TemporalNamespace gone, temporal-operator lets an object go and leaves the data. That is no
 * hang, so the catalogue does not call it a need, but it decides the order.
 */
const TEMPORAL_PARENTS: NameField[] = [
  { resource: qualifiedPlural(TemporalClusters), name: 'spec.clusterRef.name', namespace: 'spec.clusterRef.namespace' },
  {
    resource: qualifiedPlural(TemporalNamespaces),
    name: 'spec.namespaceRef.name',
    namespace: 'spec.namespaceRef.namespace',
  },
];

export class Needs {
  readonly mentions: (item: Item) => Item[];
  private readonly workloads: Map<string, Item[]>;
  private readonly continuations;

  constructor(private readonly relations: Relations) {
    const { items, continuations } = relations.facts;
    this.mentions = memoized(mentionsAmong(items, relations.name));
    this.workloads = groupBy(items.filter(podSpecOf), (item) => [describeItem(item)]);
    this.continuations = groupBy(continuations, ({ of }) => [of]);
  }

  /** Empty for an object that is not held. */
  readonly of = memoized((item: Item): Need[] => {
    const { relations } = this;
    const holds = relations.held.get(item) ?? [];
    const on = (basis: Need['basis'], items: Iterable<Item>): Need[] =>
      [...items].map((each) => ({ item: each, basis }));
    const direct = holds.flatMap((hold) => [
      ...(hold.entry?.needs ?? []).flatMap((need) =>
        on(need.hangs ? 'catalogue' : 'order', relations.named([need], item)),
      ),
      ...on('order', hold.finalizer === TEMPORAL_FINALIZER ? relations.named(TEMPORAL_PARENTS, item) : []),
      ...on('controller', this.controllerParts(hold)),
    ]);
    if (holds.length === 0) return [];
    // An object often names its owner, which must go first all the same, and what it has made itself.
    const isOwnFamily = (other: Item): boolean =>
      relations.ancestors(item).has(other) || relations.takers(other).has(item);
    const naming = [item, ...(this.continuations.get(item) ?? []).map((each) => each.item)];
    const first = naming.flatMap(this.mentions).filter((each) => !isOwnFamily(each));
    // Another held object has needs of its own, and goes before those.
    const mentioned = reach(first, (each) => (relations.held.has(each) ? [] : this.mentions(each)));
    return [...direct, ...on('mention', mentioned)].filter((need) => need.item !== item);
  });

  private readonly rightsOfAccount = memoized((key: string): Item[] => {
    const [namespace = '', account = ''] = key.split('/');
    return rightsOf(accountIdentity(namespace, account), this.relations);
  });

  /** The controller's workloads in the namespace with what they name, and the rights that it has from there. */
  private controllerParts({ item, entry, controller, rightsOnlyInside }: ControlledHold): Item[] {
    const { candidates = [], workload, state } = controller;
    const inside = candidates.flatMap((each) => this.workloads.get(describeRef(each)) ?? []);
    const workloads = state === 'Unknown' ? [...inside, ...this.withName(entry), ...this.withRole(item.type)] : inside;
    const accounts = workloads.map((each) => `${this.relations.name}/${accountOf(each)}`);
    if (workload && rightsOnlyInside) accounts.push(`${workload.namespace}/${workload.account}`);
    return [...workloads, ...workloads.flatMap(this.mentions), ...accounts.flatMap(this.rightsOfAccount)];
  }

  // The search for a controller reads the whole cluster, which a Tenant's owner may not. These two then keep alive
  // whatever could be the controller. They only delay a deletion, and are never reported as a finding.

  private readonly withName = memoized((entry: CatalogueEntry | undefined): Item[] =>
    [...this.workloads.values()]
      .flat()
      .filter(({ object }) =>
        entry?.controller.workloads.some((pattern) => matchesGlob(pattern, object.metadata.name)),
      ),
  );

  private readonly withRole = memoized((type: Resource): Item[] =>
    [...this.workloads.values()]
      .flat()
      .filter(
        (workload) =>
          isCustom(type) &&
          this.rightsOfAccount(`${this.relations.name}/${accountOf(workload)}`).some(({ object }) =>
            ['status', 'write'].includes(reachOf(object, type) ?? ''),
          ),
      ),
  );
}
