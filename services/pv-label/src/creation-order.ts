import { classify } from '@tenure/errors';
import { Namespaces, Volumes, type Identity, type Kind, type Namespace, type Volume } from '@tenure/events';
import type { KubeObject, KubeReader, Page } from '@tenure/kube';

/** Whether the namespace and the volume existed at one revision of the cluster. */
export type Probe = (revision: number) => Promise<[namespace: boolean, volume: boolean]>;

/**
 * Looks for a revision at which only one of the two existed, and says whether that was the namespace. `versions` are
 * their resourceVersions. It steps back from those in growing steps, and then bisects.
 */
export async function namespaceCameFirst(probe: Probe, versions: number[]): Promise<boolean | undefined> {
  let [neither, both] = [0, Math.max(...versions) + 1];
  for (let revision = Math.min(...versions), step = 1; revision > neither && revision < both; step *= 4) {
    const [namespace, volume] = await probe(revision);
    if (namespace !== volume) return namespace;
    if (namespace) both = revision;
    else neither = revision;
    revision = neither === 0 ? Math.max(1, both - step) : Math.floor((neither + both) / 2);
  }
  return undefined;
}

async function select(api: KubeReader, kind: Kind, { name }: Identity, atVersion?: string): Promise<Page<KubeObject>> {
  const options = { fieldSelector: `metadata.name=${name}`, metadataOnly: true, atVersion };
  for await (const page of api.pages(kind, options)) return page;
  throw new TypeError('a list has at least one page');
}

/** An API server may keep each kind in another etcd. Only in one shared etcd do lists of both kinds count up together. */
async function sharesStore(api: KubeReader, namespace: Namespace, volume: Volume): Promise<boolean> {
  const revision = async (kind: Kind, object: Identity): Promise<number> =>
    Number((await select(api, kind, object)).metadata.resourceVersion);
  const first = await revision(Namespaces, namespace);
  const second = await revision(Volumes, volume);
  return first <= second && second <= (await revision(Namespaces, namespace));
}

/** `why` continues a sentence. `isFinal` says that asking again will not help. */
export type CreationOrder = { isProven: true } | { isProven: false; why: string; isFinal: boolean };

const unproven = (why: string, isFinal = true): CreationOrder => ({ isProven: false, why, isFinal });

/**
 * Orders a volume and a namespace of the same second. The API server can list objects as they were at an earlier
 * revision, until etcd is compacted. By default that leaves at least five minutes.
 */
export class CreationOrders {
  private isStoreShared = false;

  async proveNewer(volume: Volume, namespace: Namespace, api: KubeReader): Promise<CreationOrder> {
    const existed = async (kind: Kind, object: Identity, revision: number): Promise<boolean> =>
      (await select(api, kind, object, String(revision))).items.some(({ metadata }) => metadata.uid === object.uid);
    const probe: Probe = (at) => Promise.all([existed(Namespaces, namespace, at), existed(Volumes, volume, at)]);
    try {
      this.isStoreShared ||= await sharesStore(api, namespace, volume);
      if (!this.isStoreShared)
        return unproven('this cluster stores namespaces and volumes separately, so it cannot say which came first');
      const versions = [namespace, volume].map(({ resourceVersion }) => Number(resourceVersion));
      const isNewer = await namespaceCameFirst(probe, versions);
      if (isNewer === undefined) return unproven('the cluster does not show which came first', false);
      return isNewer ? { isProven: true } : unproven('the volume came first');
    } catch (thrown) {
      const error = classify(thrown);
      if (error.is('Expired')) return unproven('the cluster no longer knows which came first');
      if (!error.is('Forbidden')) throw error;
      return unproven('Tenure cannot ask which came first without the right to list namespaces and volumes', false);
    }
  }
}
