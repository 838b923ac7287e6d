import { jest } from '@jest/globals';
import { TenureError } from '@tenure/errors';

// Jest's fake timers do not reach the timers that `pause` imports.
jest.unstable_mockModule('node:timers/promises', () => ({
  setTimeout: (ms, _value, { signal }) =>
    new Promise((resolve) => {
      const end = () => {
        signal.removeEventListener('abort', end);
        resolve();
      };
      setTimeout(end, signal.aborted ? 0 : ms);
      signal.addEventListener('abort', end);
    }),
}));
const { Election } = await import('./lease');

let lease;
let versions;

function store(spec) {
  return (lease = { metadata: { resourceVersion: String(++versions) }, spec });
}

/** Runs an election against one Lease in memory, which has the API server's rules for conflicts. */
function candidate(name) {
  const stop = new AbortController();
  const self = { stop: () => stop.abort(), cutOff: false, leadership: undefined, errors: [] };
  const conflict = new TenureError('Conflict', 'Conflict', 'conflict');
  const call = (answer) => async (_resource, _id, body) => {
    if (self.cutOff) throw new TenureError('Transient', 'Unreachable', 'unreachable');
    return answer(body);
  };
  const client = {
    withOwnLimits: () => client,
    get: call(() => lease ?? Promise.reject(new TenureError('Gone', 'NotFound', 'not found'))),
    apply: call(({ spec }) => (lease ? Promise.reject(conflict) : store(spec))),
    patch: call((patch) => {
      if (!Array.isArray(patch))
        return patch.metadata.resourceVersion === lease.metadata.resourceVersion
          ? store(patch.spec)
          : Promise.reject(conflict);
      if (patch.some(({ op, value }) => op === 'test' && value !== lease.spec.holderIdentity)) throw conflict;
      return store({ ...lease.spec, holderIdentity: patch.at(-1).value });
    }),
  };
  void new Election(client, { namespace: 'tenure', name: 'watcher' }, name).serve(
    stop.signal,
    (error) => error && self.errors.push(error.reason),
    (leadership) => {
      self.leadership = leadership;
      return new Promise((resolve) => leadership.signal.addEventListener('abort', resolve));
    },
  );
  return self;
}

const leading = (...candidates) => candidates.map(({ leadership }) => leadership?.holds() ?? false);
const pass = (seconds) => jest.advanceTimersByTimeAsync(seconds * 1000);

beforeEach(() => {
  jest.useFakeTimers();
  [lease, versions] = [undefined, 0];
});
afterEach(() => jest.useRealTimers());

it('elects one of two candidates, which keeps the Lease by renewing it', async () => {
  const [a, b] = [candidate('a'), candidate('b')];
  await pass(60);
  expect(leading(a, b)).toEqual([true, false]);
  expect(b.errors).toEqual([]);
});

it('hands over within a second when the leader stops', async () => {
  const [a, b] = [candidate('a'), candidate('b')];
  await pass(0.5);
  a.stop();
  await pass(1);
  expect(leading(a, b)).toEqual([false, true]);
});

it('ends the leadership of a holder that is cut off, before the standby takes over', async () => {
  const [a, b] = [candidate('a'), candidate('b')];
  await pass(0.1);
  a.cutOff = true;
  await pass(7);
  expect(leading(a, b)).toEqual([true, false]);
  await pass(1.5);
  expect(leading(a, b)).toEqual([false, false]);
  await pass(4);
  expect(leading(a, b)).toEqual([false, true]);
});

it('steps down when another has taken the Lease, and does not release it', async () => {
  const a = candidate('a');
  await pass(0.1);
  store({ holderIdentity: 'other', leaseDurationSeconds: 10 });
  await pass(3);
  expect(leading(a)).toEqual([false]);
  expect(lease.spec.holderIdentity).toBe('other');
});

it("waits out a Lease on its own clock, however old the holder's renewTime is", async () => {
  store({ holderIdentity: 'other', leaseDurationSeconds: 10, renewTime: '2001-01-01T00:00:00.000000Z' });
  const a = candidate('a');
  await pass(9);
  expect(leading(a)).toEqual([false]);
  await pass(3);
  expect(leading(a)).toEqual([true]);
});
