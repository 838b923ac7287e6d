import { FIRST_ANSWER_MS } from '@tenure/controller';
import { UsageError } from '@tenure/errors';
import type { Kind } from '@tenure/events';
import { describeRef, refTo, uniqueBy, type Unchecked } from '@tenure/findings';
import { discover, isNamespaceName, qualifiedPlural, type KubeReader, type ObjectId } from '@tenure/kube';
import { deletingObjects } from '@tenure/deletion';
import type { Connection } from '../connect';
import { kindOf, resolveTarget } from './target';

export interface Selection {
  targets: { kind: Kind; id: ObjectId }[];
  /** The kinds that could not be searched. */
  unchecked: Unchecked[];
}

export async function named(api: KubeReader, names: string[], namespace: string): Promise<Selection> {
  const discovery = names.length > 1 ? await discover(api, FIRST_ANSWER_MS) : undefined;
  const targets = await Promise.all(names.map((name) => resolveTarget(api, name, namespace, discovery)));
  return {
    targets: uniqueBy(targets, ({ kind, id }) => `${qualifiedPlural(kind)} ${describeRef(refTo(kind, id))}`),
    unchecked: [],
  };
}

/** Every object that the finalizer holds, in one namespace or anywhere. */
export async function heldBy(
  connection: Connection,
  finalizer: string,
  namespace: string | undefined,
): Promise<Selection> {
  if (namespace !== undefined && !isNamespaceName(namespace))
    throw new UsageError(`"${namespace}" is not a namespace name`);
  const { items, unchecked } = await deletingObjects(await connection.evidence(namespace), namespace);
  const held = items.filter(({ object }) => object.metadata.finalizers?.includes(finalizer));
  return {
    targets: held.map(({ type, object: { metadata } }) => ({
      kind: kindOf(type),
      id: { name: metadata.name, namespace: metadata.namespace },
    })),
    unchecked,
  };
}
