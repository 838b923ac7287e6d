// A clean-up may wait for something that has no finalizer, such as a database's client. Kubernetes deletes all of that
// at once, Pods first. A teardown keeps it for as long as it makes progress, because a clean-up may as well need it.
import type { V1Service } from '@kubernetes/client-node';
import { hasIgnoreAnnotation } from '@tenure/events';
import type { Raw } from '@tenure/kube';
import { selects } from '../../causes/webhooks';
import { groupBy } from '../../read/group-by';
import { isDeleting, isOneOf, type Item } from '../../read/item';
import { isCustom, slotOf } from '../marks';
import type { Step } from '../types';
import { accountOf, isNamedLikeOperator, podSpecOf } from '../workloads';
import { hostsIn } from './mentions';
import type { Needs } from './needs';
import { newStep } from './order';
import { isLeft, type Relations } from './relations';
import { accountIdentity } from './rights';
import { takersOfRights } from './staying';
import { isInUse } from './usages';

/** The Pods behind each Service whose name stands in a held object, or in something that it needs. */
function calledPods(relations: Relations, needs: Needs): Item[] {
  const callers = new Set(
    [...relations.held.keys()].flatMap((item) => [item, ...needs.of(item).map((need) => need.item)]),
  );
  const hosts = new Set([...callers].flatMap(hostsIn));
  return relations
    .ofKind('services')
    .filter(({ object }) => hosts.has(object.metadata.name))
    .flatMap(({ object }) => {
      const matchLabels = (object as Raw<V1Service>).spec?.selector;
      return relations
        .ofKind('pods')
        .filter((pod) => matchLabels && selects({ matchLabels }, pod.object.metadata.labels));
    });
}

/** Says which steps may begin out of turn after a stall, and returns the further steps that begin only then. */
export function stepsOnStall(steps: Step[], relations: Relations, needs: Needs, cameBack: ReadonlySet<string>): Step[] {
  const stepOf = new Map(steps.map((step) => [step.item, step]));
  if (steps.length === 0) return [];
  const { items, caller, hook } = relations.facts;
  const withTakers = (item: Item): Item[] => [item, ...relations.takers(item)];
  const workloads = items.filter((item) => podSpecOf(item) && !isDeleting(item));
  const startsPods = new Set(workloads.flatMap(withTakers));
  for (const step of steps) if (step.preferablyAfter.length > 0 || startsPods.has(step.item)) step.onStall = 'long';

  const needers = groupBy(
    steps.flatMap((step) => needs.of(step.item).map((need) => ({ step, need }))),
    ({ need }) => withTakers(need.item),
  );
  const cleanUps = groupBy(relations.continuations, ({ of }) => [of]);
  const withCleanUps = (step: Step): Step[] => [
    step,
    ...(cleanUps.get(step.item) ?? []).flatMap(({ item }) => stepOf.get(item) ?? []),
  ];
  const runAsCaller = workloads.filter(
    (each) => caller?.user === accountIdentity(relations.name, accountOf(each)).user,
  );
  const spared = new Set([
    ...takersOfRights(relations),
    ...runAsCaller.flatMap(withTakers),
    ...(hook ? [...hook.kept.keys(), ...hook.foreign.keys()] : []),
    ...relations.releasedVolumes.flatMap(({ drivers }) => drivers).flatMap(withTakers),
    ...items.filter(({ object }) => hasIgnoreAnnotation(object)).flatMap(withTakers),
  ]);
  const mayServe = new Set([...calledPods(relations, needs), ...items.filter(isLeft)].flatMap(withTakers));
  const namesHeld = (item: Item): boolean =>
    isCustom(item.type) && relations.owners(item).length === 0 && needs.mentions(item).some((each) => stepOf.has(each));

  const orphaning = new Map<Item, Step>();
  const ownsClient = needs.ownersOfClients();
  const mayGo = (item: Item): boolean =>
    !stepOf.has(item) &&
    !relations.held.has(item) &&
    !spared.has(item) &&
    !isLeft(item) &&
    !isInUse(item) &&
    !cameBack.has(slotOf(item)) &&
    relations.owners(item).every((each) => stepOf.has(each) || orphaning.has(each));
  const ordering = (item: Item): Pick<Step, 'after' | 'preferablyAfter'> => ({
    after: relations.owners(item).flatMap((each) => orphaning.get(each) ?? []),
    preferablyAfter: relations.makers(item).flatMap((each) => stepOf.get(each) ?? []),
  });
  // Outer owners come first, because an inner one may go only after them.
  for (const item of [...ownsClient].sort((a, b) => relations.ancestors(a).size - relations.ancestors(b).size))
    if (mayGo(item) && !relations.isInManagedTree(item))
      orphaning.set(item, newStep(item, { action: 'orphan', optional: true, onStall: 'short', ...ordering(item) }));

  const deletions = items
    .filter((item) => (startsPods.has(item) || namesHeld(item)) && mayGo(item) && !orphaning.has(item))
    .map((item) => {
      const { after, preferablyAfter } = ordering(item);
      const needing = needers.get(item) ?? [];
      const looksLikeServer =
        startsPods.has(item) &&
        (isCustom(item.type) || isOneOf(item, 'statefulsets.apps') || isNamedLikeOperator(item));
      // A held owner may be shutting its Pods down in an order of its own.
      const hasHeldOwner = preferablyAfter.some(({ finalizers }) => finalizers.length > 0);
      const mayBeNeeded = hasHeldOwner || needing.length > 0 || mayServe.has(item) || looksLikeServer;
      const users = needing.flatMap(({ need, step }) => (need.basis === 'mention' ? [] : withCleanUps(step)));
      return newStep(item, {
        optional: true,
        onStall: mayBeNeeded ? 'long' : 'short',
        after: [...new Set([...after, ...users])],
        preferablyAfter,
      });
    });
  return [...orphaning.values(), ...deletions];
}
