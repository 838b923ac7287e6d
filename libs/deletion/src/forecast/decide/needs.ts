// What the controller of a held object needs, of the things in the namespace, in order to finish its clean-up.
import { TEMPORAL_FINALIZER, TemporalClusters, TemporalNamespaces } from '@tenure/events';
import { describeRef } from '@tenure/findings';
import { qualifiedPlural, type Resource } from '@tenure/kube';
import { matchesGlob } from '@tenure/text';
import { deletingCase } from '../../catalogue/deleting';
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
  basis:
    | 'catalogue' // The deletion hangs without it.
    | 'skips' // The controller lets the object go without it, and skips the clean-up.
    | 'server' // The data is in it, and goes with it anyway. It only decides the order.
    | 'controller' // It runs the controller, or lets that work.
    | 'mention'; // The object names it, directly or through others.
}

/** Whether the clean-up hangs or leaks if the needed object goes at the same time. */
export const isVital = ({ basis }: Need): boolean => basis !== 'server';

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
    const { items } = relations.facts;
    this.mentions = memoized(mentionsAmong(items, relations.name));
    this.workloads = groupBy(items.filter(podSpecOf), (item) => [describeItem(item)]);
    this.continuations = groupBy(relations.continuations, ({ of }) => [of]);
  }

  /** Empty for an object that has no clean-up. */
  readonly of = memoized((item: Item): Need[] => {
    const { relations } = this;
    const holds = relations.held.get(item) ?? [];
    const on = (basis: Need['basis'], items: Iterable<Item>): Need[] =>
      [...items].map((each) => ({ item: each, basis }));
    const direct = [
      ...on('catalogue', relations.earlyClaims.get(item)?.secrets ?? []),
      ...on('controller', this.withParts(relations.earlyClaims.get(item)?.drivers ?? [])),
      ...holds.flatMap((hold) => [
        ...(hold.entry?.needs ?? []).flatMap((need) =>
          on(need.hangs ? 'catalogue' : need.holdsData ? 'server' : 'skips', relations.named([need], item)),
        ),
        ...on('skips', hold.finalizer === TEMPORAL_FINALIZER ? relations.named(TEMPORAL_PARENTS, item) : []),
        ...on('controller', this.controllerParts(hold)),
      ]),
    ];
    if (!this.cleansUp(item)) return direct.filter((need) => need.item !== item);
    // An object often names its owner, which must go first all the same, and what it has made itself.
    const isOwnFamily = (other: Item): boolean =>
      relations.ancestors(item).has(other) || relations.takers(other).has(item);
    const naming = [item, ...(this.continuations.get(item) ?? []).map((each) => each.item)].flatMap((each) => [
      each,
      ...(relations.facts.sharedSettings.get(each) ?? []),
    ]);
    // A needed object has needs too, as a SecretStore needs the Secret that it names.
    const settings = direct.flatMap(({ item: each, basis }) =>
      basis === 'catalogue' && !this.cleansUp(each) ? each : [],
    );
    const first = [...naming, ...settings]
      .flatMap(this.mentions)
      .filter((each) => !isOwnFamily(each) && !direct.some((need) => need.item === each));
    // Another object with a clean-up has needs of its own, and goes before those.
    const mentioned = reach(first, (each) => (this.cleansUp(each) ? [] : this.mentions(each)));
    return [...direct, ...on('mention', mentioned)].filter((need) => need.item !== item);
  });

  /**
   * The owners of both something that a clean-up needs and another workload, which may be a client that the clean-up
   * waits for. Such an owner must orphan what it owns, or that workload could never be stopped.
   */
  ownersOfClients(): Set<Item> {
    const { goingFirst, ancestors, facts } = this.relations;
    const needed = new Set([...goingFirst].flatMap((item) => this.of(item).map((need) => need.item)));
    const ownNeeded = new Set([...needed].flatMap((item) => [...ancestors(item)]));
    return new Set(
      facts.items
        .filter((item) => podSpecOf(item) && ![item, ...ancestors(item)].some((each) => needed.has(each)))
        .flatMap((item) => [...ancestors(item)].filter((owner) => ownNeeded.has(owner))),
    );
  }

  /** False for an object whose finalizers only keep it while others use it, as a ProviderConfig's does. */
  private cleansUp(item: Item): boolean {
    const holds = this.relations.held.get(item) ?? [];
    return (
      this.continuations.has(item) || holds.some(({ entry }) => deletingCase(entry, item.object)?.outcome !== 'nothing')
    );
  }

  private readonly rightsOfAccount = memoized((key: string): Item[] => {
    const [namespace = '', account = ''] = key.split('/');
    return rightsOf(accountIdentity(namespace, account), this.relations);
  });

  /** The controller's workloads in the namespace with what they name, and the rights that it has from there. */
  private controllerParts({ item, entry, controller, rightsOnlyInside }: ControlledHold): Item[] {
    const { candidates = [], workload, state } = controller;
    const inside = candidates.flatMap((each) => this.workloads.get(describeRef(each)) ?? []);
    const workloads = state === 'Unknown' ? [...inside, ...this.withName(entry), ...this.withRole(item.type)] : inside;
    const granted =
      workload && rightsOnlyInside ? this.rightsOfAccount(`${workload.namespace}/${workload.account}`) : [];
    return [...this.withParts(workloads), ...granted];
  }

  /** These workloads, with what they name and the rights of their accounts. */
  private withParts(workloads: Item[]): Item[] {
    const accounts = workloads.map((each) => `${this.relations.name}/${accountOf(each)}`);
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
