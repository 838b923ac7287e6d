// Crossplane's Usage makes a webhook refuse the deletion of one object (`of`) until another (`by`) has gone.
import { groupOf } from '@tenure/kube';
import { textsAt } from '../../catalogue/fields';
import type { Item } from '../../read/item';

export interface Usage {
  item: Item;
  of: Item | undefined;
  /** Not set for a lock, which names no user, and for a user that is in another namespace. */
  by: Item | undefined;
  /** It names a user in this namespace, which may have gone already. */
  endsHere: boolean;
}

/**
 * Crossplane's webhook is called only for an object with this label. It ignores the dry-run flag, and records the
 * attempt, which Crossplane may replay later as a real deletion. So such an object must never get a trial deletion.
 */
export const isInUse = ({ object }: Item): boolean => object.metadata.labels?.['crossplane.io/in-use'] !== undefined;

const isUsage = ({ type }: Item): boolean =>
  type.kind === 'Usage' && groupOf(type.apiVersion).endsWith('.crossplane.io');

export function usagesAmong(items: Item[], find: (group: string, kind: string, name: string) => Item[]): Usage[] {
  return items.filter(isUsage).map((item) => {
    const { object } = item;
    const read = (field: string): string => textsAt(object, `spec.${field}`)[0] ?? '';
    const isHere = (side: string): boolean =>
      read(`${side}.kind`) !== '' && ['', object.metadata.namespace].includes(read(`${side}.resourceRef.namespace`));
    const named = (side: string): Item | undefined =>
      isHere(side)
        ? find(groupOf(read(`${side}.apiVersion`)), read(`${side}.kind`), read(`${side}.resourceRef.name`))[0]
        : undefined;
    return { item, of: named('of'), by: named('by'), endsHere: isHere('by') };
  });
}
