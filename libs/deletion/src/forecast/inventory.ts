import { unlisted } from '@tenure/controller';
import type { Unchecked } from '@tenure/findings';
import { preferredResources, qualifiedPlural, type Resource, type Served } from '@tenure/kube';
import { undiscovered } from '../read/every-kind';
import type { Item } from '../read/item';
const isDeletable = ({ verbs, plural }: Served): boolean =>
  verbs.includes('list') && verbs.includes('delete') && plural !== 'events';
import type { Evidence } from '../read/evidence';
import type { Catalogue } from '../catalogue/catalogue';
import { isLeft } from './order';

export interface Inventory {
  items: Item[];
  unchecked: Unchecked[];
  /** The kinds whose lists the API server failed to serve. A refused list is only `unchecked`. */
  failing: string[];
}

export const thirdPartyFinalizers = (catalogue: Catalogue, { type, object }: Item): string[] =>
  [...new Set(object.metadata.finalizers)].filter((each) => !catalogue.isBuiltIn(type, each));

export const deletableKinds = async (evidence: Evidence): Promise<Served[]> =>
  preferredResources(await evidence.discovery()).filter(isDeletable);

/**
 * Lists a namespace. A kind is listed whole if the catalogue may have to read its objects, and a Secret never is.
 * Annotations are kept, so an item must not be printed.
 */
export async function takeInventory(evidence: Evidence, catalogue: Catalogue, namespace: string): Promise<Inventory> {
  const unchecked = undiscovered((await evidence.discovery()).unavailable);
  const failing: string[] = [];
  const list = async (type: Resource, metadataOnly: boolean): Promise<Item[]> => {
    const listed = await evidence.collect('inventory', type, { namespace, metadataOnly }, (object) => [
      { type, object },
    ]);
    if ('objects' in listed) return listed.objects;
    // A kind that was uninstalled since discovery holds nothing.
    if (!listed.error.is('KindMissing')) unchecked.push(unlisted(type, namespace, listed.error));
    if (listed.error.errorClass === 'Transient') failing.push(qualifiedPlural(type));
    return [];
  };
  const isHeld = (item: Item): boolean => !isLeft(item) && thirdPartyFinalizers(catalogue, item).length > 0;
  const kinds = (await deletableKinds(evidence)).filter(({ namespaced }) => namespaced);
  const lists = await Promise.all(
    kinds.map(async (type) => {
      const items = await list(type, true);
      return items.some(isHeld) ? list(type, false) : items;
    }),
  );
  return { items: lists.flat(), unchecked, failing };
}

export const ofKind = (items: Item[], ...plurals: string[]): Item[] =>
  items.filter(({ type }) => plurals.includes(qualifiedPlural(type)));
