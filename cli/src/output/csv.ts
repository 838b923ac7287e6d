import { printable } from '@tenure/text';

/** Where a spreadsheet may begin a formula. In some languages it starts a new cell at a semicolon, even within quotes. */
const BEFORE_FORMULA = /(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g;

const cell = (text: string): string => `"${printable(text).replace(BEFORE_FORMULA, "$1'").replaceAll('"', '""')}"`;

/** One line for each row. Control characters become escapes, and an apostrophe goes before what could be a formula. */
export const csvLines = (head: string[], rows: string[][]): string[] => [
  head.join(),
  ...rows.map((row) => row.map(cell).join()),
];
