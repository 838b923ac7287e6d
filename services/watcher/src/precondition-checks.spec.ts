import { kindServed } from './precondition-checks';

const HOUR_MS = 3_600_000;
const waitsOf = (getsEvents: boolean) => {
  const { retryMs } = kindServed({}, {}, () => getsEvents, HOUR_MS);
  return [1, 2, 3, 4, 5, 6].map((attempt) => retryMs(attempt));
};

it("asks discovery five more times within 5 s of a CRD's event, and then waits for the next event", () => {
  const waits = waitsOf(true);
  expect(waits.pop()).toBe(HOUR_MS);
  expect(waits.reduce((sum, each) => sum + each)).toBeLessThan(5000);
});

it('asks discovery every 3 s if it may not watch CRDs', () => {
  expect(waitsOf(false)).toEqual(Array(6).fill(3000));
});
