// Finds which objects another one names, by the conventions of Kubernetes' APIs. It needs no catalogue entry.
import { groupBy } from '../../read/group-by';
import type { Item } from '../../read/item';
import { DEEPEST_FIELD } from '../marks';

interface Name {
  /** The field that says what it names, such as `secretName`, or `clusterRef` for `clusterRef.name`. */
  key: string;
  value: string;
  kind?: unknown;
  namespace?: unknown;
}

/** These fields name what a controller writes or acts on, and not what it needs. */
const OUTPUT = /^(write|publish|output)|^(scale)?target(Refs?)?$/i;
const CREDENTIAL = /credential|password|token|auth|login/;

function* namesIn(value: unknown, key: string, depth = 0): Generator<Name> {
  if (depth > DEEPEST_FIELD) return;
  if (typeof value === 'string') yield { key, value };
  else if (Array.isArray(value)) for (const each of value) yield* namesIn(each, key, depth + 1);
  else if (typeof value === 'object' && value !== null) {
    const { name, kind, namespace, ...rest } = value as Record<string, unknown>;
    if (typeof name === 'string') yield { key, value: name, kind, namespace };
    for (const [field, each] of Object.entries(rest)) yield* namesIn(each, field, depth + 1);
  }
}

function namesOf({ object }: Item): Name[] {
  const { spec, status, metadata } = object as Item['object'] & { spec?: unknown; status?: unknown };
  const annotations = Object.entries(metadata.annotations ?? {}).map(([key, value]) => ({
    key: key.slice(key.indexOf('/') + 1),
    value,
  }));
  return [...namesIn(spec, 'spec'), ...namesIn(status, 'status'), ...annotations];
}

function fitsKind({ key, kind }: Name, { type }: Item): boolean {
  if (OUTPUT.test(key)) return false;
  if (typeof kind === 'string') return kind === type.kind;
  const stem = key.toLowerCase().replace(/(key)?(refs?|references?|names?|selector)$/, '');
  const wanted = type.kind.toLowerCase();
  return (
    stem.includes(wanted) ||
    (stem.length > 3 && wanted.endsWith(stem)) ||
    (wanted === 'secret' && CREDENTIAL.test(stem))
  );
}

/** Gives the function that says which of `items` an object names. They are all in `namespace`. */
export function mentionsAmong(items: Item[], namespace: string): (item: Item) => Item[] {
  const byName = groupBy(items, ({ object }) => [object.metadata.name]);
  return (item) => {
    const named = namesOf(item).flatMap((name) =>
      (name.namespace ?? item.object.metadata.namespace) === namespace
        ? (byName.get(name.value) ?? []).filter((each) => each !== item && fitsKind(name, each))
        : [],
    );
    return [...new Set(named)];
  };
}

/** The words of an object's fields that could be a host's name, as `postgres` is in `postgres.shop.svc:5432`. */
export const hostsIn = (item: Item): string[] =>
  namesOf(item)
    .filter(({ key }) => /host|url|uri|endpoint|address|server|service|broker/i.test(key))
    .flatMap(({ value }) => value.replace(/^\w+:\/\//, '').split(/[^a-z0-9-]+/));
