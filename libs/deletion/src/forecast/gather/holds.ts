import { lookUp } from '@tenure/errors';
import { describeRef, refTo } from '@tenure/findings';
import { qualifiedPlural } from '@tenure/kube';
import { readConditions } from '../../causes/conditions';
import { gatherFacts } from '../../controllers/gather';
import { isGrantedTo } from '../../controllers/grants';
import type { SearchFacts } from '../../controllers/facts';
import { findController, type FoundController } from '../../controllers/search';
import { terminating, terminatingMs, wholeNamespace } from '../../read/contents';
import type { Evidence } from '../../read/evidence';
import type { Item } from '../../read/item';
import type { ControlledHold, Hold } from '../facts';
import type { Gatherer } from './gatherer';

/** The workloads of the cluster, and who has rights on this object's kind where it is. */
export const rightsOn = (
  evidence: Evidence,
  { item: { type, object }, finalizer, entry }: Hold,
): Promise<SearchFacts> =>
  gatherFacts(evidence, {
    ...{ type, finalizer, entry },
    namespace: object.metadata.namespace,
    manager: undefined,
    variety: undefined,
    wroteAt: undefined,
  });

async function hasRightsOnlyInside(evidence: Evidence, hold: Hold, { workload }: FoundController): Promise<boolean> {
  const facts = workload && (await lookUp(rightsOn(evidence, hold)));
  if (!workload || facts?.state !== 'found') return false;
  const own = facts.value.grants.filter((grant) => grant.reach !== 'read' && isGrantedTo(grant, workload));
  return own.length > 0 && own.every(({ clusterWide }) => !clusterWide);
}

/** Objects of the same kind in other namespaces, and namespaces by their conditions. */
async function stuckElsewhere(evidence: Evidence, { item, finalizer }: Hold, stuckAfter: number): Promise<string[]> {
  const { context } = evidence;
  const listed = await evidence.collect('deleting elsewhere', item.type, { metadataOnly: true }, ({ metadata }) => {
    const { name, namespace, finalizers, deletionTimestamp } = metadata;
    return deletionTimestamp ? [{ name, namespace, finalizers, since: Date.parse(deletionTimestamp) }] : [];
  });
  const objects = ('objects' in listed ? listed.objects : []).filter(
    ({ namespace, finalizers, since }) =>
      namespace !== item.object.metadata.namespace &&
      finalizers?.includes(finalizer) &&
      context.now() - since >= stuckAfter,
  );
  const overdue = terminating(context).filter(
    (each) =>
      terminatingMs(each, context.now()) >= stuckAfter && !objects.some(({ namespace }) => namespace === each.name),
  );
  const namespaces = await Promise.all(overdue.map(({ name }) => lookUp(wholeNamespace(evidence, stuckAfter, name))));
  return [
    ...objects.map((each) => describeRef(refTo(item.type, each))),
    ...namespaces.flatMap((each) =>
      each.state === 'found' &&
      each.value &&
      readConditions(each.value.status?.conditions ?? []).finalizers.has(finalizer)
        ? `Namespace ${each.value.metadata.name}`
        : [],
    ),
  ];
}

/** Each third party's finalizer on these objects, with what is known of its controller. */
export function gatherHolds(gatherer: Gatherer, items: Item[], stuckAfter: number): Promise<ControlledHold[]> {
  const { evidence, name } = gatherer;
  const controlled = async (hold: Hold): Promise<ControlledHold> => {
    const controller = await findController(evidence, hold.item, hold.finalizer, hold.entry);
    const alike = [name, qualifiedPlural(hold.item.type), hold.finalizer, controller.workload?.name].join(' ');
    const signs = await evidence.context.lists.once(`signs of a hang ${alike}`, 0, async () => ({
      rightsOnlyInside: await hasRightsOnlyInside(evidence, hold, controller),
      stuckElsewhere: await stuckElsewhere(evidence, hold, stuckAfter),
    }));
    return { ...hold, controller, ...signs };
  };
  return Promise.all(items.flatMap((item) => gatherer.holdsOn(item)).map(controlled));
}
