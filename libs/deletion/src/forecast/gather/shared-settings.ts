import { groupOf, type Served } from '@tenure/kube';
import * as z from 'zod';
import type { Item } from '../../read/item';
import { isCustom } from '../marks';
import type { Gatherer } from './gatherer';

const reference = z.object({ name: z.string(), kind: z.string().optional() });

/** A ProviderConfig's group is the end of its resources' groups, as `aws.upbound.io` is of `s3.aws.upbound.io`. */
function typesFor(kind: string, { type }: Item, served: Served[]): Served[] {
  const named = served.filter(
    (each) => !each.namespaced && isCustom(each) && each.kind.toLowerCase() === kind.toLowerCase(),
  );
  const related = named.filter((each) => groupOf(type.apiVersion).endsWith(groupOf(each.apiVersion)));
  return related.length > 0 ? related : named;
}

/**
 * The cluster-scoped objects that each of these names in a field such as `spec.providerConfigRef`. Their credentials may
 * be in the namespace.
 */
export async function gatherSharedSettings(gatherer: Gatherer, items: Item[]): Promise<Map<Item, Item[]>> {
  const served = await gatherer.served();
  const namedBy = async (item: Item): Promise<[Item, Item[]]> => {
    const { spec } = item.object as { spec?: object | null };
    const lists = Object.entries(spec ?? {}).flatMap(([key, value]) => {
      const named = key.endsWith('Ref') ? reference.safeParse(value).data : undefined;
      if (!named || !/^[\w.-]+$/.test(named.name)) return [];
      return typesFor(named.kind ?? key.replace(/Ref$/, ''), item, served).map((type) =>
        gatherer.collect(
          'named',
          type,
          { fieldSelector: `metadata.name=${named.name}` },
          (object) => [{ type, object }],
          undefined,
        ),
      );
    });
    return [item, (await Promise.all(lists)).flat()];
  };
  return new Map(await Promise.all([...new Set(items)].map(namedBy)));
}
