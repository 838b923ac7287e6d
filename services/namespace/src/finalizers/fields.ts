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
