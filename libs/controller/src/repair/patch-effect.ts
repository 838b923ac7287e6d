import type { JsonPatchOperation, KubeObject } from '@tenure/kube';

const fieldOf = (value: unknown, key: string): unknown => (Object(value) as Record<string, unknown>)[key];

const valueAt = (object: unknown, pointer: string): unknown =>
  pointer
    .split('/')
    .slice(1)
    .reduce((value, key) => fieldOf(value, key.replaceAll('~1', '/').replaceAll('~0', '~')), object);

/** Whether `actual` has all of `wanted`. The API server may add defaults, and leaves out an empty list. */
function contains(actual: unknown, wanted: unknown): boolean {
  if (wanted === undefined) return true;
  if (wanted === null) return actual === undefined || actual === null;
  if (typeof wanted !== 'object') return actual === wanted;
  if (Array.isArray(wanted) && wanted.length !== (fieldOf(actual, 'length') ?? 0)) return false;
  return Object.entries(wanted).every(([key, value]) => contains(fieldOf(actual, key), value));
}

/** What a JSON Patch leaves at each pointer. Without the list that an index refers to, that cannot be worked out. */
function resultsOf(patch: JsonPatchOperation[], before: KubeObject | undefined): Map<string, unknown> | undefined {
  const results = new Map<string, unknown>();
  for (const { op, path, value } of patch.filter(({ op }) => op !== 'test')) {
    const [, parent, index] = /^(.*)\/(\d+)$/.exec(path) ?? [];
    if (parent === undefined) {
      results.set(path, op === 'remove' ? null : value);
      continue;
    }
    const list = results.get(parent) ?? valueAt(before, parent);
    if (!Array.isArray(list)) return undefined;
    results.set(parent, list.toSpliced(Number(index), op === 'add' ? 0 : 1, ...(op === 'remove' ? [] : [value])));
  }
  return results;
}

/** Whether `live` holds all that the patch would have written. `before` is the version that the patch was made for. */
export function showsPatch(live: KubeObject, patch: object, before: KubeObject | undefined): boolean {
  // A Secret's `stringData` is never returned. A patch is atomic, so its other fields tell whether it was applied.
  if (!Array.isArray(patch)) return contains(live, { ...patch, stringData: undefined });
  const results = resultsOf(patch as JsonPatchOperation[], before);
  return results !== undefined && [...results].every(([pointer, value]) => contains(valueAt(live, pointer), value));
}
