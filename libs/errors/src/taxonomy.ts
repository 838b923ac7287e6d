import type { ErrorReason } from './reasons';

/**
 * Errors are classed by what happens next.
 *
 * - `Gone`: skip the item, or count its deletion as done.
 * - `Conflict`: read live and decide again at once, a few times, then back off.
 * - `Pending`: wait for the event that brings what is missing.
 * - `Transient`: back off; a finding if it lasts.
 * - `Denied`: a finding, and another try about every minute.
 * - `Terminal`: a finding, and no retry until the object or the configuration changes.
 */
export type ErrorClass = 'Gone' | 'Conflict' | 'Pending' | 'Transient' | 'Denied' | 'Terminal';

export interface ErrorDetails {
  cause?: unknown;
  /** The status that a server answered with: HTTP, gRPC or JetStream. */
  code?: number;
  retryAfterMs?: number;
}

export class TenureError extends Error {
  override readonly name = 'TenureError';
  readonly code: number | undefined;
  readonly retryAfterMs: number | undefined;

  constructor(
    readonly errorClass: ErrorClass,
    readonly reason: ErrorReason,
    message: string,
    details: ErrorDetails = {},
  ) {
    super(message, { cause: details.cause });
    this.code = details.code;
    this.retryAfterMs = details.retryAfterMs;
  }

  /** Whether the error has one of these reasons. */
  is(...reasons: ErrorReason[]): boolean {
    return reasons.includes(this.reason);
  }
}

/** A mistake that only the user can correct. It ends the command with one line, and is never retried. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}

export function messageOf(error: unknown): string {
  return typeof error === 'object' && error !== null && 'message' in error ? String(error.message) : String(error);
}

const BUG_NAMES = ['TypeError', 'RangeError', 'ReferenceError'];

/**
 * Whether an error, classified or not, comes from a mistake in Tenure's own code. Node and libraries raise the same
 * classes for real faults, such as a token that is not a valid header value, but give those a `code`.
 */
export function isBug(error: unknown): boolean {
  if (error instanceof TenureError) return error.is('Unexpected') && isBug(error.cause);
  const { name = '', code } = Object(error) as { name?: string; code?: unknown };
  return BUG_NAMES.includes(name) && (code === undefined || code === 'ERR_INVALID_ARG_TYPE');
}

/** An error that no other classifier has recognised is Transient, because retrying is the only safe guess. */
export function classify(error: unknown): TenureError {
  if (error instanceof TenureError) return error;
  const message = isBug(error) ? `internal error in Tenure: ${messageOf(error)}` : messageOf(error);
  return new TenureError('Transient', 'Unexpected', message, { cause: error });
}
