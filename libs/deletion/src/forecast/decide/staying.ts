// Some held objects cannot be deleted while the namespace is live. They go with it, as under `kubectl delete namespace`.
import { qualifiedPlural } from '@tenure/kube';
import { groupBy } from '../../read/group-by';
import { describeItem, isDeleting, isOneOf, type Item } from '../../read/item';
import { isInTenant, makerOf, slotOf } from '../marks';
import { podSpecOf } from '../workloads';
import { isVital, type Needs } from './needs';
import { isLeft, type Relations } from './relations';
import { rightsOf, ROLE_BINDINGS } from './rights';

export interface Stay {
  /** Continues "It cannot be deleted first, because …". */
  why: string;
  /** What a person can do about that, as a sentence. */
  remedy: string;
}

/** The objects whose deletion would take along the caller's own rights, or may because RoleBindings cannot be listed. */
export function takersOfRights(relations: Relations): Set<Item> {
  const { caller, unlisted, deployers, items } = relations.facts;
  const takers = new Set(rightsOf(caller, relations).flatMap((item) => [...relations.takers(item)]));
  if (!unlisted.some(({ type }) => qualifiedPlural(type) === ROLE_BINDINGS)) return takers;
  const deploysBinding = deployers.filter(
    ({ prunes, deployed = [] }) => prunes && deployed.some(({ kind }) => kind === 'RoleBinding'),
  );
  const isDeployer = new Set(deployers.map(({ item }) => item));
  const mayOwn = items.filter((item) => !isDeployer.has(item) && !relations.isInManagedTree(item) && !podSpecOf(item));
  return new Set([...takers, ...deploysBinding.map(({ item }) => item), ...mayOwn]);
}

/** Why leaving a held object to the namespace's deletion would hang or leak, if it would. It continues a sentence. */
export function dangerOfStaying(item: Item, relations: Relations, needs: Needs): string | undefined {
  const need = needs.of(item).find(isVital);
  if (need) return `its clean-up needs ${describeItem(need.item)}, which would be deleted at the same time`;
  return isInTenant(relations.facts.namespace) && relations.guards(item)
    ? 'Capsule would remove its finalizer before the clean-up is over'
    : undefined;
}

export function whatStays(relations: Relations, needs: Needs, cameBack: ReadonlySet<string>): Map<Item, Stay> {
  const { items, remadeBy, deployers } = relations.facts;
  const stays = new Map<Item, Stay>();
  const remade = (item: Item, why: string): Stay => ({
    why,
    remedy: `Remove ${describeItem(item)} where it is defined, and wait until it is deleted.`,
  });
  for (const [item, maker] of remadeBy)
    stays.set(item, remade(item, `${maker} would make ${describeItem(item)} again`));
  const back = items.filter((item) => cameBack.has(slotOf(item)));
  for (const item of back) stays.set(item, remade(item, `${describeItem(item)} was made again by ${makerOf(item)}`));

  for (const [item, why] of relations.facts.hook?.kept ?? [])
    stays.set(item, { why, remedy: 'Tear the namespace down from outside it, without --keep-namespace.' });

  // An owner can leave the caller's rights behind, by orphaning them. A deployer cannot, and nor can a managed tree.
  const pruning = new Set(deployers.flatMap(({ item, prunes }) => (prunes ? item : [])));
  const rights = new Set(rightsOf(relations.facts.caller, relations).filter((item) => relations.goingFirst.has(item)));
  for (const item of [...takersOfRights(relations), ...rights])
    if (rights.has(item) || pruning.has(item) || relations.isInManagedTree(item))
      stays.set(item, {
        why: `deleting ${describeItem(item)} would take away your own rights in the namespace`,
        remedy: 'Run the teardown as someone whose rights do not come from that object.',
      });

  // A clean-up that waits for Pods cannot finish while something keeps starting them. Only the namespace's deletion ends that.
  const restarted = back.find((item) => podSpecOf(item) && !relations.held.has(item));
  for (const item of relations.held.keys()) {
    if (restarted && isDeleting(item) && !dangerOfStaying(item, relations, needs))
      stays.set(
        item,
        remade(restarted, `it may be waiting for the Pods of ${describeItem(restarted)}, which was made again`),
      );
    const kept = relations.waitsFor(item).find((each) => isLeft(each) && !isOneOf(each, 'persistentvolumeclaims'));
    if (kept)
      stays.set(item, { why: `it waits for ${describeItem(kept)}`, remedy: `Delete ${describeItem(kept)} first.` });
  }

  // What a staying object would make again stays too, and so does what waits for it.
  const followers = groupBy(items, (item) => [...relations.makers(item), ...relations.waitsFor(item)]);
  for (const [item, stay] of stays)
    for (const each of followers.get(item) ?? []) if (!stays.has(each)) stays.set(each, stay);
  return stays;
}
