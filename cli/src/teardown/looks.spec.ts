import type { Evidence } from '@tenure/deletion';
import { Looks } from './looks';

it('shares a look among those that wait for it, and never with one that asks after it has begun', async () => {
  let late: ReturnType<Looks['take']> | undefined;
  const looks: Looks = new Looks(() => {
    late ??= looks.take('a');
    return Promise.resolve({} as Evidence);
  }, 2);
  const [first, second] = await Promise.all([looks.take('a'), looks.take('b')]);
  expect(second).toBe(first);
  expect(first.together).toEqual(['a', 'b']);

  const next = await looks.take('b');
  expect(await late).toBe(next);
  expect(next.evidence).not.toBe(first.evidence);
});
