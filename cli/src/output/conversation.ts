import { createInterface } from 'node:readline/promises';
import { UsageError } from '@tenure/errors';

import { columns } from './terminal';

export const CLEAR_LINE = '\r\x1b[K';
const QUIET_MS = 2000;
const UPDATE_MS = { terminal: 500, log: 10_000 };

/** Prints to standard error, apart from the report. Text from the cluster must have gone through `printable` first. */
export function tell(...lines: string[]): void {
  process.stderr.write(lines.map((line) => `${line}\n`).join(''));
}

function requireTerminal(): void {
  if (!process.stdin.isTTY) throw new UsageError('nothing was changed: there is no terminal to ask on, so pass --yes');
}

/** Anything but a yes is a no. Throws when there is nobody to ask. */
export async function confirm(question: string, yes: boolean | undefined): Promise<boolean> {
  if (yes) return true;
  requireTerminal();
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => terminal.once('close', () => resolve('')));
  const answer = await Promise.race([terminal.question(`${question} [y/N] `).catch(() => ''), closed]);
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

/**
 * Asks about each item in turn, and resolves to those that were taken. Anything but a yes is a no. Ctrl-C or the end of
 * input takes none, not even those that had a yes. Throws when there is nobody to ask.
 */
export async function choose<T>(items: T[], question: (item: T, index: number) => string): Promise<T[]> {
  requireTerminal();
  if (items.length > 1) tell('Answer y to take one, n to skip it, a to take all the rest, or q to skip all the rest.');
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answers = terminal[Symbol.asyncIterator]();
  const taken: T[] = [];
  let closed = false;
  terminal.once('close', () => (closed = true));
  try {
    for (const [index, item] of items.entries()) {
      terminal.setPrompt(`${question(item, index)} [y/N] `);
      // Answers that were typed ahead can still be read once the input has ended.
      if (!(closed as boolean)) terminal.prompt();
      const line = await answers.next();
      if (line.done) return [];
      const answer = line.value.trim().toLowerCase();
      if (answer === 'a' || answer === 'all') return [...taken, ...items.slice(index)];
      if (answer === 'q' || answer === 'quit') break;
      if (answer === 'y' || answer === 'yes') taken.push(item);
    }
    return taken;
  } finally {
    terminal.close();
  }
}

/** Shows progress once a command has become slow. Returns a function that stops it. */
export function showProgress(describe: () => string, quietMs = QUIET_MS): () => void {
  const { isTTY } = process.stderr;
  let shown = false;
  const update = (): void => {
    process.stderr.write(
      isTTY ? `${CLEAR_LINE}${describe().slice(0, columns(process.stderr) - 1)}` : `${describe()}\n`,
    );
    shown = true;
    timer = setTimeout(update, UPDATE_MS[isTTY ? 'terminal' : 'log']);
  };
  let timer = setTimeout(update, quietMs);
  return () => {
    clearTimeout(timer);
    if (shown && isTTY) process.stderr.write(CLEAR_LINE);
  };
}
