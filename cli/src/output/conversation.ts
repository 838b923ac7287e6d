import { createInterface } from 'node:readline/promises';
import { UsageError } from '@tenure/errors';

const QUIET_MS = 2000;
const UPDATE_MS = { terminal: 500, log: 10_000 };

/** Prints to standard error, apart from the report. Text from the cluster must have gone through `printable` first. */
export function tell(...lines: string[]): void {
  process.stderr.write(lines.map((line) => `${line}\n`).join(''));
}

/** Anything but a yes is a no. Throws when there is nobody to ask. */
export async function confirm(question: string, yes: boolean | undefined): Promise<boolean> {
  if (yes) return true;
  if (!process.stdin.isTTY) throw new UsageError('nothing was changed: there is no terminal to ask on, so pass --yes');
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => terminal.once('close', () => resolve('')));
  const answer = await Promise.race([terminal.question(`${question} [y/N] `).catch(() => ''), closed]);
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** Shows progress once a command has become slow. Returns a function that stops it. */
export function showProgress(describe: () => string): () => void {
  const { isTTY } = process.stderr;
  let shown = false;
  const update = (): void => {
    process.stderr.write(isTTY ? `\r\x1b[K${describe()}` : `${describe()}\n`);
    shown = true;
    timer = setTimeout(update, UPDATE_MS[isTTY ? 'terminal' : 'log']);
  };
  let timer = setTimeout(update, QUIET_MS);
  return () => {
    clearTimeout(timer);
    if (shown && isTTY) process.stderr.write('\r\x1b[K');
  };
}
