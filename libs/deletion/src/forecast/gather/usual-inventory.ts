// A deployer that the catalogue does not know can still be recognised, because most of them record what they deployed.
import type { ObjectRef } from '@tenure/findings';
import { groupOf, type KubeObject, type Served } from '@tenure/kube';
import * as z from 'zod';
import { DEEPEST_FIELD } from '../../read/names';
import { refIn } from '../marks';

const INVENTORY = /^(inventory|resources|objects|manifests?|(applied|deployed|managed|created|processed)[A-Z]\w*)$/;

const id = z.object({ name: z.string(), namespace: z.string().optional() });
const typed = z.object({ kind: z.string(), group: z.string().optional(), apiVersion: z.string().optional() });
const entry = z.union([
  typed.extend(id.shape),
  typed.extend({ metadata: id }).transform(({ metadata, ...type }) => ({ ...type, ...metadata })),
]);

/** Flux writes a colon in a name as two underscores. An ID of another form gives nothing. */
export function fromFluxId(text: string): ObjectRef | undefined {
  const [, namespace, name, group = '', kind] = /^([^_]*)_(.+)_([^_]*)_([^_]+)$/.exec(text) ?? [];
  return name && kind ? refIn(group, kind, namespace, name.replaceAll('__', ':')) : undefined;
}

function* entriesIn(value: unknown, inInventory: boolean, depth = 0): Generator<Partial<z.output<typeof entry>>> {
  if (typeof value === 'string' && inInventory) yield fromFluxId(value) ?? {};
  if (typeof value !== 'object' || value === null || depth > DEEPEST_FIELD) return;
  const found = inInventory && entry.safeParse(value).data;
  if (found) yield found;
  else
    for (const [key, each] of Object.entries(value))
      yield* entriesIn(each, inInventory || INVENTORY.test(key), depth + 1);
}

/** The objects, of kinds that this cluster serves, that a whole object records under a name such as `inventory`. */
export function usualInventory(object: KubeObject, served: Served[]): ObjectRef[] {
  const { spec, status } = object as { spec?: unknown; status?: unknown };
  return [...entriesIn([spec, status], false)].flatMap(({ kind, name, namespace, apiVersion, group }) => {
    const wanted = group ?? (apiVersion === undefined ? undefined : groupOf(apiVersion));
    const type = served.find(
      (each) => each.kind === kind && (wanted ?? groupOf(each.apiVersion)) === groupOf(each.apiVersion),
    );
    const home = type?.namespaced ? namespace || object.metadata.namespace : undefined;
    return type && name ? refIn(groupOf(type.apiVersion), type.kind, home, name) : [];
  });
}
