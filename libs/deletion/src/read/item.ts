import { describeRef, refTo, type ObjectRef } from '@tenure/findings';
import { qualifiedPlural, type KubeObject, type Resource } from '@tenure/kube';

/** An object of any kind. */
export interface Item {
  type: Resource;
  /** Its metadata, and the rest only if it was read whole. A Pod that was listed for its claims has `placement`. */
  object: KubeObject & { placement?: { node: string | undefined; claims: string[] } };
}

export const refOf = ({ type, object }: Item): ObjectRef => refTo(type, object.metadata);
export const describeItem = (item: Item): string => describeRef(refOf(item));
export const isDeleting = ({ object }: Item): boolean => object.metadata.deletionTimestamp !== undefined;
export const finalizersOf = ({ object }: Item): string[] => [...new Set(object.metadata.finalizers)];
export const isPod = (type: Resource): boolean => qualifiedPlural(type) === 'pods';
export const isNamespace = ({ type }: Item): boolean => qualifiedPlural(type) === 'namespaces';

/** Whether it is of one of these kinds, each given as its plural and group. */
export const isOneOf = ({ type }: Item, ...plurals: string[]): boolean => plurals.includes(qualifiedPlural(type));
