import { systemCode, TenureError, type Lookup } from '@tenure/errors';
import { FIELD_MANAGER, type JsonPatchOperation, type KubeObject } from '@tenure/kube';
import { showsPatch } from './patch-effect';
import type { Change } from './repair';

/** Times in managedFields have whole seconds, and Tenure knows the server's clock only to about a second. */
const CLOCK_ERROR_MS = 2000;
const NEVER_CONNECTED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN'];

/** A write that may or may not have taken effect. It keeps the class and reason of the error that hid its outcome. */
export class OutcomeUnknown extends TenureError {
  constructor(error: TenureError, why: string) {
    const { errorClass, reason, message, code, retryAfterMs } = error;
    super(errorClass, reason, `${message.replace(/\.$/, '')}. It is unknown whether the change was made: ${why}`, {
      code,
      retryAfterMs,
      cause: error,
    });
  }
}

/** Whether a write may have taken effect in spite of this error. A 5xx can come after the object was stored. */
export const leavesDoubt = (error: TenureError): boolean =>
  error.is('Timeout', 'BadAnswer', 'ServerError', 'Cancelled') ||
  (error.is('Unreachable') && !NEVER_CONNECTED.includes(systemCode(error.cause) ?? ''));

/** Whether the API server may still be working on the request: nobody answered, or someone gave up waiting. */
const mayBeUnderWay = ({ code, message }: TenureError): boolean =>
  code === undefined || code === 502 || code === 504 || /timed out|timeout|deadline/i.test(message);

export interface DoubtfulWrite {
  change: Change;
  /** The patch as it was sent, without its guards. */
  patch?: object | undefined;
  /** The whole object at the version that the change was decided on, if that was read. */
  before?: KubeObject | undefined;
  /** By the API server's clock. */
  sentAt: number;
  error: TenureError;
}

const onlyRemovesFinalizers = (patch: object | undefined): boolean =>
  Array.isArray(patch) &&
  (patch as JsonPatchOperation[]).every(({ op, path }) => op === 'remove' && path.startsWith('/metadata/finalizers/'));

const isTenures = ({ metadata }: KubeObject, sentAt: number): boolean =>
  (metadata.managedFields ?? []).some(
    ({ manager, time = '' }) => manager === FIELD_MANAGER && Date.parse(time) >= sentAt - CLOCK_ERROR_MS,
  );

/**
 * Judges a write by the object as it was read afterwards. It returns nothing if the change was made, the write's own
 * error if it was not, and `OutcomeUnknown` otherwise. Kubernetes does not record who removed a finalizer or deleted an
 * object, so those count as made once the finalizer or the object has gone.
 */
export function judgeWrite(write: DoubtfulWrite, read: Lookup<KubeObject>): TenureError | undefined {
  const { change, patch = {}, before, sentAt, error } = write;
  const doubt = (why: string): TenureError => new OutcomeUnknown(error, why);
  const notYet = (): TenureError =>
    mayBeUnderWay(error) ? doubt('the object does not show the change, but the request may still be under way') : error;
  if (read.state === 'unknown') return doubt('the object could not be read afterwards');
  const live = read.state === 'found' ? read.value : undefined;
  if (change.verb === 'create') return !live ? notYet() : isTenures(live, sentAt) ? undefined : error;

  const { uid, resourceVersion, deletedAt } = change.object;
  if (live?.metadata.uid !== uid) {
    const ends = change.verb === 'delete' || (deletedAt !== undefined && onlyRemovesFinalizers(patch));
    return ends ? undefined : doubt('the object has gone');
  }
  if (live.metadata.resourceVersion === resourceVersion) return notYet();
  // The version has changed, so the request's guard will refuse it if it is still under way.
  if (change.verb === 'delete') return live.metadata.deletionTimestamp ? undefined : error;
  if (!showsPatch(live, patch, before)) return doubt('the object has changed, and does not show this change');
  return onlyRemovesFinalizers(patch) || isTenures(live, sentAt)
    ? undefined
    : doubt('the object shows the change, but names another writer');
}
