import { lookUp } from '@tenure/errors';
import { ClusterRoleBindings, RoleBindings } from '@tenure/events';
import { describeRef } from '@tenure/findings';
import { qualifiedPlural, type KubeObject, type Served } from '@tenure/kube';
import { textsAt } from '../../catalogue/fields';
import { isGrantedTo } from '../../controllers/grants';
import { findController } from '../../controllers/search';
import { listEveryKind } from '../../read/every-kind';
import { groupBy } from '../../read/group-by';
import { refOf, type Item } from '../../read/item';
import type { Hold, NamespaceFacts } from '../facts';
import { isCustom } from '../marks';
import { isNamedLikeOperator, podSpecOf, watchesOnlyItsNamespace } from '../workloads';
import { BLIND_SPOTS } from '../blind-spots';
import type { Gatherer } from './gatherer';
import { rightsOn } from './holds';

/** A custom resource needs its controller even if it has no finalizer. Its hold then has an empty `finalizer`. */
function usesOf(gatherer: Gatherer, item: Item): Hold[] {
  const holds = gatherer.holdsOn(item);
  return holds.length === 0 && isCustom(item.type) ? [{ item, finalizer: '', entry: undefined }] : holds;
}

/** Every object in the cluster that needs a third party's controller. */
async function listUsers(gatherer: Gatherer): Promise<Hold[]> {
  const { evidence } = gatherer;
  const list = async (type: Served) => {
    const pick =
      (metadataOnly: boolean) =>
      (object: KubeObject): KubeObject[] => {
        if (usesOf(gatherer, { type, object }).length === 0) return [];
        return [metadataOnly ? { metadata: { ...object.metadata, annotations: undefined } } : object];
      };
    const listed = await evidence.collect('users', type, { metadataOnly: true }, pick(true));
    const hasVariety = (object: KubeObject): boolean =>
      usesOf(gatherer, { type, object }).some(({ entry }) => entry?.controller.oneFor);
    return 'objects' in listed && listed.objects.some(hasVariety)
      ? evidence.collect('users', type, {}, pick(false))
      : listed;
  };
  const { items, failures } = await listEveryKind(evidence, () => true, list);
  for (const { error } of failures) {
    const why = `not every kind can be listed (${error.reason})`;
    gatherer.failed({ what: `who uses an operator in ${gatherer.name}`, why }, error, BLIND_SPOTS.operators);
  }
  return items.flatMap((item) => usesOf(gatherer, item));
}

/** The workloads here that may be these objects' controller or a shard of it, whatever their state. */
async function serversOf(gatherer: Gatherer, alike: Hold[]): Promise<NamespaceFacts['operators']> {
  const { evidence, name } = gatherer;
  const [use] = alike;
  if (!use) return [];
  const homes = [...new Set(alike.map(({ item }) => item.object.metadata.namespace))];
  const rights = await lookUp(rightsOn(evidence, use));
  if (rights.state !== 'found') {
    const error = rights.state === 'unknown' ? rights.error : undefined;
    gatherer.failed(
      { what: `who uses an operator in ${name}`, why: error?.message ?? '' },
      error,
      BLIND_SPOTS.operators,
    );
    return [];
  }
  const { workloads, grants } = rights.value;
  const { candidates = [] } = await findController(evidence, use.item, use.finalizer, use.entry);
  const writeStatus = isCustom(use.item.type) ? grants.filter(({ reach }) => reach === 'status') : [];
  return [...candidates, ...workloads.filter((each) => writeStatus.some((grant) => isGrantedTo(grant, each)))]
    .filter(({ namespace }) => namespace === name)
    .map(({ kind, namespace, name }) => ({ workload: { kind, namespace, name }, user: refOf(use.item), homes }));
}

export async function gatherOperators(gatherer: Gatherer, items: Item[]): Promise<NamespaceFacts['operators']> {
  const { name } = gatherer;
  const workloads = items.filter(podSpecOf);
  if (workloads.length === 0) return [];
  const bindings = (
    await Promise.all(
      [ClusterRoleBindings, RoleBindings].map((kind) => gatherer.projected(kind, BLIND_SPOTS.operators)),
    )
  )
    .flat()
    .filter(({ guests }) => guests.some(({ namespace }) => namespace === name));
  // Listing every kind across the cluster is slow, so it is done only on a sign that a workload here serves others.
  if (bindings.length === 0 && !workloads.some(isNamedLikeOperator)) return [];

  const bound = new Set(bindings.map(({ namespace }) => namespace));
  const uses = (await listUsers(gatherer)).filter(({ item }) => item.object.metadata.namespace !== name);
  // Objects that are alike have one controller, except in a namespace that gives rights of its own to this one.
  const groups = groupBy(uses, ({ item: { type, object }, finalizer, entry }) => {
    const { namespace } = object.metadata;
    const variety = entry?.controller.oneFor && textsAt(object, entry.controller.oneFor);
    return [JSON.stringify([qualifiedPlural(type), finalizer, variety, bound.has(namespace) && namespace])];
  });
  const ownUseOnly = new Set(workloads.filter(watchesOnlyItsNamespace).map((each) => describeRef(refOf(each))));
  const served = (await Promise.all([...groups.values()].map((alike) => serversOf(gatherer, alike)))).flat();
  return [...groupBy(served, ({ workload }) => [describeRef(workload)])].flatMap(([workload, [first, ...rest]]) =>
    first && !ownUseOnly.has(workload) ? { ...first, homes: [first, ...rest].flatMap(({ homes }) => homes) } : [],
  );
}
