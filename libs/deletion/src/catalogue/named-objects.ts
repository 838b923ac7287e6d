import type { KubeObject, ObjectId } from '@tenure/kube';
import * as z from 'zod';
import type { CatalogueEntry, NameField } from './schema';
import { meets, textsAt, valuesAt } from './fields';

/** The objects that a whole object names in these fields. */
export const objectsNamedIn = (references: NameField[], object: KubeObject): (ObjectId & { resource: string })[] =>
  references.flatMap(({ resource, name, namespace, when = [] }) => {
    if (!meets(object, when)) return [];
    const [home = object.metadata.namespace] = namespace ? textsAt(object, namespace) : [];
    return textsAt(object, name).map((each) => ({ resource, name: each, namespace: home }));
  });

/** The objects without which the deletion of a whole object hangs. */
export const hangsWithout = (
  entry: CatalogueEntry | undefined,
  object: KubeObject,
): ReturnType<typeof objectsNamedIn> => objectsNamedIn(entry?.needs.filter(({ hangs }) => hangs) ?? [], object);

const listedObject = z.object({
  group: z.string().default(''),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
});

/** The objects in a list such as an Application's `status.resources`. */
export const listedAt = (object: KubeObject, field: string): z.output<typeof listedObject>[] =>
  valuesAt(object, field).flatMap((value) => listedObject.safeParse(value).data ?? []);
