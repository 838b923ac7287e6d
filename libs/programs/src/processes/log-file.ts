import { closeSync, existsSync, fstatSync, openSync, readSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';

/** Follows a file that another process appends to. What was read stays available once the file is gone. */
export class LogFile {
  private readonly whole: string[] = [];
  private readonly parsed: object[] = [];
  private readonly decoder = new StringDecoder();
  private unfinished = '';
  private offset = 0;
  private parsedLines = 0;

  constructor(readonly path: string) {}

  /** Every finished line so far. */
  lines(): readonly string[] {
    if (!existsSync(this.path)) return this.whole;
    const file = openSync(this.path, 'r');
    try {
      const fresh = Buffer.alloc(Math.max(0, fstatSync(file).size - this.offset));
      const size = readSync(file, fresh, 0, fresh.length, this.offset);
      this.offset += size;
      const lines = (this.unfinished + this.decoder.write(fresh.subarray(0, size))).split('\n');
      this.unfinished = lines.pop() ?? '';
      for (const line of lines) this.whole.push(line);
      return this.whole;
    } finally {
      closeSync(file);
    }
  }

  /** The lines that are JSON objects. */
  records(): object[] {
    for (const line of this.lines().slice(this.parsedLines)) {
      try {
        if (line.startsWith('{')) this.parsed.push(JSON.parse(line) as object);
      } catch {
        // A line cut short by a kill is still in `lines`.
      }
    }
    this.parsedLines = this.whole.length;
    return [...this.parsed];
  }

  tail(count = 20): string {
    return [...this.lines().slice(-count), this.unfinished].join('\n').trim();
  }
}
