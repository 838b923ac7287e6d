import { pipeline } from 'node:stream';
import split from 'split2';
import { TenureError } from '@tenure/errors';

/** etcd stores at most 1.5 MiB per object by default; as JSON that can be a few times larger. */
const WATCH_LINE_LIMIT = 8 * 1024 * 1024;

/** The lines of a watch. Only one is read ahead, since a tenant can make each a megabyte long. */
export async function* splitLines(body: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const lines = split('\n', (line) => line.trim() || undefined, {
    maxLength: WATCH_LINE_LIMIT,
    readableHighWaterMark: 1,
  });
  try {
    // A failure of either stream is thrown by the iteration, so the callback has nothing to do.
    yield* pipeline(body, lines, () => {});
  } catch (error) {
    if (!('overflow' in lines && lines.overflow)) throw error;
    throw new TenureError('Transient', 'WatchLineTooLong', `a watch event is over ${WATCH_LINE_LIMIT} characters long`);
  }
}
