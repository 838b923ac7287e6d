import type { CacheReader } from '@tenure/bus';
import { clusterReadings, isSameServer, parentOf, type Addresses } from '@tenure/deletion/temporal';
import type { Lookup } from '@tenure/errors';
import {
  TemporalClusters,
  TemporalNamespaces,
  type Identity,
  type Kind,
  type TemporalCluster,
  type TemporalResource,
} from '@tenure/events';
import { isNamespaceName, keyOf, type ObjectId } from '@tenure/kube';
import { Obstacle, unreadable } from './obstacle';
import { isSchedule, type Target } from './target';

export type Read = <T extends Identity>(kind: Kind<T>, id: ObjectId) => Promise<Lookup<T>>;

/** The cluster that holds an object's resource, or the object on the way to it that is certainly gone. */
export type Home =
  | { cluster: TemporalCluster; /** A schedule's TemporalNamespace. */ namespace?: TemporalResource }
  | { missing: string };

export const namesAnObject = ({ name, namespace = '' }: ObjectId): boolean =>
  /^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/.test(name) && isNamespaceName(namespace);

/** The TemporalCluster that the operator would use, whether or not it exists, as far as the cache can say. */
export function clusterIdOf(target: Target, cache: CacheReader): ObjectId | undefined {
  const parent = parentOf(target.object);
  if (!isSchedule(target)) return parent;
  const namespace = cache.get(TemporalNamespaces, parent);
  return namespace.state === 'found' ? clusterReadings(target.object, namespace.value).used : undefined;
}

/** Throws an Obstacle unless the object is certainly there or certainly gone. */
export async function readOrBlock<T extends Identity>(read: Read, kind: Kind<T>, id: ObjectId): Promise<T | undefined> {
  const lookup = await read(kind, id);
  if (lookup.state === 'unknown') throw unreadable(lookup.error);
  return lookup.state === 'found' ? lookup.value : undefined;
}

async function follow<T extends Identity>(read: Read, kind: Kind<T>, id: ObjectId): Promise<T | undefined> {
  if (!namesAnObject(id)) {
    const message = `its reference to a ${kind.kind}, ${JSON.stringify(keyOf(id))}, is not a valid name`;
    throw new Obstacle('Terminal', 'InvalidReference', message, 'Correct the reference.');
  }
  return readOrBlock(read, kind, id);
}

/** Follows the references as the operator does. Throws an Obstacle where that may lead to someone else's data. */
export async function findHome(target: Target, read: Read, addresses: Addresses): Promise<Home> {
  const { object } = target;
  const predecessor = async <T extends Identity>(kind: Kind<T>, id: ObjectId): Promise<T | undefined> => {
    const parent = await follow(read, kind, id);
    if (parent && object.deletedAt && Date.parse(parent.createdAt) > Date.parse(object.deletedAt)) {
      const message = `${kind.kind} ${keyOf(id)} was made after this deletion began, so what it holds may be someone else's`;
      throw new Obstacle('Terminal', 'NewerParent', message, 'Check who owns the data.');
    }
    return parent;
  };
  const clusterAt = async (id: ObjectId, namespace?: TemporalResource): Promise<Home> => {
    const cluster = await predecessor(TemporalClusters, id);
    return cluster ? { cluster, namespace } : { missing: `TemporalCluster ${keyOf(id)}` };
  };
  if (!isSchedule(target)) return clusterAt(parentOf(object));

  const namespace = await predecessor(TemporalNamespaces, parentOf(object));
  if (!namespace) return { missing: `TemporalNamespace ${keyOf(parentOf(object))}` };
  const { used, meant } = clusterReadings(object, namespace);
  const home = await clusterAt(used, namespace);
  if (isSameServer(used, meant, addresses)) return home;
  if ('missing' in home)
    return { missing: `${home.missing} (the operator looks in the schedule's own namespace, not at ${keyOf(meant)})` };
  if (await follow(read, TemporalClusters, meant)) {
    const message =
      `TemporalNamespace ${keyOf(namespace)} is on TemporalCluster ${keyOf(meant)}, but the operator sends this ` +
      `schedule to ${keyOf(used)}, so a schedule of this name on either cluster may be someone else's`;
    throw new Obstacle('Terminal', 'AmbiguousCluster', message, 'Check which of the two clusters holds this schedule.');
  }
  return home;
}
