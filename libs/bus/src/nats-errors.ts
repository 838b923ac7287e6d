import { JetStreamError } from '@nats-io/jetstream';
import {
  AuthorizationError,
  InvalidArgumentError,
  NoRespondersError,
  PermissionViolationError,
  ProtocolError,
  UserAuthenticationExpiredError,
} from '@nats-io/transport-node';
import {
  classify,
  isBug,
  messageOf,
  NATS_LIMIT_ADVICE,
  TenureError,
  type ErrorClass,
  type ErrorReason,
} from '@tenure/errors';

const BY_JETSTREAM_CODE: Record<number, [ErrorClass, ErrorReason]> = {
  10002: ['Denied', 'BusFull'],
  10014: ['Gone', 'ConsumerMissing'],
  10023: ['Denied', 'BusFull'],
  10026: ['Denied', 'ConsumerLimit'],
  10027: ['Denied', 'StreamLimit'],
  10037: ['Gone', 'MessageMissing'],
  10043: ['Gone', 'MessageMissing'],
  10047: ['Denied', 'BusFull'],
  10054: ['Terminal', 'MessageTooLarge'],
  10058: ['Conflict', 'StreamExists'],
  10059: ['Gone', 'StreamMissing'],
  10071: ['Conflict', 'WrongSequence'],
  10164: ['Conflict', 'WrongSequence'],
};

/** The client wraps the errors of a request, so a test must also look at their causes. */
const hasCause = (error: unknown, test: (cause: Error) => boolean): boolean =>
  error instanceof Error && (test(error) || hasCause(error.cause, test));

const isRefusal = (error: Error): boolean =>
  error instanceof AuthorizationError ||
  error instanceof UserAuthenticationExpiredError ||
  error instanceof PermissionViolationError ||
  // The client has no class for a credential that was revoked.
  (error instanceof ProtocolError && /authentication/i.test(error.message));

/** The client raises this class for any bad argument, so only the text tells that the payload was too large. */
const isTooLarge = (error: Error): boolean =>
  error instanceof InvalidArgumentError && error.message.includes('max_payload');

/** Whether nothing listened to a request. For a pull from a consumer, the client reports that as status 503. */
export const hasNoResponders = (error: unknown): boolean =>
  hasCause(
    error,
    (cause) =>
      cause instanceof NoRespondersError || (cause instanceof JetStreamError && 'code' in cause && cause.code === 503),
  );

function judge(error: unknown, code: number | undefined): [ErrorClass, ErrorReason] {
  const byCode = BY_JETSTREAM_CODE[code ?? -1];
  if (byCode) return byCode;
  if (hasCause(error, isRefusal)) return ['Denied', 'BusRefused'];
  if (hasCause(error, isTooLarge)) return ['Terminal', 'MessageTooLarge'];
  // JetStream has one code for every failure to store a message, so only the text tells that the store is full.
  if (/maximum bytes exceeded|no space left/i.test(messageOf(error))) return ['Denied', 'BusFull'];
  return ['Transient', 'BusUnavailable'];
}

/**
 * `action` says what was tried, such as `reach NATS at 127.0.0.1:4222`. This is not in `libs/errors`, because every
 * command loads that library and few need the NATS client.
 */
export function classifyNats(action: string, error: unknown): TenureError {
  if (error instanceof TenureError || isBug(error)) return classify(error);
  const { code } = Object(error) as { code?: unknown };
  const status = typeof code === 'number' ? code : undefined;
  const message = messageOf(error);
  const [errorClass, reason] = judge(error, status);
  const advice = NATS_LIMIT_ADVICE[reason];
  const words = `cannot ${action}: ${message}`;
  return new TenureError(errorClass, reason, advice ? `${advice} (${words})` : words, { code: status, cause: error });
}
