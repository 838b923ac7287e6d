import { setImmediate } from 'node:timers/promises';
import { Pipeline } from './pipeline';

it("overlaps different keys up to a bound, and keeps each key's tasks in order", async () => {
  const pipeline = new Pipeline(() => undefined);
  const [running, ended] = [new Set(), []];
  let most = 0;
  const keys = ['a', 'a', 'b', 'a', ...Array.from({ length: 200 }, (_, index) => `key-${index}`)];
  for (const [index, key] of keys.entries()) {
    await pipeline.add(key, async () => {
      expect(running).not.toContain(key);
      most = Math.max(most, running.add(key).size);
      await setImmediate();
      running.delete(key);
      ended.push(index);
    });
  }
  await pipeline.finish();
  expect(ended).toEqual([...keys.keys()]);
  expect(most).toBe(64);
});

it('after a failure starts nothing, waits for what had begun, and throws', async () => {
  const log = [];
  const pipeline = new Pipeline(() => log.push('failed'));
  await pipeline.add('slow', () => setImmediate().then(() => void log.push('slow')));
  await pipeline.add('bad', () => Promise.reject(new Error('refused')));
  await pipeline.add('bad', () => void log.push('late'));
  await expect(pipeline.finish()).rejects.toThrow('refused');
  expect(log).toEqual(['failed', 'slow']);
});
