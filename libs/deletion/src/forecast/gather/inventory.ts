import { lookUp } from '@tenure/errors';
import { qualifiedPlural, type KubeObject, type Served } from '@tenure/kube';
import type { Evidence, Listed } from '../../read/evidence';
import { listEveryKind, type EveryKind } from '../../read/every-kind';
import { groupBy } from '../../read/group-by';
import type { Item } from '../../read/item';
import { isCustom } from '../marks';
import { WORKLOAD_KINDS } from '../workloads';
import type { Gatherer } from './gatherer';

/** With a held object in the namespace, these say what its controller needs and who may delete it. */
const EXPLAINING_KINDS = [
  'persistentvolumeclaims',
  'services',
  'roles.rbac.authorization.k8s.io',
  'rolebindings.rbac.authorization.k8s.io',
];

/** `last-applied-configuration` can hold a whole Secret. Field managers matter only for what is held or comes back. */
function trimmed({ metadata, ...rest }: KubeObject): KubeObject[] {
  const { 'kubectl.kubernetes.io/last-applied-configuration': _, ...annotations } = metadata.annotations ?? {};
  const managedFields = metadata.finalizers?.length
    ? metadata.managedFields
    : metadata.managedFields?.slice(0, 1).map(({ manager }) => ({ manager }));
  return [{ ...rest, metadata: { ...metadata, annotations, managedFields } }];
}

/**
 * The API server is asked, because a list that succeeds does not prove the right. A proxy for tenants, such as
 * capsule-proxy, answers a list across the cluster with only a part of the objects.
 */
async function mayListEverything({ context: { api, lists }, maxAgeMs }: Evidence): Promise<boolean> {
  const right = { verb: 'list', group: '*', resource: '*' };
  const review = await lookUp(lists.once('right to list everything', maxAgeMs, () => api.accessReview(right)));
  return review.state === 'found' && review.value.allowed;
}

/**
 * The metadata of one kind in each of these namespaces, from one request across the cluster. It gives nothing if the
 * request fails, or if the kind has more than a page of objects. So a large cluster costs only one page of each kind.
 */
function listTogether(
  { context: { api, lists }, maxAgeMs }: Evidence,
  type: Served,
  together: string[],
): Promise<Map<string, KubeObject[]> | undefined> {
  return lists.once(`shared inventory ${qualifiedPlural(type)}`, maxAgeMs, async () => {
    const first = await lookUp(api.pages(type, { metadataOnly: true }).next());
    if (first.state !== 'found' || first.value.done || first.value.value.metadata.continue) return undefined;
    const byNamespace = new Map(together.map((name) => [name, [] as KubeObject[]]));
    for (const object of first.value.value.items)
      byNamespace.get(object.metadata.namespace ?? '')?.push(...trimmed(object));
    return byNamespace;
  });
}

/** Lists the namespace's metadata, and then lists whole the kinds that a decision may read. A Secret is never read whole. */
export async function takeInventory(gatherer: Gatherer, together: string[]): Promise<EveryKind> {
  const { evidence, name: namespace } = gatherer;
  const isShared = together.length > 1 && (await mayListEverything(evidence));
  const list = async (type: Served, metadataOnly: boolean): Promise<Listed> => {
    const objects = isShared && metadataOnly && (await listTogether(evidence, type, together))?.get(namespace);
    return objects ? { objects } : evidence.collect('inventory', type, { namespace, metadataOnly }, trimmed);
  };
  const isNamespaced = ({ namespaced }: Served): boolean => namespaced;
  const first = await listEveryKind(evidence, isNamespaced, (type) => list(type, true));

  const byKind = groupBy(first.items, ({ type }) => [qualifiedPlural(type)]);
  const isHeld = (item: Item): boolean => gatherer.holdsOn(item).length > 0;
  const holdsAny = first.items.some(isHeld);
  const isReadWhole = (type: Served): boolean => {
    const plural = qualifiedPlural(type);
    const items = byKind.get(plural);
    if (!items || plural === 'secrets') return false;
    if (WORKLOAD_KINDS.includes(plural) || items.some(isHeld)) return true;
    return holdsAny && (isCustom(type) || EXPLAINING_KINDS.includes(plural));
  };
  // The lists of metadata are shared, so this asks again only for the kinds that are read whole.
  return listEveryKind(evidence, isNamespaced, (type) => list(type, !isReadWhole(type)));
}
