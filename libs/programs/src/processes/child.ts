import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '@tenure/errors';
import { LogFile } from './log-file';
import { waitFor } from './wait-for';

// The program takes over the shell's pid. A subshell waits on a pipe from this process, and kills the whole process
// group when the pipe closes, even after SIGKILL. The subshell is in that group, so it cannot hit a reused pid.
const LIFELINE = '(read _ <&3; kill -s KILL 0) & exec "$0" "$@" 3<&-';

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface ChildOptions {
  /** Names the process in errors and names its log file, so it must be unique within `dir`. */
  name: string;
  command: string;
  args: string[];
  /** The process's working, home and temporary folder. */
  dir: string;
  /** The process inherits only PATH, so no proxy, exporter or credential leaks in. */
  env?: NodeJS.ProcessEnv | undefined;
  /** A line that the process logs once it is ready, or a check. A check that throws means "not yet". */
  ready?: RegExp | (() => Promise<unknown>) | undefined;
  readyWithinMs?: number | undefined;
}

/** A process that cannot outlive this one. It can be started again after it ends, with the same arguments and log. */
export class Child {
  readonly name: string;
  readonly log: LogFile;
  /** How the process last ended, or `undefined` while it runs. */
  exit: Exit | undefined;
  /** Resolves when the process ends. */
  exited: Promise<Exit> = Promise.resolve({ code: null, signal: null });
  private process: ChildProcess | undefined;

  constructor(private readonly options: ChildOptions) {
    this.name = options.name;
    this.log = new LogFile(join(options.dir, `${options.name}.log`));
  }

  get pid(): number | undefined {
    return this.process?.pid;
  }

  get running(): boolean {
    return this.process !== undefined && this.exit === undefined;
  }

  /** Resolves once the process is ready. If it ends or takes too long, nothing is left running and the error quotes its log. */
  async start(): Promise<this> {
    if (this.running) return this;
    const earlierLines = this.log.lines().length;
    this.spawn();
    const { ready } = this.options;
    try {
      if (ready instanceof RegExp)
        await this.until(() =>
          this.log
            .lines()
            .slice(earlierLines)
            .some((line) => ready.test(line)),
        );
      else if (ready) await this.until(ready);
    } catch (error) {
      await this.kill();
      throw error;
    }
    return this;
  }

  /** Waits for `check` to give a truthy value, for as long as the process lives. */
  async until(check: () => unknown, withinMs = this.options.readyWithinMs ?? 90_000): Promise<void> {
    let why = '';
    const attempt = async (): Promise<true | undefined> => {
      try {
        if (await check()) return true;
      } catch (error) {
        why = ` (${messageOf(error)})`;
      }
      if (this.exit)
        throw this.failure(`ended with ${this.exit.signal ?? `status ${String(this.exit.code)}`} before it was ready`);
      return undefined;
    };
    const timeoutError = (): Error => this.failure(`was not ready within ${withinMs / 1000} s${why}`);
    await waitFor(attempt, { withinMs, intervalMs: 50, timeoutError });
  }

  signal(signal: NodeJS.Signals): void {
    this.process?.kill(signal);
  }

  freeze(): void {
    this.signal('SIGSTOP');
  }

  thaw(): void {
    this.signal('SIGCONT');
  }

  kill(): Promise<Exit> {
    this.signal('SIGKILL');
    return this.exited;
  }

  /** SIGTERM, then SIGKILL after `graceMs`. */
  async stop(graceMs = 10_000): Promise<Exit> {
    this.signal('SIGTERM');
    this.thaw();
    const timer = setTimeout(() => this.signal('SIGKILL'), graceMs);
    return this.exited.finally(() => clearTimeout(timer));
  }

  /** Kills the process if it runs, and starts it again. For a graceful restart, `stop` it first. */
  async restart(): Promise<this> {
    await this.kill();
    return this.start();
  }

  private spawn(): void {
    const { command, args, dir, env } = this.options;
    const output = openSync(this.log.path, 'a');
    const child = spawn('/bin/sh', ['-c', LIFELINE, command, ...args], {
      cwd: dir,
      detached: true,
      stdio: ['ignore', output, output, 'pipe'],
      env: { PATH: process.env.PATH, HOME: dir, TMPDIR: dir, ...env },
    });
    closeSync(output);
    this.process = child;
    this.exit = undefined;
    this.exited = new Promise((resolve) => {
      const ended = (code: number | null, signal: NodeJS.Signals | null): void => {
        child.stdio[3]?.destroy();
        this.exit = { code, signal };
        resolve(this.exit);
      };
      child.once('exit', ended).once('error', () => ended(127, null));
    });
  }

  private failure(what: string): Error {
    return new Error(`${this.name} ${what}. The end of its log:\n${this.log.tail()}`);
  }
}
