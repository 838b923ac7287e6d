import { Notifier } from '@tenure/async';
import { isBug, TenureError } from '@tenure/errors';
import { Quotas } from '@tenure/events';
import { ScopeWatch } from './scope-watch';

/** Runs a scope whose lists succeed and whose watches throw `error`, until `failures` of them have been reported. */
async function failingWatch(error, failures) {
  const stop = new AbortController();
  const [states, errors] = [[], []];
  const failed = new Notifier();
  let watches = 0;
  const client = {
    async *pages() {
      yield { items: [], metadata: { resourceVersion: '1' } };
    },
    watch: () => (watches++, Promise.reject(error)),
  };
  const scope = new ScopeWatch(Quotas, undefined, {
    client,
    preconditions: [],
    sink: () => ({ page() {}, listed() {}, changed() {} }),
    relistMs: 60_000,
    signal: stop.signal,
    onChange: () => states.push(scope.state),
    onError: (each) => errors.push(each) === failures && failed.notify(),
  });
  const running = scope.run();
  await failed.wait(10_000);
  stop.abort();
  await running;
  return { states, errors, watches };
}

it('stays unavailable while its watch is refused, although each list succeeds', async () => {
  const { states, errors } = await failingWatch(new TenureError('Denied', 'Forbidden', 'no'), 2);
  expect(errors).toHaveLength(2);
  expect(states).toMatchObject(['synced', { state: 'unavailable', why: 'no' }]);
});

it('reports a bug at once, and as a bug', async () => {
  const { states, errors, watches } = await failingWatch(new TypeError('oops'), 1);
  expect(watches).toBe(1);
  expect(errors.map(isBug)).toEqual([true]);
  expect(states.at(-1)).toMatchObject({
    why: 'internal error in Tenure: oops',
    remedy: expect.stringContaining('bug'),
  });
});
