import { isatty } from 'node:tty';
import stringWidth from 'string-width';
import colours from 'picocolors';
import { printable, printableJson } from '@tenure/text';

const NARROWEST = 40;

/** Colour only on a terminal, and never with NO_COLOR. Given `undefined`, the library would colour a pipe when CI is set. */
export const style = colours.createColors(isatty(1) && !process.env.NO_COLOR && process.env.TERM !== 'dumb');

/** Text from the cluster must have gone through `printable` first. */
export function print(...lines: string[]): void {
  process.stdout.write(lines.map((line) => `${line}\n`).join(''));
}

/** Text that was cut may end in half a character, for which jq rejects the whole document. */
const wellFormed = (_key: string, value: unknown): unknown =>
  typeof value === 'string' ? value.replace(/\p{Cs}/gu, '\ufffd') : value;

export function printJson(value: unknown): void {
  print(printableJson(JSON.stringify(value, wellFormed, 2)));
}

/** The width to which prose is wrapped. Text for a pipe or a file is not wrapped, unless COLUMNS is set. */
export function columns(stream: { isTTY?: boolean; columns?: number } = process.stdout): number {
  const chosen = Number(process.env.COLUMNS);
  return Math.max(NARROWEST, chosen > 0 ? chosen : (stream.isTTY && stream.columns) || Infinity);
}

export const padded = (text: string, width: number): string =>
  text + ' '.repeat(Math.max(0, width - stringWidth(text)));

/** Columns as kubectl prints them. Every cell is made printable. */
export function table(head: string[], rows: string[][]): string[] {
  const cells = [head, ...rows].map((row) => row.map(printable));
  const widths = head.map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, stringWidth(row[column] ?? '')), 0),
  );
  return cells.map((row) =>
    row
      .map((cell, column) => padded(cell, widths[column] ?? 0))
      .join('   ')
      .trimEnd(),
  );
}
