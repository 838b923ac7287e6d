import { indexOn, type CacheReader } from '@tenure/bus';
import {
  isSameServer,
  mayBeSameData,
  parentOf,
  placeOfNamespace,
  placeOfSchedule,
  type Addresses,
  type Place,
} from '@tenure/deletion/temporal';
import { classify } from '@tenure/errors';
import { TemporalNamespaces, TemporalSchedules, type TemporalResource } from '@tenure/events';
import { idOf, keyOf, type KubeReader, type ObjectId } from '@tenure/kube';
import { namesAnObject, readOrBlock, type Read } from './home';
import { unreadable } from './obstacle';
import { isSchedule, type Target } from './target';

const namespacesByName = indexOn(TemporalNamespaces, ({ name }) => [name]);
const schedulesByName = indexOn(TemporalSchedules, ({ name }) => [name]);

const nameAndParent = (object: TemporalResource): string[] => [`${object.name} ${keyOf(parentOf(object))}`];
const namespacesByParent = indexOn(TemporalNamespaces, nameAndParent);
const schedulesByParent = indexOn(TemporalSchedules, nameAndParent);

export const isLive = ({ deletedAt }: TemporalResource): boolean => deletedAt === undefined;

/** Whether the cache has another object of this kind and name, in any namespace. */
export function hasNamesake(cache: CacheReader, { kind, object }: Target): boolean {
  const index = kind === TemporalSchedules ? schedulesByName : namespacesByName;
  return cache.find(index, object.name).some(({ uid }) => uid !== object.uid);
}

/** The other objects that plainly stand for the same thing, from the cache. A deletion asks `findTwin` instead. */
export function twinsIn(cache: CacheReader, target: Target, addresses: Addresses): TemporalResource[] {
  const { object } = target;
  const parent = parentOf(object);
  const sameParents = (): string[] => {
    if (!isSchedule(target)) return Object.keys(addresses).filter((key) => isSameServer(idOf(key), parent, addresses));
    const namespace = cache.get(TemporalNamespaces, parent);
    if (namespace.state !== 'found') return [];
    return twinsIn(cache, { kind: TemporalNamespaces, object: namespace.value }, addresses).map(keyOf);
  };
  const index = isSchedule(target) ? schedulesByParent : namespacesByParent;
  return [...new Set([keyOf(parent), ...sameParents()])]
    .flatMap((key) => cache.find(index, `${object.name} ${key}`))
    .filter(({ uid }) => uid !== object.uid);
}

/** Every object of this kind and name, in every namespace, read live. */
export async function listByName({ kind, object }: Target, api: KubeReader): Promise<TemporalResource[]> {
  try {
    return (await api.list(kind, { fieldSelector: `metadata.name=${object.name}` })).map((raw) => kind.project(raw));
  } catch (error) {
    throw unreadable(classify(error));
  }
}

/** The first of `namesakes` that may stand for the same thing on the server of `cluster`. Doubt counts as a yes. */
export async function findTwin(
  target: Target,
  cluster: ObjectId | undefined,
  namesakes: TemporalResource[],
  read: Read,
  addresses: Addresses,
): Promise<TemporalResource | undefined> {
  const own = isSchedule(target) ? placeOfSchedule(target.object, undefined) : placeOfNamespace(target.object);
  const isTwin = (place: Place): boolean => mayBeSameData({ ...own, clusters: cluster && [cluster] }, place, addresses);
  if (!isSchedule(target)) return namesakes.find((other) => isTwin(placeOfNamespace(other)));
  for (const other of namesakes) {
    // The first test needs no read, and rules out a schedule of another Temporal namespace.
    if (!isTwin(placeOfSchedule(other, undefined)) || !namesAnObject(parentOf(other))) continue;
    if (isTwin(placeOfSchedule(other, await readOrBlock(read, TemporalNamespaces, parentOf(other))))) return other;
  }
  return undefined;
}
