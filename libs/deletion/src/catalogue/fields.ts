import { matchesGlob } from '@tenure/text';
import type { When } from './schema';

const isRecord = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;

/** Everything at a field of the catalogue, such as `spec.volumes.secret.name` or `metadata.labels[a.io/b]`. */
export function valuesAt(object: unknown, field: string): unknown[] {
  const keys = [...field.matchAll(/\[(.+?)\]|[^.[]+/g)].map(([plain, bracketed]) => bracketed ?? plain);
  return keys.reduce<unknown[]>(
    (values, key) =>
      values.flatMap((value) => (isRecord(value) && Object.hasOwn(value, key) ? (value[key] ?? []) : [])),
    [object],
  );
}

/** The same, for a field that holds text, numbers or flags. */
export const textsAt = (object: unknown, field: string): string[] =>
  valuesAt(object, field).flatMap((value) => (isRecord(value) || value === '' ? [] : String(value)));

/** Whether a whole object passes every test. Case counts, because a controller takes `Keep` for no policy that it knows. */
export const meets = (object: unknown, when: When): boolean =>
  when.every(({ field, is, isNot }) => {
    const values = valuesAt(object, field);
    const has = (patterns: string[]): boolean =>
      values.some((value) => {
        // A flag has no case, and YAML also spells it `True`.
        const options = { caseSensitive: typeof value !== 'boolean' };
        return !isRecord(value) && patterns.some((pattern) => matchesGlob(pattern, String(value), options));
      });
    return is || isNot ? (!is || has(is)) && !(isNot && has(isNot)) : values.length > 0;
  });

const WORDS = new Map([
  ['*', 'set'],
  ['', 'empty'],
]);
const anyOf = (patterns: string[]): string => patterns.map((each) => WORDS.get(each) ?? each).join(' or ');

/** The tests in words, for an object whose fields were not read: "spec.policy is Retain". */
export const describeWhen = (when: When): string =>
  when
    .flatMap(({ field, is, isNot }) =>
      is || isNot ? [is && `${field} is ${anyOf(is)}`, isNot && `${field} is not ${anyOf(isNot)}`] : `${field} is set`,
    )
    .filter(Boolean)
    .join(' and ');
