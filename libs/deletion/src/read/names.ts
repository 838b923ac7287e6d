// The names in an object's fields, from which Kubernetes' conventions tell which other objects it refers to.
import type { KubeObject } from '@tenure/kube';

/** How far a search goes into an object's fields. The API server accepts nesting that would overflow the stack. */
export const DEEPEST_FIELD = 50;

export interface Name {
  /** The field that says what it names, such as `secretName`, or `clusterRef` for `clusterRef.name`. */
  key: string;
  /** The whole path of that field, without list indexes. */
  field: string;
  value: string;
  /** The mapping that has the value: the reference itself if `isMapping`, and otherwise the parent of `key`. */
  beside: Record<string, unknown>;
  isMapping: boolean;
}

/** These fields name what a controller writes or acts on, and not what it needs. */
export const OUTPUT = /^(write|publish|output)|^(scale)?target(Refs?)?$/i;
const CREDENTIAL = /credential|password|token|auth|login/;

function* namesIn(value: unknown, at: Pick<Name, 'key' | 'field' | 'beside'>, depth = 0): Generator<Name> {
  if (depth > DEEPEST_FIELD) return;
  if (typeof value === 'string') yield { ...at, value, isMapping: false };
  else if (Array.isArray(value)) for (const each of value) yield* namesIn(each, at, depth + 1);
  else if (typeof value === 'object' && value !== null) {
    const beside = value as Record<string, unknown>;
    if (typeof beside.name === 'string') yield { ...at, value: beside.name, beside, isMapping: true };
    for (const [key, each] of Object.entries(beside))
      if (!['name', 'kind', 'namespace'].includes(key) || typeof each === 'object')
        yield* namesIn(each, { key, field: `${at.field}.${key}`, beside }, depth + 1);
  }
}

/** Every text in the spec, status and annotations of a whole object. */
export function namesOf(object: KubeObject): Name[] {
  const { spec, status, metadata } = object as KubeObject & { spec?: unknown; status?: unknown };
  const annotations = Object.entries(metadata.annotations ?? {}).map(([key, value]) => ({
    ...{ key: key.slice(key.indexOf('/') + 1), field: `metadata.annotations[${key}]`, value },
    ...{ beside: {}, isMapping: false },
  }));
  const under = (key: string, value: unknown) => namesIn(value, { key, field: key, beside: {} });
  return [...under('spec', spec), ...under('status', status), ...annotations];
}

/** A field of the reference itself, such as its `kind`. */
export function stated({ beside, isMapping }: Name, field: string): string | undefined {
  const value = isMapping ? beside[field] : undefined;
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** What a field is named after, in lower case: `cluster` for `clusterRef`. */
export const stemOf = (key: string): string =>
  key.toLowerCase().replace(/(key)?(refs?|references?|names?|selector)$/, '');

/** Whether the field could name an object of this kind that it needs. This is loose, so the object must exist. */
export function fitsKind(key: string, statedKind: string | undefined, kind: string): boolean {
  if (OUTPUT.test(key)) return false;
  if (statedKind !== undefined) return statedKind === kind;
  const [stem, wanted] = [stemOf(key), kind.toLowerCase()];
  return (
    stem.includes(wanted) ||
    (stem.length > 3 && wanted.endsWith(stem)) ||
    (wanted === 'secret' && CREDENTIAL.test(stem))
  );
}
