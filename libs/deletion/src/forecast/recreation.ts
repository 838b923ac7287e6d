import { managingTool } from '@tenure/events';
import { qualifiedPlural } from '@tenure/kube';
import type { Item } from '../read/item';

/** What an object of one namespace shares with a later one of the same name. */
export const slotOf = ({ type, object }: Item): string => `${qualifiedPlural(type)}/${object.metadata.name}`;

/** The tool that makes this object again by itself, if its marks show one. Helm acts only when someone runs it. */
export function keeperOf({ object }: Item): string | undefined {
  const owner = managingTool(object);
  return owner && owner.tool !== 'Helm' ? `${owner.tool}${owner.name ? ` (${owner.name})` : ''}` : undefined;
}

/** Who made an object, as well as its metadata tells. */
export function makerOf(item: Item): string {
  const { ownerReferences: [owner] = [], managedFields: [first] = [] } = item.object.metadata;
  const byManager = first?.manager ? `field manager "${first.manager}"` : 'something';
  return keeperOf(item) ?? (owner ? `the controller of ${owner.kind} ${owner.name}` : byManager);
}
