// Finds which objects another one names, by the conventions of Kubernetes' APIs. It needs no catalogue entry.
import { groupBy } from '../../read/group-by';
import type { Item } from '../../read/item';
import { fitsKind, namesOf, stated } from '../../read/names';

/** Gives the function that says which of `items` an object names. They are all in `namespace`. */
export function mentionsAmong(items: Item[], namespace: string): (item: Item) => Item[] {
  const byName = groupBy(items, ({ object }) => [object.metadata.name]);
  return (item) => {
    const named = namesOf(item.object).flatMap((name) =>
      (stated(name, 'namespace') ?? item.object.metadata.namespace) === namespace
        ? (byName.get(name.value) ?? []).filter(
            (each) => each !== item && fitsKind(name.key, stated(name, 'kind'), each.type.kind),
          )
        : [],
    );
    return [...new Set(named)];
  };
}

/** The words of an object's fields that could be a host's name, as `postgres` is in `postgres.shop.svc:5432`. */
export const hostsIn = (item: Item): string[] =>
  namesOf(item.object)
    .filter(({ key }) => /host|url|uri|endpoint|address|server|service|broker/i.test(key))
    .flatMap(({ value }) => value.replace(/^\w+:\/\//, '').split(/[^a-z0-9-]+/));
