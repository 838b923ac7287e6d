import { qualifiedPlural } from '@tenure/kube';
import { groupBy } from '../../read/group-by';
import { isOneOf, isPod, type Item } from '../../read/item';
import type { Step } from '../types';
import { podSpecOf } from '../workloads';
import { inOrder, reach, withoutCycles, type Edge } from './graph';
import { isVital, type Need, type Needs } from './needs';
import { isLeft, memoized, type Relations } from './relations';
import { takersOfRights } from './staying';

/** A controller may need a Secret or a workload that nothing names. So whatever takes those along goes late. */
const PHASES = { first: 0, supplierWithData: 1, supplier: 2, supply: 3, deployer: 4, deployerOfNamespace: 5 };

interface Rule extends Edge<Step> {
  /** After a stall, it is enough that the earlier deletion has begun. */
  preference?: boolean;
}

export const newStep = (item: Item, rest: Partial<Step> = {}): Step => ({
  ...{ item, action: 'delete', finalizers: [], after: [], preferablyAfter: [] },
  ...{ phase: PHASES.first, optional: false, rank: 0, ...rest },
});

/** The objects whose deletion takes along something that a controller could be relying on. */
function suppliersAmong(relations: Relations): Set<Item> {
  const { items, unlisted, deployers } = relations.facts;
  if (unlisted.some(({ type }) => qualifiedPlural(type) === 'secrets')) return new Set(items);
  const supplies = items.filter((item) => isLeft(item) || isOneOf(item, 'configmaps', 'services') || podSpecOf(item));
  return new Set([
    ...supplies
      .filter((item) => !relations.held.has(item) || isLeft(item))
      .flatMap((item) => [...relations.takers(item)]),
    ...deployers.flatMap(({ item, prunes, deployed }) => (prunes && !deployed ? item : [])),
  ]);
}

/** Gives each step its action and its phase. */
function classify(steps: Map<Item, Step>, relations: Relations, needs: Needs): void {
  const suppliers = suppliersAmong(relations);
  const takesRights = takersOfRights(relations);
  const deployers = new Map(relations.facts.deployers.filter(({ prunes }) => prunes).map((each) => [each.item, each]));
  const ownsHeld = new Set([...relations.goingFirst].flatMap((item) => [...relations.ancestors(item)]));
  // The garbage collector would take a needed object at the same moment as the object that needs it.
  const ownsBoth = new Set(
    [...relations.goingFirst].flatMap((item) =>
      needs
        .of(item)
        .flatMap((need) => [...relations.ancestors(need.item)].filter((each) => relations.ancestors(item).has(each))),
    ),
  );
  const ownsClient = needs.ownersOfClients();
  for (const [item, step] of steps) {
    const deployer = deployers.get(item);
    const supplies = suppliers.has(item);
    const mustLeaveOwned =
      takesRights.has(item) ||
      ownsBoth.has(item) ||
      ownsClient.has(item) ||
      (supplies && (ownsHeld.has(item) || !relations.held.has(item)));
    if (deployer?.deployed?.some(({ kind, name }) => kind === 'Namespace' && name === relations.name))
      step.phase = PHASES.deployerOfNamespace;
    else if (isLeft(item) || (isPod(item.type) && !relations.held.has(item))) step.phase = PHASES.supply;
    else if (deployer) step.phase = supplies ? PHASES.deployer : PHASES.first;
    else if (mustLeaveOwned && !relations.isInManagedTree(item)) step.action = 'orphan';
    else if (supplies) step.phase = relations.guards(item) ? PHASES.supplierWithData : PHASES.supplier;
  }
}

