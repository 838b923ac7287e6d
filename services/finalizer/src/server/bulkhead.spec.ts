import { jest } from '@jest/globals';
import { Bulkhead, Crowded } from './bulkhead';
import { Outage } from './refusals';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

const outage = new Outage('Transient', 'Timeout', 'no answer', '');
const after = (ms, error?) => () =>
  new Promise((resolve, reject) => setTimeout(() => (error ? reject(error) : resolve('done')), ms));

/** Collects each call's result or error, as it comes. */
function send(bulkhead, count, work) {
  const results = [];
  const keep = (result) => results.push(result);
  for (let index = 0; index < count; index++) bulkhead.pass(work).then(keep, keep);
  return results;
}

it('turns nobody away while the line moves, however long it is', async () => {
  const results = send(new Bulkhead(2), 20, after(900));
  await jest.advanceTimersByTimeAsync(8999);
  expect(results).toHaveLength(18);
  await jest.advanceTimersByTimeAsync(1);
  expect(results).toEqual(Array(20).fill('done'));
});

it('turns the waiting away after a second of silence, and latecomers at once', async () => {
  const bulkhead = new Bulkhead(2);
  const results = send(bulkhead, 5, after(5000, outage));
  await jest.advanceTimersByTimeAsync(1000);
  expect(results).toEqual(Array(3).fill(expect.any(Crowded)));
  await expect(bulkhead.pass(after(0))).rejects.toBeInstanceOf(Crowded);
});

it('lets one call at a time try during an outage, tells the others of it, and opens again at an answer', async () => {
  const bulkhead = new Bulkhead(4);
  await expect(bulkhead.pass(() => Promise.reject(outage))).rejects.toBe(outage);
  const during = send(bulkhead, 3, after(5000));
  await jest.advanceTimersByTimeAsync(200);
  expect(during).toEqual([outage, outage]);
  await jest.advanceTimersByTimeAsync(4800);
  const later = send(bulkhead, 4, after(5000));
  await jest.advanceTimersByTimeAsync(5000);
  expect(later).toEqual(Array(4).fill('done'));
});

it("keeps one object's refusal from the others", async () => {
  const bulkhead = new Bulkhead(1);
  send(bulkhead, 1, after(100, new Error('refused')));
  const results = send(bulkhead, 1, after(100));
  await jest.advanceTimersByTimeAsync(200);
  expect(results).toEqual(['done']);
});
