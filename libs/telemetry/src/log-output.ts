import type { Writable } from 'node:stream';
import { messageOf, systemCode, TenureError } from '@tenure/errors';

const STALL_MS = 10_000;
const BACKLOG_BYTES = 32 * 1024 * 1024;

const PLAIN_WORDS: Record<string, string> = { EPIPE: 'its reader has gone', ENOSPC: 'no space is left on its device' };

/**
 * The destination of log lines. Unlike pino's own, it never blocks the process on a full pipe. It fails permanently at
 * a write error, or when its reader stops reading or falls too far behind.
 */
export class LogOutput {
  private failure: TenureError | undefined;
  private sent = 0;
  private written = 0;
  private stall: NodeJS.Timeout | undefined;
  private readonly waiting: { upTo: number; done: (error?: Error) => void }[] = [];

  constructor(
    private readonly stream: Writable,
    private readonly onFailure: (error: Error) => void,
    private readonly stallMs = STALL_MS,
  ) {
    // A failed write is also reported to its callback.
    stream.on('error', () => undefined);
  }

  write(line: string): void {
    if (this.stream.writableLength > BACKLOG_BYTES) this.fail('its reader is more than 32 MiB behind');
    if (this.failure) return;
    this.sent++;
    this.stall ??= setTimeout(() => this.fail(`nothing has read it for ${this.stallMs / 1000} s`), this.stallMs);
    this.stream.write(line, (error) =>
      error ? this.fail(PLAIN_WORDS[systemCode(error) ?? ''] ?? messageOf(error)) : this.advance(),
    );
  }

  /** Calls `done` once every line so far has left the process, or with the reason why it cannot. */
  flush(done: (error?: Error) => void): void {
    if (this.failure || this.written === this.sent) done(this.failure);
    else this.waiting.push({ upTo: this.sent, done });
  }

  private advance(): void {
    this.written++;
    while ((this.waiting[0]?.upTo ?? Infinity) <= this.written) this.waiting.shift()?.done();
    if (this.written < this.sent) return void this.stall?.refresh();
    clearTimeout(this.stall);
    this.stall = undefined;
  }

  private fail(why: string): void {
    if (this.failure) return;
    this.failure = new TenureError('Terminal', 'LogUnwritable', `cannot write the log: ${why}`);
    clearTimeout(this.stall);
    this.onFailure(this.failure);
    for (const { done } of this.waiting.splice(0)) done(this.failure);
  }
}
