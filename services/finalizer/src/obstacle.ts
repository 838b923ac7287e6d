import { TenureError, type ErrorClass, type ErrorDetails, type ErrorReason } from '@tenure/errors';
import { asParagraph, type NextStep } from '@tenure/findings';

/**
 * Why a deletion cannot go ahead. Its message goes into a condition, so it is the same for as long as the cause is: it
 * holds no time, duration or local port.
 */
export class Obstacle extends TenureError {
  constructor(
    errorClass: ErrorClass,
    reason: ErrorReason,
    message: string,
    /** What would remove the cause. Forcing the deletion is always offered after it. */
    readonly advice: string | NextStep,
    details?: ErrorDetails,
  ) {
    super(errorClass, reason, message, details);
  }

  get adviceText(): string {
    return typeof this.advice === 'string' ? this.advice : asParagraph([this.advice]);
  }
}

/** A Kubernetes read that the decision needs, and that gave no answer. */
export function unreadable(error: TenureError): TenureError {
  if (error.errorClass === 'Transient') return error;
  const advice =
    error.reason === 'KindMissing'
      ? 'Restore the missing CRD.'
      : error.errorClass === 'Denied'
        ? 'Grant Tenure the right that the message names.'
        : 'Correct the object that the message names.';
  // Never Gone, which would be taken for the target's own absence.
  const errorClass = error.errorClass === 'Terminal' ? 'Terminal' : 'Denied';
  return new Obstacle(errorClass, 'Unreadable', error.message, advice, { cause: error });
}
