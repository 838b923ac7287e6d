import type { ErrorReason } from './reasons';

/** Enough consumers for any one stream, with one replica of each service and one `tenure status`. */
export const CONSUMERS_NEEDED = 32;

/** NATS says that a limit was met, but not which setting that is. */
export const NATS_LIMIT_ADVICE: Partial<Record<ErrorReason, string>> = {
  BusFull: "NATS is full: make room in its account, on its disk or in the stream's max_bytes",
  ConsumerLimit: `the NATS account's max_consumers is too low: Tenure needs ${CONSUMERS_NEEDED}, and up to 4 more for each further replica`,
  StreamLimit: "the NATS account's max_streams is too low: Tenure needs 3 streams",
};
