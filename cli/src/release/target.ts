import { didYouMean } from '@tenure/config';
import { FIRST_ANSWER_MS } from '@tenure/controller';
import { UsageError } from '@tenure/errors';
import { defineKind, type Kind } from '@tenure/events';
import {
  discover,
  isNamespaceName,
  resolveType,
  type KubeReader,
  type Discovery,
  type ObjectId,
  type Resource,
} from '@tenure/kube';
import { someOf } from '@tenure/text';

/** A kind of which only the metadata is read. */
export const kindOf = (type: Resource): Kind => defineKind({ ...type, fields: {}, normalize: () => ({}) });

/** Turns `TYPE/NAME` into a kind and an object, with the names that kubectl takes. */
export async function resolveTarget(
  api: KubeReader,
  target: string,
  namespace: string,
  discovered?: Discovery,
): Promise<{ kind: Kind; id: ObjectId }> {
  const [, type, name] = /^([^/]+)\/([^/]+)$/.exec(target) ?? [];
  if (type === undefined || name === undefined)
    throw new UsageError(`name the object as TYPE/NAME, such as configmap/settings (it is "${target}")`);
  if (!isNamespaceName(namespace)) throw new UsageError(`"${namespace}" is not a namespace name`);
  const discovery = discovered ?? (await discover(api, FIRST_ANSWER_MS));
  const served = resolveType(discovery, type);
  if (!served) {
    const { resources, unavailable } = discovery;
    const silent = unavailable.length > 0 ? ` (${someOf(unavailable)} did not answer)` : '';
    const names = resources.flatMap(({ plural, aliases }) => [plural, ...aliases]).filter(Boolean);
    throw new UsageError(`the server has no resource type "${type}"${silent}; ${didYouMean(type, names)}`);
  }
  return {
    kind: kindOf(served),
    id: served.namespaced ? { name, namespace } : { name },
  };
}
