import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

// `read` returns when this process ends and so closes the pipe. The pause lets servers that write to the folder end first.
const REMOVE_AT_EXIT = 'read _; sleep 0.2; rm -rf -- "$0" || { sleep 2; rm -rf -- "$0"; }';

/** A private folder that does not outlive this process, even one that is killed. */
export class Scratch {
  readonly dir: string;
  private readonly remover;

  constructor(label: string, parent = tmpdir()) {
    mkdirSync(parent, { recursive: true });
    this.dir = join(parent, `tenure-${label}-${randomBytes(6).toString('hex')}`);
    this.remover = spawn('/bin/sh', ['-c', REMOVE_AT_EXIT, this.dir], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
      env: { PATH: '/usr/bin:/bin' },
    });
    this.remover.unref();
    (this.remover.stdin as Socket).unref();
    mkdirSync(this.dir, { mode: 0o700 });
  }

  path(name: string): string {
    return join(this.dir, name);
  }

  /** Writes text as it is and anything else as JSON. Returns the file's path. */
  write(name: string, content: string | object): string {
    writeFileSync(this.path(name), typeof content === 'string' ? content : JSON.stringify(content), { mode: 0o600 });
    return this.path(name);
  }

  async remove(): Promise<void> {
    await rm(this.dir, { recursive: true, force: true, maxRetries: 5 });
    this.remover.kill('SIGKILL');
  }
}

/** Gives `start` a folder to keep, and removes it only if `start` fails. */
export async function inScratch<T>(label: string, start: (scratch: Scratch) => Promise<T>): Promise<T> {
  const scratch = new Scratch(label);
  try {
    return await start(scratch);
  } catch (error) {
    await scratch.remove();
    throw error;
  }
}
