import { classify, isBug, messageOf, TenureError } from './taxonomy';

const PLAIN_WORDS: Record<string, string> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'connection reset',
  EPIPE: 'connection reset',
  ENOTFOUND: 'no such host',
  EAI_AGAIN: 'the name could not be resolved',
  EHOSTUNREACH: 'no route to host',
  ENETUNREACH: 'no route to host',
  ETIMEDOUT: 'connection timed out',
};

export function systemCode(error: unknown): string | undefined {
  return typeof error === 'object' && error !== null && 'code' in error ? String(error.code) : undefined;
}

/** A failure below the protocol: `peer` never answered. */
export function classifySocket(peer: string, error: unknown): TenureError {
  if (error instanceof TenureError || isBug(error)) return classify(error);
  const words = PLAIN_WORDS[systemCode(error) ?? ''] ?? messageOf(error);
  return new TenureError('Transient', 'Unreachable', `cannot reach ${peer}: ${words}`, { cause: error });
}
