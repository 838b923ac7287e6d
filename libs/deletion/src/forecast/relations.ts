import { TEMPORAL_FINALIZER, TemporalClusters, TemporalNamespaces } from '@tenure/events';
import { groupOf, qualifiedPlural } from '@tenure/kube';
import { findController, type FoundController } from '../controllers/search';
import type { Item } from '../read/item';
import type { Evidence } from '../read/evidence';
import type { Catalogue } from '../catalogue/catalogue';
import type { CatalogueEntry, NameField } from '../catalogue/schema';
import { textsAt } from '../catalogue/fields';
import { listedAt, objectsNamedIn } from '../catalogue/named-objects';
import { thirdPartyFinalizers } from './inventory';
import type { Held } from './order';

/**
 * With its TemporalCluster or TemporalNamespace gone, temporal-operator lets an object go and leaves the data. That is no
 * hang, so the catalogue does not call it a need, but it decides the order.
 */
const TEMPORAL_PARENTS: NameField[] = [
  { resource: qualifiedPlural(TemporalClusters), name: 'spec.clusterRef.name', namespace: 'spec.clusterRef.namespace' },
  {
    resource: qualifiedPlural(TemporalNamespaces),
    name: 'spec.namespaceRef.name',
    namespace: 'spec.namespaceRef.namespace',
  },
];

export interface Hold {
  item: Item;
  finalizer: string;
  entry: CatalogueEntry | undefined;
  controller: FoundController;
}

/** Each third party's finalizer on these objects, with what is known of it and of its controller. */
export function holdsOn(evidence: Evidence, catalogue: Catalogue, items: Item[]): Promise<Hold[]> {
  return Promise.all(
    items.flatMap((item) =>
      thirdPartyFinalizers(catalogue, item).map(async (finalizer) => {
        const entry = catalogue.entryFor(item.type, finalizer);
        return { item, finalizer, entry, controller: await findController(evidence, item, finalizer, entry) };
      }),
    ),
  );
}

/** Resolves the catalogue's references among `items`, which are all in one namespace. Others lead nowhere. */
export function relate(items: Item[], holds: Hold[]): Held[] {
  const index = new Map<string, Item>();
  for (const item of items) {
    const { name, namespace = '' } = item.object.metadata;
    index.set(`${qualifiedPlural(item.type)} ${namespace}/${name}`, item);
    index.set(`${item.type.kind}.${groupOf(item.type.apiVersion)} ${namespace}/${name}`, item);
  }
  const find = (type: string, id: { name: string; namespace?: string | undefined }): Item[] =>
    [index.get(`${type} ${id.namespace ?? ''}/${id.name}`) ?? []].flat();
  const named = (references: NameField[], { object }: Item): Item[] =>
    objectsNamedIn(references, object).flatMap((each) => find(each.resource, each));

  const held = new Map<Item, Held>();
  for (const { item, finalizer, entry, controller } of holds) {
    const own = held.get(item) ?? { item, finalizers: [], guardsData: false, needs: [], waitsFor: [], manages: [] };
    held.set(item, own);
    own.finalizers.push(finalizer);
    own.guardsData ||= entry?.forcing.leaves !== 'nothing' && entry?.forcing.leaves !== 'cluster';
    own.needs.push(...named(entry?.needs ?? [], item));
    if (finalizer === TEMPORAL_FINALIZER) own.needs.push(...named(TEMPORAL_PARENTS, item));
    const { workload } = controller;
    if (workload) own.needs.push(...find(`${workload.kind}.${workload.kind === 'Pod' ? '' : 'apps'}`, workload));
    for (const rule of entry?.waitsFor ?? []) {
      if ('listed' in rule)
        own.manages.push(
          ...listedAt(item.object, rule.listed).flatMap((each) => find(`${each.kind}.${each.group}`, each)),
        );
      else if ('name' in rule) own.waitsFor.push(...named([rule], item));
      else if ('field' in rule)
        own.waitsFor.push(
          ...items.filter(
            ({ type, object }) =>
              qualifiedPlural(type) === rule.resource &&
              textsAt(object, rule.field).includes(item.object.metadata.name),
          ),
        );
    }
  }
  return [...held.values()];
}
