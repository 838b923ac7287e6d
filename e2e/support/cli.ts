import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { cacheHome } from '@tenure/sandbox';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const BUNDLE = `${ROOT}dist/tenure.mjs`;

/**
 * A test's processes end before the work of Node's optimizing compiler would pay off. The second flag has each regular
 * expression compiled once and not twice, which matters for the many that find credentials.
 */
export const SHORT_LIVED = ['--no-opt', '--no-regexp-tier-up'];

export interface RunOptions {
  env?: NodeJS.ProcessEnv;
  stdin?: string;
  cwd?: string;
  timeout?: number;
}

/** Runs a program to its end. It gets neither the developer's home nor their environment, so never their cluster. */
export async function run(command: string, args: string[], { env, stdin, cwd, timeout = 100_000 }: RunOptions = {}) {
  const { PATH, TENURE_INSTALL_FROM } = process.env;
  const base = { PATH, TENURE_INSTALL_FROM, HOME: '/dev/null', XDG_CACHE_HOME: cacheHome(process.env) };
  // Linux shares the processor out by session, and each server has its own. In Jest's session, many commands at once
  // would starve each other, and the proxies and webhooks of every spec.
  const child = spawn(command, args, { cwd, timeout, detached: true, killSignal: 'SIGKILL', env: { ...base, ...env } });
  // It may end without reading its input.
  child.stdin.on('error', () => undefined).end(stdin);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  return { code: code as number | null, stdout, stderr };
}

/** Runs the built `tenure`. */
export const cli = (args: string[], options?: RunOptions) => run(process.execPath, [BUNDLE, ...args], options);
