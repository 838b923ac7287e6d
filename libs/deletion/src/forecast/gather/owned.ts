import { Namespaces } from '@tenure/events';
import type { KubeObject, Served } from '@tenure/kube';
import type { RawNamespace } from '../../read/contents';
import { listEveryKind } from '../../read/every-kind';
import { groupBy } from '../../read/group-by';
import type { Item } from '../../read/item';
import { BLIND_SPOTS } from '../blind-spots';
import type { NamespaceFacts } from '../facts';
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

/** The cluster-scoped objects that the namespace owns, directly or through others. */
export async function gatherOwned(gatherer: Gatherer, { metadata }: RawNamespace): Promise<NamespaceFacts['owned']> {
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
  return collectedAfter(metadata.uid, items).map((item) => ({ item, holds: gatherer.holdsOn(item) }));
}
