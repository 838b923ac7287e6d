import { Writable } from 'node:stream';
import { promisify } from 'node:util';
import { setImmediate } from 'node:timers/promises';
import { LogOutput } from './log-output';

/** An output whose reader takes a line only when the test says so. */
function held(stallMs?: number) {
  const [unread, failures] = [[], []];
  const stream = new Writable({ write: (_chunk, _encoding, done) => void unread.push(done) });
  const output = new LogOutput(stream, ({ message }) => failures.push(message), stallMs);
  return { output, failures, read: (error?) => unread.shift()(error), flush: promisify(output.flush.bind(output)) };
}

it('is flushed once the earlier lines are read, whatever was logged later', async () => {
  const { output, read, flush } = held();
  output.write('a');
  const flushed = flush().then(() => 'flushed');
  output.write('b');
  expect(await Promise.race([flushed, setImmediate('waiting')])).toBe('waiting');
  read();
  expect(await flushed).toBe('flushed');
  read();
});

it.each([
  ['its reader has gone', ({ read }) => read(Object.assign(new Error(), { code: 'EPIPE' }))],
  ['nothing has read it for 0.05 s', () => undefined],
  ['its reader is more than 32 MiB behind', ({ output }) => [2 ** 25, 1].map((size) => output.write('x'.repeat(size)))],
])('fails once, and for good, when %s', async (why, cause) => {
  const log = held(50);
  log.output.write('a');
  const flushed = log.flush();
  cause(log);
  await expect(flushed).rejects.toThrow(why);
  log.output.write('b');
  await expect(log.flush()).rejects.toThrow(why);
  expect(log.failures).toEqual([`cannot write the log: ${why}`]);
});
