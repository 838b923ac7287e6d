import type { ErrorReason } from './reasons';
import { messageOf, TenureError, type ErrorClass } from './taxonomy';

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

/** Enough consumers for any one stream, with one replica of each service and one `tenure status`. */
export const CONSUMERS_NEEDED = 30;

/** NATS says that a limit was met, but not which setting that is. */
const ADVICE: Partial<Record<ErrorReason, string>> = {
  BusFull: "NATS is full: make room in its account, on its disk or in the stream's max_bytes",
  ConsumerLimit: `the NATS account's max_consumers is too low: Tenure needs ${CONSUMERS_NEEDED}, and 3 more for each further replica`,
  StreamLimit: "the NATS account's max_streams is too low: Tenure needs 3 streams",
};

function judge(code: number | undefined, message: string): [ErrorClass, ErrorReason] {
  const byCode = BY_JETSTREAM_CODE[code ?? -1];
  if (byCode) return byCode;
  if (/no message found|message not found/i.test(message)) return ['Gone', 'MessageMissing'];
  if (/authorization violation|authentication|permissions violation/i.test(message)) return ['Denied', 'BusRefused'];
  if (/maximum bytes exceeded|no space left/i.test(message)) return ['Denied', 'BusFull'];
  if (/max_payload/i.test(message)) return ['Terminal', 'MessageTooLarge'];
  return ['Transient', 'BusUnavailable'];
}

/** `action` says what was tried, such as `reach NATS at 127.0.0.1:4222`. */
export function classifyNats(action: string, error: unknown): TenureError {
  if (error instanceof TenureError) return error;
  const { code } = Object(error) as { code?: unknown };
  const status = typeof code === 'number' ? code : undefined;
  const message = messageOf(error);
  const [errorClass, reason] = judge(status, message);
  const advice = ADVICE[reason];
  const words = `cannot ${action}: ${message}`;
  return new TenureError(errorClass, reason, advice ? `${advice} (${words})` : words, { code: status, cause: error });
}
