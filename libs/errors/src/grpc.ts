import { quote } from '@tenure/text';
import type { ErrorReason } from './reasons';
import { classify, isBug, messageOf, TenureError, type ErrorClass } from './taxonomy';

const BY_CODE: Record<number, [ErrorClass, ErrorReason]> = {
  3: ['Terminal', 'InvalidArgument'],
  4: ['Transient', 'Timeout'],
  5: ['Gone', 'NotFound'],
  6: ['Conflict', 'AlreadyExists'],
  7: ['Denied', 'PermissionDenied'],
  8: ['Transient', 'Throttled'],
  9: ['Terminal', 'FailedPrecondition'],
  12: ['Terminal', 'Unimplemented'],
  14: ['Transient', 'Unreachable'],
  16: ['Denied', 'Unauthenticated'],
};

/** `action` says what was tried, such as `delete Temporal namespace orders`. */
export function classifyGrpc(action: string, error: unknown): TenureError {
  if (error instanceof TenureError || isBug(error)) return classify(error);
  const { code, details } = Object(error) as { code?: unknown; details?: unknown };
  const status = typeof code === 'number' ? code : undefined;
  const [errorClass, reason] = BY_CODE[status ?? -1] ?? ['Transient', 'ServerError'];
  const words = quote(typeof details === 'string' && details !== '' ? details : messageOf(error));
  return new TenureError(errorClass, reason, `cannot ${action}: ${words}`, { code: status, cause: error });
}
