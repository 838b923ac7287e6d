import { jest } from '@jest/globals';
import { ServerClock } from './server-clock';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

const header = (aheadMs: number) => new Date(Date.now() + aheadMs).toUTCString();

it.each([-300_000, 300_000])('follows a server that is %d ms ahead, to within a second', (aheadMs) => {
  const clock = new ServerClock();
  clock.observe(header(aheadMs), 10);
  expect(Math.abs(clock.now() - Date.now() - aheadMs)).toBeLessThan(1100);
});

it.each([
  ['agrees', () => header(0), 500],
  ['was slow to arrive', () => header(-20_000), 20_500],
  ['has no date', () => undefined, 0],
])('keeps the local time after an answer that %s', (_, date, roundTripMs) => {
  const clock = new ServerClock();
  clock.observe(date(), roundTripMs);
  expect(Math.abs(clock.now() - Date.now())).toBeLessThan(100);
});
