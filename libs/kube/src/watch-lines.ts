import { TenureError } from '@tenure/errors';

/** etcd stores at most 1.5 MiB per object by default; as JSON that can be a few times larger. */
export const WATCH_LINE_LIMIT = 8 * 1024 * 1024;

const NEWLINE = 0x0a;

/**
 * Splits a watch into lines. It splits on bytes, so a character cut between two chunks is whole again before it is
 * decoded. Node's `readline` cannot be used: it has no size limit, and gives an unfinished last line as if it were
 * whole. `split2` does the latter too, and takes 40 times the processor time on lines of 1 MiB, which a tenant can cause.
 */
export async function* splitLines(chunks: AsyncIterable<Buffer>, limit = WATCH_LINE_LIMIT): AsyncGenerator<string> {
  let held: Buffer[] = [];
  let size = 0;
  const hold = (part: Buffer): void => {
    size += part.length;
    if (size > limit)
      throw new TenureError('Transient', 'WatchLineTooLong', `a watch event is over the limit of ${limit} bytes`);
    held.push(part);
  };
  for await (const chunk of chunks) {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      hold(chunk.subarray(start, end));
      const line = Buffer.concat(held).toString('utf8');
      [held, size, start] = [[], 0, end + 1];
      if (line.trim() !== '') yield line;
    }
    hold(chunk.subarray(start));
  }
  // An unfinished line is dropped: the watch resumes from the last whole event, and gets it again.
}
