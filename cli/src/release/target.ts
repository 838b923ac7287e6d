import { didYouMean } from '@tenure/config';
import { FIRST_ANSWER_MS } from '@tenure/controller';
import { UsageError } from '@tenure/errors';
import { defineKind, type Kind } from '@tenure/events';
import { discover, isNamespaceName, resolveType, type KubeReader, type ObjectId } from '@tenure/kube';
import { someOf } from '@tenure/text';

/** Turns `TYPE/NAME` into a kind and an object, with the names that kubectl takes. */
export async function resolveTarget(
  api: KubeReader,
  target: string,
  namespace: string,
): Promise<{ kind: Kind; id: ObjectId }> {
  const [, type, name] = /^([^/]+)\/([^/]+)$/.exec(target) ?? [];
  if (type === undefined || name === undefined)
    throw new UsageError(`name the object as TYPE/NAME, such as configmap/settings (it is "${target}")`);
  if (!isNamespaceName(namespace)) throw new UsageError(`"${namespace}" is not a namespace name`);
  const discovery = await discover(api, FIRST_ANSWER_MS);
  const served = resolveType(discovery, type);
  if (!served) {
    const { resources, unavailable } = discovery;
    const silent = unavailable.length > 0 ? ` (${someOf(unavailable)} did not answer)` : '';
    const names = resources.flatMap(({ plural, aliases }) => [plural, ...aliases]).filter(Boolean);
    throw new UsageError(`the server has no resource type "${type}"${silent}; ${didYouMean(type, names)}`);
  }
  return {
    kind: defineKind({ ...served, fields: {}, normalize: () => ({}) }),
    id: served.namespaced ? { name, namespace } : { name },
  };
}
