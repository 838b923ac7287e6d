import { next, uniqueBy } from '@tenure/findings';
import { command } from '@tenure/text';
import { isDeleting, refOf, type Item } from '../../read/item';
import type { DeletionConfig } from '../../settings';
import { goesAfter } from '../drivers';
import type { Deployer, NamespaceFacts } from '../facts';
import { isContainer, keeperOf, slotOf } from '../marks';
import type { Forecast, ForecastOptions, Risk, Step } from '../types';
import { argoRisks, breaksOf } from './breaks';
import { hangsOf } from './hangs';
import { asHook, foreignBreaks } from './hook';
import { Needs } from './needs';
import { newStep, orderDeletions } from './order';
import { consequencesOf } from './consequences';
import { refusalsOf, unverifiedOf } from './refusals';
import { Relations } from './relations';
import { stepsOnStall } from './stalls';
import { whatStays, type Stay } from './staying';
import { syncWaveRisks } from './sync-waves';
import { isInUse } from './usages';

/** The held objects that no step deletes, and the steps whose objects a GitOps tool may put back. */
function cautionsOf(relations: Relations, stays: Map<Item, Stay>, going: Set<Item>): Risk[] {
  const steps = [next.reads('See the whole plan.', command('tenure', 'teardown', relations.name, '--dry-run'))];
  const left = relations.facts.holds
    .filter(({ item }) => !going.has(item))
    .map(({ item, finalizer }) => {
      const why = stays.get(item)?.why;
      return {
        item,
        message: `This object has finalizer ${finalizer}, and is deleted together with the namespace and not before it${why ? `, because ${why}` : ''}.`,
      };
    });
  const kept = [...going].flatMap((item) => {
    const keeper = relations.unreadKeeperOf(item);
    return keeper
      ? { item, message: `${keeper} manages this object, and may create it again. Remove it there first.` }
      : [];
  });
  return uniqueBy([...left, ...kept], ({ message }) => message).map(({ item, message }) => ({
    object: refOf(item),
    message,
    steps,
    harmless: true,
  }));
}

/** A provisioner deletes a disk only once its claim has gone. The clean-up of a staying object, or of one that the namespace owns, also begins that late. */
function afterwards({ facts, continuations, name }: Relations, going: Set<Item>): Step[] {
  return [
    ...facts.volumes.filter((each) => goesAfter(name, each)),
    ...facts.owned.filter(({ item, holds }) => holds.length > 0 || isContainer(item)),
    ...continuations.filter(({ of }) => of && !going.has(of)),
  ].map(({ item }) => newStep(item, { action: 'await' }));
}

/**
 * An object that came back shows that its deployer restores, if that is in the namespace. The deployer can then go
 * first, so only the other objects still count as having come back.
 */
function withLessons(
  facts: NamespaceFacts,
  cameBack: ReadonlySet<string>,
): { facts: NamespaceFacts; cameBack: ReadonlySet<string> } {
  if (cameBack.size === 0 || facts.deployers.length === 0) return { facts, cameBack };
  const relations = new Relations(facts);
  const back = facts.items.filter((item) => cameBack.has(slotOf(item)));
  const deployersOf = (item: Item): Deployer[] =>
    [item, ...relations.ancestors(item)].flatMap((each) => relations.deployersOf(each));
  const restoring = new Set(back.flatMap(deployersOf).filter(({ item }) => !isDeleting(item)));
  return {
    facts: {
      ...facts,
      deployers: facts.deployers.map((each) => ({ ...each, restores: each.restores || restoring.has(each) })),
    },
    cameBack: new Set(
      back.filter((item) => !deployersOf(item).some((each) => restoring.has(each) && !each.restores)).map(slotOf),
    ),
  };
}

/** A pure function of the facts. */
export function decide(
  gathered: NamespaceFacts,
  config: Pick<DeletionConfig, 'bus'>,
  options: ForecastOptions,
): Forecast {
  const { facts, cameBack } = withLessons(
    options.keepNamespace ? asHook(gathered) : gathered,
    options.cameBack ?? new Set(),
  );
  const relations = new Relations(facts);
  const needs = new Needs(relations);
  const stays = whatStays(relations, needs, cameBack);
  const steps = orderDeletions(relations, needs, stays);
  const going = new Set(steps.filter(({ action }) => action !== 'await').map(({ item }) => item));
  const inSteps = new Set(steps.map(({ item }) => item));
  const needed = [...going].flatMap((item) => needs.of(item).map((need) => need.item));
  const ordered = [...going, ...needed].flatMap((item) => [item, ...relations.ancestors(item)]);
  const { blindSpots, unchecked, failures } = facts;
  const { hangs, notes } = hangsOf(relations, needs);
  return {
    ...consequencesOf(facts, ordered),
    hangs,
    notes: [...notes, ...syncWaveRisks(relations)],
    breaks: [...breaksOf(facts, options), ...foreignBreaks(facts, steps)],
    refusals: refusalsOf(relations, needs, stays, steps, config),
    unverified: unverifiedOf(relations, needs),
    cautions: [...argoRisks(facts, options.going).cautions, ...cautionsOf(relations, stays, going)],
    steps: [...steps, ...stepsOnStall(steps, relations, needs, cameBack)],
    afterwards: options.keepNamespace ? [] : afterwards(relations, going).filter(({ item }) => !inSteps.has(item)),
    items: facts.items,
    admitted: facts.admitted.filter((item) => !going.has(item) && !isInUse(item)),
    managed: [...going].some(keeperOf),
    ...{ blindSpots, unchecked, failures },
  };
}
