import { randomBytes } from 'node:crypto';
import { pause } from '@tenure/async';

/** Retries `check` until it neither throws nor returns `false`, and gives its value. Past the deadline, throws its last failure. */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeout = Number(process.env.TENURE_TEST_WAIT_MS ?? 60_000), interval = 100 } = {},
): Promise<T> {
  const unmet = new Error(`still false: ${check}`);
  const deadline = performance.now() + timeout;
  for (;;) {
    const startedAt = performance.now();
    try {
      const value = await check();
      if (value === false) throw unmet;
      return value;
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    // A costly check, such as one that runs the command, is repeated less often.
    await pause(Math.min(2000, Math.max(interval, performance.now() - startedAt)));
  }
}

export const uniqueName = (prefix = 'test') => `${prefix}-${randomBytes(4).toString('hex')}`;
