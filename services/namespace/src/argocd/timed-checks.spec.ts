import { TimedChecks } from './timed-checks';

function checker() {
  let now = 0;
  const checks = new TimedChecks(30_000, { now: () => now });
  return (time, state, bypassCache = false) => {
    now = time;
    return checks.ask('a', bypassCache, async () =>
      state === 'fails' ? Promise.reject(new Error('down')) : { state },
    );
  };
}

it('answers from memory until the check is due, or an edit depends on it', async () => {
  const ask = checker();
  await ask(0, 'open');
  expect((await ask(29_000, 'forbidden')).state).toBe('open');
  expect((await ask(30_000, 'forbidden')).state).toBe('forbidden');
  expect((await ask(30_001, 'open', true)).state).toBe('open');
});

it('checks a new problem again soon, and then ever less often', async () => {
  const ask = checker();
  const times = [0];
  while (times.length < 8) times.push((await ask(times.at(-1), 'forbidden')).recheckAt);
  expect(times).toEqual([0, 2000, 4000, 8000, 16_000, 32_000, 62_000, 92_000]);
});

it('times a refusal anew after a failed check, or a long gap', async () => {
  const ask = checker();
  await ask(0, 'forbidden');
  expect(await ask(10_000, 'forbidden')).toMatchObject({ since: 0 });
  expect(await ask(20_000, 'fails')).toMatchObject({ state: 'forbidden', checkError: { message: 'down' } });
  expect(await ask(30_000, 'forbidden')).toEqual({ state: 'forbidden', since: 30_000, recheckAt: 32_000 });
  expect(await ask(200_000, 'forbidden')).toMatchObject({ since: 200_000 });
});
