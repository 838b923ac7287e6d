import { jest } from '@jest/globals';
import { Notifier } from './notifier';

it('a wait without end outlasts the longest timer that Node can set', async () => {
  jest.useFakeTimers();
  const notifier = new Notifier();
  const waited = notifier.wait(Infinity);
  await jest.advanceTimersByTimeAsync(2 ** 32);
  jest.useRealTimers();
  notifier.notify();
  expect(await waited).toBe(true);
});

it('keeps a notification that comes while nobody waits, for one wait', async () => {
  const notifier = new Notifier();
  notifier.notify();
  expect([await notifier.wait(1), await notifier.wait(1)]).toEqual([true, false]);
});
