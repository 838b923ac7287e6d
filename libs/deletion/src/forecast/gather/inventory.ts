import { qualifiedPlural, type KubeObject, type Served } from '@tenure/kube';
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

/** Lists the namespace's metadata, and then lists whole the kinds that a decision may read. A Secret is never read whole. */
export async function takeInventory(gatherer: Gatherer): Promise<EveryKind> {
  const { evidence, name: namespace } = gatherer;
  const list = (type: Served, metadataOnly: boolean) =>
    evidence.collect('inventory', type, { namespace, metadataOnly }, trimmed);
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
