import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { command } from '@tenure/text';
import { BUNDLE } from './cli';
import { eventually } from './waiting';

/** Runs a shell's command line on a pseudo-terminal, through util-linux's `script`. */
export function terminal(line: string, env: NodeJS.ProcessEnv) {
  const child = spawn('script', ['-qec', line, '/dev/null'], {
    env: { PATH: process.env.PATH, HOME: '/dev/null', TERM: 'xterm', ...env },
    timeout: 100_000,
  });
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  const ended = once(child, 'close').then(([code]) => ({ code, output }));
  return {
    ended,
    output: () => output,
    type: (keys: string) => void child.stdin.write(keys),
    stop: () => (child.kill(), ended),
    /** Waits for the question, lets `meanwhile` happen, and then answers. */
    async answer(text: string, meanwhile?: () => Promise<unknown>) {
      await eventually(() => expect(output).toContain('[y/N]'));
      await meanwhile?.();
      child.stdin.write(`${text}\n`);
      return ended;
    },
  };
}

/** Runs `tenure` on a pseudo-terminal. */
export const onTerminal = (args: string[], env: NodeJS.ProcessEnv) =>
  terminal(command(process.execPath, BUNDLE, ...args), env);
