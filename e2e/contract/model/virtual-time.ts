import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';

/**
 * Replaces this process's clocks, and the timer behind `pause`, for good. Time then stands still while there is work
 * to do, and jumps to the end of the next pause when there is none. Nothing in the process may wait for real I/O.
 */
export function useVirtualTime() {
  const [epoch, realNow] = [Date.now(), performance.now()];
  let elapsed = 0;
  const waiting: { at: number; wake: () => void }[] = [];
  let isScheduled = false;
  const advance = () => {
    isScheduled = false;
    const next = waiting.shift();
    if (!next) return;
    elapsed = next.at;
    next.wake();
    schedule();
  };
  const schedule = () => {
    if (!isScheduled) setImmediate(advance);
    isScheduled = true;
  };
  Date.now = () => epoch + elapsed;
  performance.now = () => realNow + elapsed;
  timers.setTimeout = ((ms = 0, value: unknown, { signal }: { signal?: AbortSignal } = {}) =>
    new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const timer = { at: elapsed + Math.max(1, Math.ceil(ms)), wake: () => resolve(value) };
      waiting.splice(waiting.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
      signal?.addEventListener('abort', () => reject(signal.reason), { once: true });
      schedule();
    })) as typeof timers.setTimeout;
  syncBuiltinESMExports();
}
