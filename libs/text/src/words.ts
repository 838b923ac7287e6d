import { printable } from './printable';

/** Quotes any text as one shell word. */
export function shellQuote(word: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word)) return word;
  if (printable(word) === word) return `'${word.replaceAll("'", `'\\''`)}'`;
  return `$'${printable(word.replace(/['\\]/g, '\\$&'))}'`;
}

/** A command that is safe to paste. */
export const command = (...words: string[]): string => words.map(shellQuote).join(' ');

/** `a, b, c and 4 more`. */
export function someOf(names: readonly string[], most = 10): string {
  return names.slice(0, most).join(', ') + (names.length > most ? ` and ${names.length - most} more` : '');
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Joins the parts that are there. */
export const sentences = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(' ');

/** A cut may split a character that takes two code units, such as an emoji. This drops the half that is left. */
export const cut = (text: string, start: number, end?: number): string =>
  text.slice(start, end).replace(/\p{Cs}/gu, '');
