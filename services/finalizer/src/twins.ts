import { indexOn, type CacheReader } from '@tenure/bus';
import { classify } from '@tenure/errors';
import { TemporalNamespaces, TemporalSchedules, type TemporalResource } from '@tenure/events';
import { keyOf, type KubeReader, type ObjectId } from '@tenure/kube';
import { clusterReadings, isSameServer, namesAnObject, readOrBlock, type Addresses, type Read } from './home';
import { unreadable } from './obstacle';
import { isSchedule, parentOf, type Target } from './target';

const namespacesByName = indexOn(TemporalNamespaces, ({ name }) => [name]);
const schedulesByName = indexOn(TemporalSchedules, ({ name }) => [name]);

const placeOf = (object: TemporalResource): string[] => [`${object.name} ${keyOf(parentOf(object))}`];
const namespacesByPlace = indexOn(TemporalNamespaces, placeOf);
const schedulesByPlace = indexOn(TemporalSchedules, placeOf);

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
    if (!isSchedule(target)) return Object.keys(addresses).filter((key) => addresses[key] === addresses[keyOf(parent)]);
    const namespace = cache.get(TemporalNamespaces, parent);
    if (namespace.state !== 'found') return [];
    return twinsIn(cache, { kind: TemporalNamespaces, object: namespace.value }, addresses).map(keyOf);
  };
  const index = isSchedule(target) ? schedulesByPlace : namespacesByPlace;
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
  const isHere = (other: ObjectId): boolean => !cluster || isSameServer(other, cluster, addresses);
  if (!isSchedule(target)) return namesakes.find((other) => isHere(parentOf(other)));
  for (const other of namesakes) {
    if (other.parent.name !== target.object.parent.name || !namesAnObject(parentOf(other))) continue;
    const namespace = await readOrBlock(read, TemporalNamespaces, parentOf(other));
    if (!namespace || Object.values(clusterReadings(other, namespace)).some(isHere)) return other;
  }
  return undefined;
}
