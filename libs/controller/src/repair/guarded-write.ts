import { classify, TenureError } from '@tenure/errors';
import { digestOf } from '@tenure/events';
import type { JsonPatchOperation, KubeClient, KubeObject, WriteOptions } from '@tenure/kube';
import { patchAt, type Change } from './repair';

/** The only objects that Tenure ever makes or deletes. No rule can widen this by mistake. */
const OWNED_KIND = 'ResourceQuota';

/**
 * The one place where a repair reaches Kubernetes. If anyone has changed or re-created the object since the change was
 * decided, the API server answers 409 and nothing is written. Resolves to the object as it now is, unless deleted.
 */
export async function guardedWrite(
  client: KubeClient,
  change: Change,
  options: WriteOptions,
): Promise<KubeObject | undefined> {
  const { kind } = change;
  if (change.verb !== 'patch' && kind.kind !== OWNED_KIND)
    throw new TenureError('Terminal', 'Refused', `Tenure will not ${change.verb} a ${kind.kind}`);
  if (change.verb === 'create') return client.create(kind, change.manifest, options);
  const { uid, resourceVersion } = change.object;
  if (change.verb === 'delete') {
    await client.delete(kind, change.object, { preconditions: { uid, resourceVersion } }, options);
    return undefined;
  }
  const wanted = patchAt(change.patch, new Date(client.clock.now()).toISOString());
  // `replace`, not `test`: a failed test is a 422 that cannot be told from a bad path.
  const version: JsonPatchOperation = { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion };
  const premise = change.premise ?? [];
  const patch = Array.isArray(wanted)
    ? [version, ...premise, ...(wanted as JsonPatchOperation[])]
    : { ...wanted, metadata: { ...(wanted as { metadata?: object }).metadata, resourceVersion } };
  try {
    return await client.patch(kind, change.object, patch, { ...options, subresource: change.subresource });
  } catch (error) {
    // A JSON Patch is applied before its version is checked, so an index into a list that has shrunk is a 422.
    const { code, reason } = classify(error);
    if (!Array.isArray(patch) || code !== 422 || reason === 'AdmissionRefused') throw error;
    // So is a failed premise. The same version with other contents means that the bus described the object wrongly.
    const live = kind.project(await client.get(kind, change.object, { signal: options.signal }));
    if (digestOf(live) === digestOf(change.object)) throw error;
    throw new TenureError('Conflict', 'Conflict', 'the object changed before it could be patched', { cause: error });
  }
}
