import { Namespaces } from '@tenure/events';
import type { KubeObject, Served } from '@tenure/kube';
import type { RawNamespace } from '../../read/contents';
import { listEveryKind } from '../../read/every-kind';
import { groupBy } from '../../read/group-by';
import type { Item } from '../../read/item';
import { BLIND_SPOTS } from '../blind-spots';
import { reach } from '../decide/graph';
import type { NamespaceFacts } from '../facts';
import { isContainer } from '../marks';
import type { Gatherer } from './gatherer';

const ownersOf = ({ object }: Item): string[] => (object.metadata.ownerReferences ?? []).map(({ uid }) => uid);

const ifOwned = ({ metadata }: KubeObject): KubeObject[] =>
  metadata.ownerReferences?.length
    ? [{ metadata: { ...metadata, annotations: undefined, managedFields: undefined } }]
    : [];

/** What the garbage collector deletes after the objects with these UIDs. An object goes once all of its owners have. */
export function collectedAfter(uids: string | string[], items: Item[]): Item[] {
  const byOwner = groupBy(items, ownersOf);
  const first = new Set([uids].flat());
  const gone = new Set(first);
  for (const owner of gone)
    for (const item of byOwner.get(owner) ?? [])
      if (ownersOf(item).every((each) => gone.has(each))) gone.add(item.object.metadata.uid);
  return items.filter(({ object }) => !first.has(object.metadata.uid) && gone.has(object.metadata.uid));
}

/**
 * What goes with the object of this UID. That includes a Namespace or a CRD that has further owners, if those go with
 * `others`. Each owner alone would seem to leave it in place.
 */
export function collectedWith(uid: string, others: string[], items: Item[]): Item[] {
  const byOwner = groupBy(items, ownersOf);
  const below = reach(byOwner.get(uid) ?? [], ({ object }) => byOwner.get(object.metadata.uid) ?? []);
  const shared = [...below].filter(isContainer).filter((item) => {
    const first = [uid, ...others].filter((each) => each !== item.object.metadata.uid);
    return collectedAfter(first, items).includes(item);
  });
  return [...new Set([...collectedAfter(uid, items), ...shared])].filter(({ object }) => object.metadata.uid !== uid);
}

/** The cluster-scoped objects that the namespace owns, directly or through others. `going` are deleted with it. */
export async function gatherOwned(
  gatherer: Gatherer,
  { metadata }: RawNamespace,
  going: string[] = [],
): Promise<NamespaceFacts['owned']> {
  const { evidence } = gatherer;
  // Someone who may not list namespaces would only be refused for each of the other kinds too.
  if (evidence.context.gap(Namespaces)) {
    gatherer.blindSpots.add(BLIND_SPOTS.owned);
    return [];
  }
  const list = (type: Served) => evidence.collect('owned', type, { metadataOnly: true }, ifOwned);
  const { items, failures } = await listEveryKind(evidence, ({ namespaced }) => !namespaced, list);
  for (const { error } of failures) {
    const why = `not every cluster-scoped kind can be listed (${error.reason})`;
    // A cluster-scoped kind that is broken does not hold a namespace's deletion, so it does not stop a teardown either.
    gatherer.failed({ what: `what namespace ${gatherer.name} owns`, why }, undefined, BLIND_SPOTS.owned);
  }
  const others = evidence.context
    .list(Namespaces)
    .flatMap(({ name, uid, deletedAt }) => (deletedAt || going.includes(name) ? uid : []));
  return collectedWith(metadata.uid, others, items).map((item) => ({ item, holds: gatherer.holdsOn(item) }));
}
