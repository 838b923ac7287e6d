import type { V1Namespace } from '@kubernetes/client-node';
import { lookUp, type Lookup } from '@tenure/errors';
import type { CallOptions, KubeClient } from './client';
import { resource, type Raw } from './resources';

const NAMESPACES = resource('v1', 'Namespace', 'namespaces', 'cluster');

/** How many probes in a row a webhook may refuse, while the namespace changes hands or goes. */
export const REFUSED_PROBES = 10;

/**
 * Reads a namespace, also for a tenant whose right to `get` it went with its RoleBindings. Capsule lets a Tenant's owner
 * patch namespaces, and a dry run of an empty patch answers with the object or a 404, and stores nothing.
 */
export async function probeNamespace(
  client: KubeClient,
  name: string,
  options: CallOptions = {},
): Promise<Lookup<Raw<V1Namespace>>> {
  const read = await lookUp(client.get<Raw<V1Namespace>>(NAMESPACES, { name }, options));
  if (read.state !== 'unknown' || !read.error.is('Forbidden')) return read;
  const patched = await lookUp(client.patch<Raw<V1Namespace>>(NAMESPACES, { name }, {}, { ...options, dryRun: true }));
  return patched.state === 'unknown' && patched.error.is('Forbidden') ? read : patched;
}
