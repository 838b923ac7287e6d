import { setImmediate as settled } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { newRequest, WorkQueue } from './queue';

/** `started` shows each run as its key and the traces of the requests that were merged into it. */
function queueOf(concurrency, { instant = false } = {}) {
  const started = [];
  const finishers = new Map();
  const run = ({ key, traceparents }) =>
    new Promise((finish) => {
      started.push(`${key}:${traceparents.toSorted().join('')}`);
      if (instant) finish();
      else finishers.set(key, finish);
    });
  const queue = new WorkQueue({ concurrency, run, onProgress() {}, signal: new AbortController().signal });
  const add = (key, priority, trace = '') => queue.add(newRequest(key, { traceparents: [trace] }), priority);
  const finish = async (key) => (await settled(), finishers.get(key)(), settled());
  return { queue, add, started, finish };
}

afterEach(() => jest.useRealTimers());

it('never runs a key twice at once, and merges what comes meanwhile into one more run', async () => {
  const { add, started, finish } = queueOf(4);
  for (const trace of ['a', 'b', 'c']) add('key', 'event', trace);
  await settled();
  expect(started).toEqual(['key:a']);
  await finish('key');
  expect(started).toEqual(['key:a', 'key:bc']);
});

it('runs events ahead of the resync, and promotes a resynced key that an event asks for', async () => {
  const { add, started, finish } = queueOf(1);
  for (const key of ['first', 'resynced', 'promoted']) add(key, 'bulk', 'r');
  add('promoted', 'event', 'e');
  await finish('first');
  await finish('promoted');
  expect(started).toEqual(['first:r', 'promoted:er', 'resynced:r']);
});

it('keeps room for an event however many background keys hang', async () => {
  const { add, started } = queueOf(8);
  for (let index = 0; index < 100; index++) add(`old-${index}`, index % 2 ? 'bulk' : 'blocked');
  add('new', 'event');
  await settled();
  expect(started).toContain('new:');
  expect(started).toHaveLength(5);
});

it('retries twenty blocked keys a second, after a burst of as many', async () => {
  jest.useFakeTimers();
  const { add, started } = queueOf(8, { instant: true });
  for (let index = 0; index < 100; index++) add(`blocked-${index}`, 'blocked');
  await jest.advanceTimersByTimeAsync(0);
  expect(started).toHaveLength(20);
  await jest.advanceTimersByTimeAsync(1010);
  expect(started).toHaveLength(40);
});

it("cancels a key's timer when the key runs, and keeps only its latest timer", async () => {
  jest.useFakeTimers();
  const { queue, add } = queueOf(1, { instant: true });
  const fired = [];
  for (const key of ['runs', 'waits', 'waits']) queue.after(key, 100, () => fired.push(key));
  add('runs', 'event');
  await jest.advanceTimersByTimeAsync(200);
  expect(fired).toEqual(['waits']);
});
