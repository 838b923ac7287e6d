import type { Item } from '@tenure/deletion';
import { classify, TenureError } from '@tenure/errors';
import { discover, groupOf, KubeReader, qualifiedPlural, type KubeClient, type Resource } from '@tenure/kube';

/**
 * The metadata of a kind's objects as they are now, each with the version in which it was read. A 404 does not prove that
 * the objects have gone: an operator's upgrade may have withdrawn only the version that the plan used.
 */
export async function listKind(client: KubeClient, planned: Resource, namespace: string | undefined): Promise<Item[]> {
  const listAs = (type: Resource): Promise<Item[] | undefined> =>
    client.list(type, { namespace, metadataOnly: true }).then(
      (objects) => objects.map((object) => ({ type, object })),
      (error: unknown) => {
        if (classify(error).is('KindMissing')) return undefined;
        throw error;
      },
    );
  const items = await listAs(planned);
  if (items) return items;
  const { resources, unavailable } = await discover(new KubeReader(client));
  for (const type of resources.filter((each) => qualifiedPlural(each) === qualifiedPlural(planned))) {
    const moved = await listAs(type);
    if (moved) return moved;
  }
  const silent = unavailable.find((apiVersion) => groupOf(apiVersion) === groupOf(planned.apiVersion));
  if (silent)
    throw new TenureError(
      'Transient',
      'ServerError',
      `cannot list ${qualifiedPlural(planned)}: ${silent} does not answer`,
    );
  // A step may have uninstalled a CRD, which goes only after its objects.
  return [];
}
