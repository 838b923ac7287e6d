import { qualifiedPlural } from '@tenure/kube';
import type { Item } from '../read/item';

/** An object with a third party's finalizer, and how it relates to other objects of its namespace. */
export interface Held {
  item: Item;
  finalizers: string[];
  /** False if the catalogue says that its finalizers guard nothing outside the cluster. */
  guardsData: boolean;
  /** What its controllers cannot finish without. */
  needs: Item[];
  /** What must be deleted before its controllers let it go. */
  waitsFor: Item[];
  /** What its controllers delete themselves, and would make again while it lives. */
  manages: Item[];
}

/** One deletion. */
export interface Step {
  item: Item;
  /** A third party's finalizers. There are none on an object that only goes so that a held one can. */
  finalizers: string[];
  /** The steps whose objects must be gone first. */
  after: Step[];
  /** Whether what it owns must outlive it. */
  orphan: boolean;
  /** From 1: the length of the longest chain of steps that ends in this one. */
  rank: number;
}

const LEFT_KINDS = new Set([
  'secrets',
  'serviceaccounts',
  'roles.rbac.authorization.k8s.io',
  'rolebindings.rbac.authorization.k8s.io',
  'persistentvolumeclaims',
]);

/** Controllers and the namespace's owner rely on these kinds until the end, so only the namespace's deletion takes them. */
export const isLeft = ({ type }: Item): boolean => LEFT_KINDS.has(qualifiedPlural(type));

const WORKLOAD_KINDS = new Set(['deployments.apps', 'statefulsets.apps', 'daemonsets.apps']);

/** `starts`, and everything that `next` leads to from them. */
function reach<T>(starts: T[], next: (each: T) => T[]): Set<T> {
  const seen = new Set(starts);
  for (const each of seen) for (const other of next(each)) seen.add(other);
  return seen;
}

/** Orders the deletions that come before a namespace's own. `items` is all that it holds, so no step leaves it. */
export function orderDeletions(items: Item[], held: Held[]): Step[] {
  const byUid = new Map(items.map((item) => [item.object.metadata.uid, item]));
  const heldBy = new Map(held.map((each) => [each.item, each]));
  const waitsFor = (item: Item): Item[] => heldBy.get(item)?.waitsFor ?? [];
  // An object that waits for one which is left could never go first.
  const mayGo = (item: Item): boolean => ![...reach([item], waitsFor)].some(isLeft);
  const owners = ({ object }: Item): Item[] =>
    (object.metadata.ownerReferences ?? []).flatMap(({ uid }) => byUid.get(uid) ?? []).filter(mayGo);
  const ancestors = (item: Item): Item[] => [...reach(owners(item), owners)];

  // A controller whose own object is not in the namespace would only make this one again.
  const isKeptFromOutside = ({ item, guardsData }: Held): boolean =>
    !guardsData &&
    (item.object.metadata.ownerReferences ?? []).some(({ controller, uid }) => controller && !byUid.has(uid));
  const first = held.filter((each) => mayGo(each.item) && !isKeptFromOutside(each)).map(({ item }) => item);
  const going = reach(first, (item) => [...owners(item), ...waitsFor(item)]);
  const steps = new Map<Item, Step>(
    [...going].map((item) => [
      item,
      { item, finalizers: heldBy.get(item)?.finalizers ?? [], after: [], orphan: false, rank: 0 },
    ]),
  );

  // Of two rules that contradict each other, the one that is applied first holds.
  const precede = (first: Item, second: Item): void => {
    const [earlier, later] = [steps.get(first), steps.get(second)];
    if (earlier && later && !reach([earlier], ({ after }) => after).has(later)) later.after.push(earlier);
  };
  const orphan = (item: Item): void => {
    const step = steps.get(item);
    if (step) step.orphan = true;
  };
  for (const { item, waitsFor } of held) for (const other of waitsFor) precede(other, item);
  for (const { item, needs } of held) for (const other of needs) precede(item, other);
  for (const item of going) for (const owner of owners(item)) precede(owner, item);
  for (const { item, manages } of held) for (const other of manages) precede(item, other);
  // The garbage collector takes a needed object along with its owner, so that owner waits too, or else leaves it behind.
  for (const { item, needs } of held) {
    const own = new Set(ancestors(item));
    for (const owner of needs.flatMap(ancestors)) {
      if (own.has(owner)) orphan(owner);
      else precede(item, owner);
    }
  }
  // A held owner takes its Secrets and workloads along, and another controller may need those without the catalogue
  // knowing. So such an owner waits for the other held objects, and longest if it guards no data itself.
  const suppliers = new Set(
    items.filter((each) => isLeft(each) || WORKLOAD_KINDS.has(qualifiedPlural(each.type))).flatMap(ancestors),
  );
  const lateness = ({ item, guardsData }: Held): number => (suppliers.has(item) ? (guardsData ? 1 : 2) : 0);
  for (const later of held.filter(lateness))
    for (const earlier of held) if (lateness(earlier) < lateness(later)) precede(earlier.item, later.item);
  // No controller cleans up for an owner that has no finalizer, so leaving its Secrets and claims behind disturbs none.
  for (const owner of items.filter(isLeft).flatMap(ancestors)) if (!heldBy.has(owner)) orphan(owner);

  const rankOf = (step: Step): number =>
    (step.rank ||= 1 + step.after.reduce((highest, each) => Math.max(highest, rankOf(each)), 0));
  for (const step of steps.values()) rankOf(step);
  return [...steps.values()].sort((a, b) => a.rank - b.rank);
}
