/**
 * The reasons of the errors that libraries raise. They are metric labels, so they never change. A service adds its own
 * with `declare module '@tenure/errors'`.
 */
export interface ErrorReasons {
  common: 'Cancelled' | 'Conflict' | 'NotFound' | 'ServerError' | 'Throttled' | 'Timeout' | 'Unreachable';
  /** An error in Tenure's own code. */
  bug: 'Unexpected';
  kubernetes:
    | 'AdmissionRefused'
    | 'BadAnswer'
    | 'CredentialUnusable'
    | 'Expired'
    | 'Forbidden'
    | 'Invalid'
    | 'InvalidName'
    | 'KindMissing'
    | 'NamespaceMissing'
    | 'NamespaceTerminating'
    | 'QuotaExceeded'
    | 'Unauthorized'
    | 'WatchLineTooLong'
    | 'WebhookUnavailable';
  nats:
    | 'BusFull'
    | 'BusRefused'
    | 'BusUnavailable'
    | 'ConsumerLimit'
    | 'ConsumerMissing'
    | 'JetStreamOff'
    | 'MessageMissing'
    | 'MessageTooLarge'
    | 'StreamExists'
    | 'StreamLimit'
    | 'StreamMissing'
    | 'WrongSequence';
  grpc:
    | 'AlreadyExists'
    | 'FailedPrecondition'
    | 'InvalidArgument'
    | 'PermissionDenied'
    | 'Unauthenticated'
    | 'Unimplemented';
  cache: 'Malformed' | 'NotWatched' | 'ViewUnavailable';
  repair: 'LogUnwritable' | 'NoEffect' | 'Refused' | 'RepairBudgetExhausted' | 'RepairContested';
}

export type ErrorReason = ErrorReasons[keyof ErrorReasons];
