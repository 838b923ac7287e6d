import { classify, lookUp, TenureError } from '@tenure/errors';
import { digestOf } from '@tenure/events';
import type { JsonPatchOperation, KubeClient, KubeObject, WriteOptions } from '@tenure/kube';
import { judgeWrite, leavesDoubt } from './lost-reply';
import { patchAt, type Change } from './repair';

/** The only objects that Tenure ever makes or deletes. No rule can widen this by mistake. */
const OWNED_KIND = 'ResourceQuota';

export interface GuardedWriteOptions extends WriteOptions {
  /** The whole object at the version that the change was decided on. It helps to tell what came of a lost reply. */
  before?: KubeObject | undefined;
  /** Called if the write ended in this error, but the object shows that it took effect. */
  onLostReply?: (error: TenureError) => void;
}

/**
 * The one place where a repair reaches Kubernetes. If anyone has changed or re-created the object since the change was
 * decided, the API server answers 409 and nothing is written. Resolves to the object as it now is, unless deleted.
 *
 * After an error that leaves the outcome in doubt, the object is read. If that does not settle it either, this throws
 * `OutcomeUnknown`.
 */
export async function guardedWrite(
  client: KubeClient,
  change: Change,
  { before, onLostReply, ...options }: GuardedWriteOptions,
): Promise<KubeObject | undefined> {
  const { kind } = change;
  if (change.verb !== 'patch' && kind.kind !== OWNED_KIND)
    throw new TenureError('Terminal', 'Refused', `Tenure will not ${change.verb} a ${kind.kind}`);
  const sentAt = client.clock.now();
  const patch = change.verb === 'patch' ? patchAt(change.patch, new Date(sentAt).toISOString()) : {};
  try {
    return await send(client, change, patch, options);
  } catch (thrown) {
    const error = classify(thrown);
    if (options.dryRun || !leavesDoubt(error)) throw thrown;
    const live = await lookUp(client.get(kind, change.object, { signal: options.signal }));
    const failure = judgeWrite({ change, patch, before, sentAt, error }, live);
    if (failure) throw failure;
    onLostReply?.(error);
    if (change.verb === 'delete' || live.state !== 'found') return undefined;
    // A namesake may have been made since the patch released the object.
    return change.verb === 'create' || live.value.metadata.uid === change.object.uid ? live.value : undefined;
  }
}

async function send(
  client: KubeClient,
  change: Change,
  wanted: object,
  options: WriteOptions,
): Promise<KubeObject | undefined> {
  const { kind } = change;
  if (change.verb === 'create') return client.create(kind, change.manifest, options);
  const { uid, resourceVersion } = change.object;
  if (change.verb === 'delete') {
    await client.delete(kind, change.object, { preconditions: { uid, resourceVersion } }, options);
    return undefined;
  }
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
    const live = await lookUp(client.get(kind, change.object, { signal: options.signal }));
    // The patch was refused, so a failure of this read must not be taken for a write whose outcome is in doubt.
    if (live.state === 'found' && digestOf(kind.project(live.value)) === digestOf(change.object)) throw error;
    throw new TenureError('Conflict', 'Conflict', 'the object changed before it could be patched', { cause: error });
  }
}
