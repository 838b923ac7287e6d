import { isNamespaceName } from '@tenure/kube';
import * as z from 'zod';

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const PART = /(\d+(?:\.\d+)?) *(ms|s|m|h|d) */g;

/** `30s` or `1h30m`, in milliseconds. A bare number has no unit, so only 0 is accepted. */
export function parseDuration(text: string): number | undefined {
  const trimmed = text.trim();
  if (/^0+(\.0*)?$/.test(trimmed)) return 0;
  if (trimmed === '' || trimmed.length > 50 || trimmed.replace(PART, '') !== '') return undefined;
  return [...trimmed.matchAll(PART)].reduce(
    (sum, [, amount, unit]) => sum + Number(amount) * (UNIT_MS[unit ?? ''] ?? 0),
    0,
  );
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  const seconds = Math.round(ms / 1000);
  const parts = [
    `${Math.floor(seconds / 86_400)}d`,
    `${Math.floor(seconds / 3600) % 24}h`,
    `${Math.floor(seconds / 60) % 60}m`,
    `${seconds % 60}s`,
  ];
  const first = parts.findIndex((part) => !part.startsWith('0'));
  return parts
    .slice(first, first + 2)
    .filter((part) => !part.startsWith('0'))
    .join('');
}

/** Environment variables are always text, and people quote and pad what they type in files. */
const fromText = <T extends z.ZodType>(read: (text: string) => unknown, schema: T) =>
  z.preprocess((value) => (typeof value === 'string' ? read(value.trim()) : value), schema);

export const text = (schema = z.string({ error: 'must be text' }).min(1, 'must not be empty')) =>
  fromText((value) => value, schema);

export const choice = <const T extends readonly string[]>(values: T) =>
  fromText((value) => value.toLowerCase(), z.enum(values));

export const flag = fromText(
  (value) => (/^(true|yes|on)$/i.test(value) ? true : /^(false|no|off)$/i.test(value) ? false : value),
  z.boolean({ error: 'must be true or false' }),
);

export function count(least: number, most: number) {
  const error = `must be a whole number from ${least} to ${most}`;
  return fromText(
    (value) => (/^(\+?\d+(\.0*)?|\+?[\d.]+e\+?\d+|0x[\da-f]+|0o[0-7]+)$/i.test(value) ? Number(value) : value),
    z.int({ error }).min(least, error).max(most, error),
  );
}

export function duration(leastMs = 0) {
  const error = 'must be a duration with a unit, such as 30s or 1h30m';
  return z.preprocess(
    (value) => (typeof value === 'string' ? (parseDuration(value) ?? value) : value === 0 ? 0 : String(value)),
    z
      .number({ error })
      .min(leastMs, `must be at least ${formatDuration(leastMs)}`)
      .max(20 * 86_400_000, 'must be at most 20d'),
  );
}

export const namespaceName = text(
  z
    .string({ error: 'must be a namespace name' })
    .refine(isNamespaceName, 'must be a namespace name: lower-case letters, digits and "-"'),
);

/** A YAML list, or names with commas between them. */
export const namespaceNames = fromText(
  (value) => value.split(',').filter((name) => name.trim() !== ''),
  z.array(namespaceName, { error: 'must be a list of namespace names' }).transform((names) => [...new Set(names)]),
);
