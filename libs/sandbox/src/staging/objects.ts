import { classify, known, lookUp } from '@tenure/errors';
import {
  apiPath,
  type KubeClient,
  type KubeObject,
  type ObjectId,
  type Resource,
  type WriteOptions,
} from '@tenure/kube';
import { waitFor } from '@tenure/programs';

/** Enough of an object to find it. A manifest will do, and so will what `apply` or `read` returned. */
export interface Reference {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string | undefined };
}

export interface Manifest extends Reference, Record<string, unknown> {
  metadata: Reference['metadata'] & Record<string, unknown>;
}

export type Applied = KubeObject & Manifest;

interface Served extends Resource {
  hasStatus: boolean;
}

interface Discovery {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

const DISCOVERY_MS = 15_000;
/** Discovery results for each client. Without them, every read and write would take two requests. */
const discovered = new WeakMap<KubeClient, Map<string, Served>>();

/** Where the API serves a kind. It waits a little for one whose CRD is new. */
export async function resourceOf(
  client: KubeClient,
  { apiVersion, kind }: Omit<Reference, 'metadata'>,
): Promise<Served> {
  const cache = discovered.get(client) ?? new Map<string, Served>();
  discovered.set(client, cache);
  const key = `${kind} in ${apiVersion}`;
  const served =
    cache.get(key) ??
    (await waitFor(() => discover(client, apiVersion, kind), {
      withinMs: DISCOVERY_MS,
      intervalMs: 50,
      timeoutError: () => new Error(`the API server does not serve ${key}`),
    }));
  cache.set(key, served);
  return served;
}

async function discover(client: KubeClient, apiVersion: string, kind: string): Promise<Served | undefined> {
  const { resources } = await client
    .request<Discovery>('get', { action: `discover ${apiVersion}`, method: 'GET', path: apiPath(apiVersion) })
    .catch((error: unknown): Discovery => {
      if (classify(error).reason === 'KindMissing') return { resources: [] };
      throw error;
    });
  const match = resources.find((each) => each.kind === kind && !each.name.includes('/'));
  if (!match) return undefined;
  const hasStatus = resources.some(({ name }) => name === `${match.name}/status`);
  return { apiVersion, kind, plural: match.name, namespaced: match.namespaced, hasStatus };
}

async function address(client: KubeClient, object: Reference): Promise<[Served, ObjectId]> {
  const served = await resourceOf(client, object);
  const { name, namespace = 'default' } = object.metadata;
  return [served, served.namespaced ? { name, namespace } : { name }];
}

async function applyOne(client: KubeClient, object: Manifest): Promise<Applied> {
  const [served, id] = await address(client, object);
  const options = { fieldManager: 'sandbox' };
  const applied = await client
    .create<Applied>(served, { ...object, metadata: { ...object.metadata, ...id } }, options)
    .catch((error: unknown) => {
      if (classify(error).errorClass !== 'Conflict') throw error;
      return client.patch<Applied>(served, id, object, options);
    });
  return served.hasStatus && object.status
    ? patch(client, object, { status: object.status }, { subresource: 'status' })
    : applied;
}

/** Creates the objects in order, or merges each into the one that exists. A `status` is written too. */
export async function apply<Objects extends Manifest[]>(
  client: KubeClient,
  ...objects: Objects
): Promise<{ [Index in keyof Objects]: Applied }> {
  const applied: Applied[] = [];
  for (const object of objects) applied.push(await applyOne(client, object));
  return applied as { [Index in keyof Objects]: Applied };
}

/** The object as it is now, or `undefined` if it is certainly gone. */
export async function read<T = Applied>(client: KubeClient, object: Reference): Promise<T | undefined> {
  return known(await lookUp(client.get<T>(...(await address(client, object)))));
}

/** An array is a JSON Patch, and an object a merge patch. */
export async function patch(
  client: KubeClient,
  object: Reference,
  change: object,
  options: WriteOptions = {},
): Promise<Applied> {
  return client.patch<Applied>(...(await address(client, object)), change, { fieldManager: 'sandbox', ...options });
}

/** Asks for the deletion, and does not wait for it. `deleteOptions` may give a `propagationPolicy`. */
export async function remove(client: KubeClient, object: Reference, deleteOptions: object = {}): Promise<void> {
  await client.delete(...(await address(client, object)), deleteOptions);
}
