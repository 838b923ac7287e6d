import { setMaxListeners } from 'node:events';
import pWaitFor from 'p-wait-for';

/** Resolves to the first value of `check` that is not `undefined`. An error from `check` ends the wait. */
export async function waitFor<T>(
  check: () => Promise<T | undefined> | T | undefined,
  { withinMs, intervalMs, timeoutError }: { withinMs: number; intervalMs: number; timeoutError: () => Error },
): Promise<T> {
  // p-wait-for adds a listener for each attempt. With its own `timeout` option, Node 20 would print a leak warning.
  const signal = AbortSignal.timeout(Math.ceil(withinMs));
  setMaxListeners(0, signal);
  try {
    return await pWaitFor<T>(
      async () => {
        const value = await check();
        return value === undefined ? false : pWaitFor.resolveWith(value);
      },
      { interval: intervalMs, signal },
    );
  } catch (error) {
    throw error === signal.reason ? timeoutError() : error;
  }
}
