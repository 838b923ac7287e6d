import type { KubeObject, Resource } from '@tenure/kube';
import { textsAt } from '../catalogue/fields';
import { managerOf } from '../catalogue/managers';
import type { CatalogueEntry } from '../catalogue/schema';
import type { Evidence } from '../read/evidence';
import { finderBy } from '../read/group-by';
import { isDeleting, type Item } from '../read/item';
import type { Query, Release } from './facts';

const MANAGED_BY = 'app.kubernetes.io/managed-by';

/** What a held object says of its controller. */
export function cluesOn(
  { apiVersion }: Resource,
  object: KubeObject,
  finalizer: string,
  entry: CatalogueEntry | undefined,
): Pick<Query, 'manager' | 'variety' | 'labelValues'> {
  const oneFor = entry?.controller.oneFor;
  return {
    manager: managerOf(object, finalizer),
    variety: oneFor && textsAt({ ...object, apiVersion }, oneFor)[0],
    labelValues: entry?.controller.runs === 'beside' ? Object.values(object.metadata.labels ?? {}) : undefined,
  };
}

export function helmReleaseOf({ annotations = {}, labels = {} }: KubeObject['metadata']): Release | undefined {
  const { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace } = annotations;
  const chart = (labels['helm.sh/chart'] ?? labels.chart)?.replace(/-v?\d+\.\d.*$/, '');
  return name && namespace ? { tool: 'Helm release', name, namespace, ...(chart && { chart }) } : undefined;
}

const releasesOf = finderBy<{ uid: string }>(({ uid }) => [uid]);

/** A Secret or ConfigMap is never read whole, and shared lists have no annotations, so its release takes one more list. */
async function readOwnRelease(evidence: Evidence, { type, object }: Item): Promise<Release | undefined> {
  const options = { namespace: evidence.scopeOf(object.metadata.namespace), labelSelector: `${MANAGED_BY}=Helm` };
  const listed = await evidence.collect('releases', type, { ...options, metadataOnly: true }, ({ metadata }) =>
    metadata.deletionTimestamp ? [{ uid: metadata.uid, release: helmReleaseOf(metadata) }] : [],
  );
  return 'objects' in listed ? releasesOf(listed.objects, object.metadata.uid)[0]?.release : undefined;
}

/** What the tool that installed an object has left on it. One chart often holds both a controller and its objects. */
export async function marksOn(evidence: Evidence, item: Item): Promise<Pick<Query, 'release' | 'managedBy'>> {
  const { metadata } = item.object;
  const managedBy = metadata.labels?.[MANAGED_BY];
  const isUnread = managedBy === 'Helm' && !metadata.annotations && isDeleting(item);
  const release =
    isUnread && evidence.context.policy.readsSensitive ? await readOwnRelease(evidence, item) : helmReleaseOf(metadata);
  return { release: release && { ...release, deleting: isDeleting(item) }, managedBy };
}
