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

  /** Whether it has one of these reasons. */
  is(...reasons: ErrorReason[]): boolean {
    return reasons.includes(this.reason);
  }
}

/** A mistake that only the user can mend. It ends the command with one line, and is never retried. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}

export function messageOf(error: unknown): string {
  return typeof error === 'object' && error !== null && 'message' in error ? String(error.message) : String(error);
}

/** An error that its edge did not recognise is Transient: retrying is the one safe guess. */
export function classify(error: unknown): TenureError {
  return error instanceof TenureError
    ? error
    : new TenureError('Transient', 'Unexpected', messageOf(error), { cause: error });
}
