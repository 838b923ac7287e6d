import { setMaxListeners } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { TenureError } from '@tenure/errors';

/** The wait before retry number `attempt` (from 1): doubling, jittered, and never under the server's Retry-After. */
export function backoffMs(attempt: number, error?: TenureError, { baseMs = 250, maxMs = 30_000 } = {}): number {
  const ceiling = Math.min(maxMs, baseMs * 2 ** Math.min(attempt - 1, 20));
  return Math.max(ceiling * (0.75 + Math.random() / 4), Math.min(error?.retryAfterMs ?? 0, 300_000));
}

/** Resolves after `ms`, or as soon as `signal` aborts. Never rejects. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => undefined);
}

export const cancelled = (): TenureError => new TenureError('Transient', 'Cancelled', 'cancelled');

/** Calls `listener` when `signal` aborts, at once if it already has. Returns a function that removes the listener. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  else signal?.addEventListener('abort', listener, { once: true });
  return () => signal?.removeEventListener('abort', listener);
}

/** Stops waiting for `promise` when `signal` aborts. The operation behind it is not cancelled. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    const release = onAbort(signal, () => reject(cancelled()));
    void promise.then(resolve, reject).finally(release);
  });
}

/** An AbortController that also aborts with `parent`. Abort it when done, to remove its listener from the parent. */
export function childController(parent?: AbortSignal): AbortController {
  const child = new AbortController();
  setMaxListeners(0, child.signal);
  const release = onAbort(parent, () => child.abort(parent?.reason));
  onAbort(child.signal, release);
  return child;
}
