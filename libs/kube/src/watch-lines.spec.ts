import { Readable } from 'node:stream';
import { splitLines } from './watch-lines';

async function split(chunks) {
  const lines = [];
  for await (const line of splitLines(Readable.from(chunks))) lines.push(line);
  return lines;
}

it('skips blank lines, and applies its limit to each line by itself', async () => {
  const line = 'x'.repeat(5_000_000);
  expect(await split([`${line}\n\n \n`, `${line}\n`].map((text) => Buffer.from(text)))).toHaveLength(2);
});

it('passes on the failure of a connection, and not the line that it cut', async () => {
  const reset = new Error('reset');
  function* cut() {
    yield Buffer.from('{"type":');
    throw reset;
  }
  await expect(split(cut())).rejects.toBe(reset);
});

it('refuses a line that never ends', async () => {
  function* endless() {
    for (;;) yield Buffer.alloc(65_536, 'x');
  }
  await expect(split(endless())).rejects.toMatchObject({ reason: 'WatchLineTooLong' });
});
