import { isatty } from 'node:tty';
import colours from 'picocolors';
import { printable, printableJson } from '@tenure/text';

/** Colour only on a terminal, and never with NO_COLOR. Given `undefined`, the library would colour a pipe when CI is set. */
export const style = colours.createColors(isatty(1) && !process.env.NO_COLOR && process.env.TERM !== 'dumb');

/** Text from the cluster must have gone through `printable` first. */
export function print(...lines: string[]): void {
  process.stdout.write(lines.map((line) => `${line}\n`).join(''));
}

export function printJson(value: unknown): void {
  print(printableJson(JSON.stringify(value, undefined, 2)));
}

/** Columns as kubectl prints them. Every cell is made printable. */
export function table(head: string[], rows: string[][]): string[] {
  const cells = [head, ...rows].map((row) => row.map(printable));
  const widths = head.map((_, column) => cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0));
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('   ')
      .trimEnd(),
  );
}
