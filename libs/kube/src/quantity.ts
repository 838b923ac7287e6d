import Big from 'big.js';

const SYNTAX = /^(?:\+(?!-))?(-?(?:\d+\.?\d*|\.\d+))(?:([KMGTPE])i|[eE]([+-]?\d{1,2})|([numkMGTPE]?))$/;
const LONGEST = 64;
const BINARY = 'KMGTPE';
const DECIMAL = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const exponentOf = (suffix: string): number => 3 * DECIMAL.indexOf(suffix) - 9;
const LARGEST = new Big('9223372036854775807');

export const ZERO = new Big(0);

/**
 * The exact value that the API server stores for a quantity in a quota: rounded up to a thousandth and, with a binary
 * suffix, capped at 2^63 - 1. Nothing if the text is no quantity, or is larger than that.
 */
export function parseQuantity(text: string): Big | undefined {
  const [, digits, binary, exponent, decimal = ''] = (text.length <= LONGEST && SYNTAX.exec(text)) || [];
  if (digits === undefined) return undefined;
  const unit = binary ? new Big(1024).pow(BINARY.indexOf(binary) + 1) : `1e${exponent ?? exponentOf(decimal)}`;
  const value = new Big(digits).times(unit).round(3, Big.roundUp);
  if (value.abs().lte(LARGEST)) return value;
  return binary ? LARGEST.times(value.s) : undefined;
}

/** With the largest suffix that leaves a whole number, and a binary one if `like` has one. */
export function formatQuantity(value: Big, like: string): string {
  if (value.eq(0)) return '0';
  const thousandths = BigInt(value.times(1000).toFixed(0));
  const binary = like.endsWith('i') && thousandths % 1000n === 0n;
  const [base, suffixes] = binary
    ? [1024n, ['', ...Array.from(BINARY, (letter) => `${letter}i`)]]
    : [1000n, DECIMAL.slice(DECIMAL.indexOf('m'))];
  let [count, step] = [binary ? thousandths / 1000n : thousandths, 0];
  for (; count % base === 0n && step < suffixes.length - 1; step++) count /= base;
  return `${count.toString()}${suffixes[step] ?? ''}`;
}

/** The API server respells what it is sent, so `1.5Gi` must equal `1536Mi`. */
export function sameQuantity(a: string, b: string): boolean {
  if (a === b) return true;
  const [first, second] = [parseQuantity(a), parseQuantity(b)];
  return first !== undefined && second !== undefined && first.eq(second);
}
