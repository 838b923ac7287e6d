import { objectId, type ObjectRef } from '@tenure/findings';
import { claimsOf, keyOf, qualifiedPlural } from '@tenure/kube';
import { mayGuard } from '../../catalogue/deleting';
import { meets, textsAt } from '../../catalogue/fields';
import { objectsNamedIn } from '../../catalogue/named-objects';
import type { NameField } from '../../catalogue/schema';
import { groupBy } from '../../read/group-by';
import { isOneOf, refOf, type Item } from '../../read/item';
import { workloadsOfDriver } from '../drivers';
import type { Continuation, ControlledHold, Deployer, NamespaceFacts } from '../facts';
import { isInTenant, keeperOf, refIn } from '../marks';
import { reach } from './graph';
import { usagesAmong, type Usage } from './usages';

const LEFT_KINDS = [
  'secrets',
  'serviceaccounts',
  'roles.rbac.authorization.k8s.io',
  'rolebindings.rbac.authorization.k8s.io',
  'persistentvolumeclaims',
];

/** Controllers and the namespace's owner rely on these kinds until the end, so the namespace's own deletion usually takes them. */
export const isLeft = (item: Item): boolean => isOneOf(item, ...LEFT_KINDS);

export function memoized<K, V>(compute: (key: K) => V): (key: K) => V {
  const answers = new Map<K, V>();
  return (key) => answers.get(key) ?? (answers.set(key, compute(key)).get(key) as V);
}

/** How the objects of one namespace own, deploy and wait for each other. */
export class Relations {
  readonly held: Map<Item, ControlledHold[]>;
  /** The claims whose disk is deleted with a Secret, or by a driver, of this namespace. They must go while that is there. */
  readonly earlyClaims: Map<Item, { volume: Item; secrets: Item[]; drivers: Item[] }>;
  /** The volumes of such claims that have gone already, such as in a teardown that timed out. */
  readonly releasedVolumes: { volume: Item; drivers: Item[] }[];
  /** The objects that should go while the namespace is live. */
  readonly goingFirst: Set<Item>;
  readonly continuations: Continuation[];
  readonly usages: Usage[];
  private readonly byUid: Map<string, Item[]>;
  private readonly byId: Map<string, Item[]>;
  private readonly byPlural: Map<string, Item[]>;
  private readonly byResource: Map<string, Item[]>;
  private readonly podsByClaim: Map<string, Item[]>;
  private readonly deployed: Map<Item, Deployer[]>;
  private readonly ordering: Map<Item, { first: Item }[]>;

  constructor(readonly facts: NamespaceFacts) {
    const { items, holds, deployers } = facts;
    this.held = groupBy(holds, ({ item }) => [item]);
    this.byUid = groupBy(items, ({ object }) => [object.metadata.uid]);
    this.byId = groupBy(items, (item) => [objectId(refOf(item))]);
    this.byPlural = groupBy(items, ({ type }) => [qualifiedPlural(type)]);
    this.byResource = groupBy(items, ({ type, object }) => [`${qualifiedPlural(type)} ${keyOf(object.metadata)}`]);
    this.deployed = groupBy(deployers, ({ item, deployed = [], labelled = [], otherCluster }) =>
      otherCluster
        ? []
        : new Set([...deployed.flatMap((ref) => this.find(ref)), ...labelled].filter((each) => each !== item)),
    );
    const driversOf = memoized((driver: string) => workloadsOfDriver(driver, facts));
    const deletedFromHere = facts.volumes.flatMap(({ item, volume, driver, deletionSecret }) => {
      if (volume.claim?.namespace !== this.name || volume.retained) return [];
      const drivers = driver ? driversOf(driver) : [];
      if (drivers.length === 0 && deletionSecret?.namespace !== this.name) return [];
      const secrets = deletionSecret ? this.find({ kind: 'Secret', ...deletionSecret }) : [];
      const [claim] = this.byUid.get(volume.claim.uid ?? '') ?? [];
      return { claim, isReleased: volume.phase !== undefined, volume: item, secrets, drivers };
    });
    this.earlyClaims = new Map(deletedFromHere.flatMap((each) => (each.claim ? [[each.claim, each]] : [])));
    this.releasedVolumes = deletedFromHere.filter(({ claim, isReleased }) => !claim && isReleased);
    this.podsByClaim = groupBy(this.ofKind('pods'), ({ object }) => claimsOf(object));
    this.goingFirst = new Set([
      ...[...this.held.keys()].filter((item) => !isLeft(item) || this.wouldLeakIfLeft(item)),
      ...this.earlyClaims.keys(),
    ]);
    this.continuations = [
      ...facts.continuations,
      ...[...this.earlyClaims].map(([of, { volume }]) => ({ of, item: volume, holds: [] })),
      ...this.releasedVolumes.map(({ volume }) => ({ of: undefined, item: volume, holds: [] })),
    ];
    this.usages = usagesAmong(items, (group, kind, name) => this.find(refIn(group, kind, this.name, name)));
    const pairs = this.usages.flatMap(({ item, of, by }) => [
      ...(by ? [{ first: by, then: item }] : []),
      ...(of ? [{ first: item, then: of }] : []),
    ]);
    this.ordering = groupBy(pairs, ({ then }) => [then]);
  }

