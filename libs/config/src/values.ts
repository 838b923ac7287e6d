import { NAMESPACE_NAME } from '@tenure/kube';
import { formatDuration, parseDuration } from '@tenure/text';
import * as z from 'zod';

/** Environment variables are always text, and people quote and pad what they type in files. */
const fromText = <T extends z.ZodType>(read: (text: string) => unknown, schema: T) =>
  z.preprocess((value) => (typeof value === 'string' ? read(value.trim()) : value), schema);

export const text = (schema = z.string({ error: 'must be text' }).min(1, 'must not be empty')) =>
  fromText((value) => value, schema);

export const section = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.strictObject(shape, { error: 'must be a mapping of keys to values' }).prefault({} as never);

export const matching = (pattern: RegExp, error: string) => text(z.string({ error }).regex(pattern, error));

export const choice = <const T extends readonly string[]>(values: T) =>
  fromText((value) => value.toLowerCase(), z.enum(values));

/** As `choice`, for values in which case matters. */
export const oneOf = (values: string[]) => fromText((value) => value, z.enum(values));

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

export function duration(leastMs = 0, mostMs = 20 * 86_400_000) {
  const error = 'must be a duration with a unit, such as 30s or 1h30m';
  return z.preprocess(
    (value) => (typeof value === 'string' ? (parseDuration(value) ?? value) : value === 0 ? 0 : String(value)),
    z
      .number({ error })
      .min(leastMs, `must be at least ${formatDuration(leastMs)}`)
      .max(mostMs, `must be at most ${formatDuration(mostMs)}`)
      .meta({ format: 'duration' }),
  );
}

export const namespaceName = text(
  z
    .string({ error: 'must be a namespace name' })
    .regex(NAMESPACE_NAME, 'must be a namespace name: lower-case letters, digits and "-"'),
);

/** A YAML list, or names with commas between them. */
export const namespaceNames = fromText(
  (value) => value.split(',').filter((name) => name.trim() !== ''),
  z.array(namespaceName, { error: 'must be a list of namespace names' }).transform((names) => [...new Set(names)]),
);
