import { randomBytes } from 'node:crypto';
import { pause } from '@tenure/async';

/** Retries `check` until it neither throws nor returns `false`, and gives its value. Past the deadline, throws its last failure. */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeout = Number(process.env.TENURE_TEST_WAIT_MS ?? 60_000), interval = 100 } = {},
): Promise<T> {
  const unmet = new Error(`still false: ${check}`);
  const firstAt = performance.now();
  for (;;) {
    const startedAt = performance.now();
    try {
      const value = await check();
      if (value === false) throw unmet;
      return value;
    } catch (error) {
      if (performance.now() > firstAt + timeout) throw error;
    }
    // A check is repeated less often if it is costly, as running the command is, or has been failing for long.
    const now = performance.now();
    await pause(Math.min(2000, Math.max(interval, now - startedAt, Math.min(750, (now - firstAt) / 8))));
  }
}

export const uniqueName = (prefix = 'test') => `${prefix}-${randomBytes(4).toString('hex')}`;