  get name(): string {
    return this.facts.namespace.metadata.name;
  }

  find(ref: ObjectRef): Item[] {
    return this.byId.get(objectId(ref)) ?? [];
  }

  ofKind(plural: string): Item[] {
    return this.byPlural.get(plural) ?? [];
  }

  /** The objects in the namespace that these fields of an object name. */
  named(fields: NameField[], { object }: Item): Item[] {
    return objectsNamedIn(fields, object).flatMap((id) => this.byResource.get(`${id.resource} ${keyOf(id)}`) ?? []);
  }

  /** Whether one of its finalizers may guard data, or something outside the cluster. */
  guards(item: Item): boolean {
    return this.held.get(item)?.some(({ entry }) => mayGuard(entry)) ?? false;
  }

  /** Capsule strips a finalizer during a namespace's deletion, and a controller inside it stops. */
  private wouldLeakIfLeft(item: Item): boolean {
    const runsInside = ({ controller }: ControlledHold): boolean => controller.workload?.namespace === this.name;
    return this.guards(item) && (isInTenant(this.facts.namespace) || (this.held.get(item) ?? []).some(runsInside));
  }

  readonly owners = ({ object }: Item): Item[] =>
    (object.metadata.ownerReferences ?? []).flatMap(({ uid }) => this.byUid.get(uid) ?? []);

  readonly ancestors = memoized((item: Item) => reach(this.owners(item), this.owners));

  /** The GitOps tool that may make this object again, going by the object's marks alone. */
  unreadKeeperOf(item: Item): string | undefined {
    return this.deployersOf(item).length > 0 || this.facts.hook?.released.has(item) ? undefined : keeperOf(item);
  }

  deployersOf(item: Item): Deployer[] {
    return this.deployed.get(item) ?? [];
  }

  readonly directTakers = (item: Item): Item[] => [
    ...this.owners(item),
    ...this.deployersOf(item).flatMap((each) => (each.prunes ? each.item : [])),
  ];

  /** The objects whose deletion takes this one along: its owners and deployers, and theirs. */
  readonly takers = memoized((item: Item) => reach(this.directTakers(item), this.directTakers));

  /** What would make this object again within seconds, if it were deleted first. */
  readonly makers = (item: Item): Item[] => [
    ...this.owners(item),
    ...this.deployersOf(item).flatMap((each) => (each.restores ? each.item : [])),
  ];

  /** Whether its controller deletes what it owns, and waits for that. It finds those objects by their ownerReferences. */
  managesOwned(item: Item): boolean {
    const rules = (this.held.get(item) ?? []).flatMap(({ entry }) => entry?.waitsFor ?? []);
    return rules.some((rule) => 'owned' in rule && rule.owned);
  }

  /** Whether it is such an object, or is owned by one. Taking an ownerReference away there would hide a dependent. */
  isInManagedTree(item: Item): boolean {
    return [item, ...this.ancestors(item)].some((each) => this.managesOwned(each));
  }

  private readonly naming = memoized((rule: { resource: string; field: string }) =>
    groupBy(this.ofKind(rule.resource), ({ object }) => textsAt(object, rule.field)),
  );

  /** What must be deleted before this object can go. */
  readonly waitsFor = memoized((item: Item): Item[] => {
    const rules = (this.held.get(item) ?? []).flatMap(({ entry }) => entry?.waitsFor ?? []);
    const byCatalogue = rules.flatMap((rule) => {
      if (!meets(item.object, rule.onlyIf)) return [];
      if ('name' in rule) return this.named([rule], item);
      if (!('field' in rule)) return [];
      return (this.naming(rule).get(item.object.metadata.name) ?? []).filter(({ object }) => meets(object, rule.when));
    });
    const mounting =
      this.goingFirst.has(item) && isOneOf(item, 'persistentvolumeclaims')
        ? (this.podsByClaim.get(item.object.metadata.name) ?? [])
        : [];
    return [...byCatalogue, ...mounting, ...(this.ordering.get(item) ?? []).map(({ first }) => first)];
  });
}