/** The rules of order, the strongest first. `ends` gives an object's step, with those in which its clean-up goes on. */
function rulesFor(steps: Map<Item, Step>, ends: (item: Item) => Step[], relations: Relations, needs: Needs): Rule[][] {
  const before = (first: Item, second: Item, preference = false): Rule[] => {
    const to = steps.get(second);
    return to && first !== second ? ends(first).map((from) => ({ from, to, preference })) : [];
  };
  const forEach = (rules: (item: Item) => Rule[]): Rule[] => [...steps.keys()].flatMap(rules);
  const needed = (item: Item, ...bases: Need['basis'][]): Rule[] =>
    needs.of(item).flatMap((need) => (bases.includes(need.basis) ? before(item, need.item) : []));
  // An owner that orphans takes nothing along, and so neither does whatever would take that owner.
  const nextTakers = (item: Item): Item[] =>
    relations.directTakers(item).filter((each) => steps.get(each)?.action !== 'orphan');
  const takers = memoized((item: Item) => [...reach(nextTakers(item), nextTakers)]);
  return [
    forEach((item) => [
      ...ends(item)
        .slice(1)
        .map((to) => ({ from: steps.get(item) ?? to, to })),
      ...relations.waitsFor(item).flatMap((other) => before(other, item)),
    ]),
    forEach((item) => needed(item, 'catalogue', 'skips', 'server', 'controller')),
    forEach((item) =>
      relations.makers(item).flatMap((maker) => before(maker, item, !relations.isInManagedTree(maker))),
    ),
    forEach((item) => needed(item, 'mention')),
    // Deleting a server takes the data along. So after a stall, whatever takes the server may go, and stop its clients.
    forEach((item) =>
      needs.of(item).flatMap((need) => takers(need.item).flatMap((taker) => before(item, taker, !isVital(need)))),
    ),
    // A deployer would take an owner along without orphaning what that owns.
    forEach((item) =>
      steps.get(item)?.action === 'orphan'
        ? relations.deployersOf(item).flatMap((each) => before(item, each.item))
        : [],
    ),
    // A deployer that takes nothing needed goes first, so that its next run cannot put an object back.
    forEach((item) =>
      relations
        .deployersOf(item)
        .flatMap((each) => (steps.get(each.item)?.phase === PHASES.first ? before(each.item, item, true) : [])),
    ),
  ];
}

/** A step is in no earlier phase than those before it. Its rank follows theirs, and those of all earlier phases. */
function rank(sorted: Step[]): Step[] {
  const earlier = (step: Step): Step[] => [...step.after, ...step.preferablyAfter];
  for (const step of sorted)
    step.phase = earlier(step).reduce((latest, each) => Math.max(latest, each.phase), step.phase);
  let [phase, floor, highest] = [0, 0, 0];
  for (const step of sorted.toSorted((a, b) => a.phase - b.phase)) {
    if (step.phase > phase) [phase, floor] = [step.phase, highest];
    step.rank = 1 + earlier(step).reduce((last, each) => Math.max(last, each.rank), floor);
    highest = Math.max(highest, step.rank);
  }
  return sorted.toSorted((a, b) => a.rank - b.rank);
}

/** Orders the deletions that come before the namespace's own. Its time grows with the number of objects and relations. */
export function orderDeletions(relations: Relations, needs: Needs, stays: ReadonlyMap<Item, unknown>): Step[] {
  const first = [...relations.goingFirst].filter((item) => !stays.has(item));
  const going = reach(first, (item) =>
    [...relations.makers(item).filter((each) => !isLeft(each)), ...relations.waitsFor(item)].filter(
      (each) => !stays.has(each),
    ),
  );
  const finalizersOf = (item: Item): string[] => (relations.held.get(item) ?? []).map(({ finalizer }) => finalizer);
  const steps = new Map([...going].map((item) => [item, newStep(item, { finalizers: finalizersOf(item) })]));
  classify(steps, relations, needs);

  const awaited = relations.continuations
    .filter(({ of }) => !of || steps.has(of))
    .map(({ of, item, holds }) => ({
      of,
      step: newStep(item, { action: 'await', finalizers: holds.map((each) => each.finalizer) }),
    }));
  const awaitedAfter = groupBy(awaited, ({ of }) => [of]);
  const ends = (item: Item): Step[] => {
    const own = steps.get(item);
    return own ? [own, ...(awaitedAfter.get(item) ?? []).map(({ step }) => step)] : [];
  };
  const all = [...steps.values(), ...awaited.map(({ step }) => step)];
  const rules = withoutCycles(all, rulesFor(steps, ends, relations, needs));
  for (const { from, to, preference } of rules) (preference ? to.preferablyAfter : to.after).push(from);
  return rank(inOrder(all, rules));
}
