import { unlisted } from '@tenure/controller';
import { groupOf, type Served } from '@tenure/kube';
import * as z from 'zod';
import { valuesAt } from '../../catalogue/fields';
import { isDeleting, type Item } from '../../read/item';
import type { Continuation, Hold, NamespaceFacts } from '../facts';
import { isCustom } from '../marks';
import type { Gatherer } from './gatherer';

/** Crossplane puts this label on a claim's composite resource, and on everything that the composite makes. */
const CLAIM_NAMESPACE = 'crossplane.io/claim-namespace';

const typedReference = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  namespace: z.string().optional(),
});

/** The clean-up of a claim that went earlier, such as in a teardown that was interrupted, is known only by its label. */
export async function deletingAfterClaims(gatherer: Gatherer): Promise<Item[]> {
  if (!(await gatherer.served()).some(({ categories }) => categories?.includes('claim'))) return [];
  const isCandidate = (type: Served): boolean => !type.namespaced && isCustom(type);
  const { items } = await gatherer.labelled(`${CLAIM_NAMESPACE}=${gatherer.name}`, undefined, isCandidate);
  return items.filter(isDeleting);
}

/** The objects outside the namespace in which the clean-up of these holds goes on, to any depth. */
export async function gatherContinuations(
  gatherer: Gatherer,
  holds: Hold[],
): Promise<Pick<NamespaceFacts, 'continuations' | 'unseenContinuations'>> {
  const served = await gatherer.served();
  const found = new Map<string, Continuation>();
  const unseen = new Set<Served>();

  // A teardown follows these by listing their kinds, so that is the right which it tries here.
  const read = async ({ apiVersion, kind, name, namespace }: z.output<typeof typedReference>): Promise<Item[]> => {
    const type = served.find((each) => each.kind === kind && groupOf(each.apiVersion) === groupOf(apiVersion));
    if (!type || (type.namespaced && (namespace ?? gatherer.name) === gatherer.name)) return [];
    const options = { namespace: type.namespaced ? namespace : undefined, fieldSelector: `metadata.name=${name}` };
    const listed = await gatherer.evidence.collect('continuation', type, options, (object) => [{ type, object }]);
    if ('objects' in listed) return listed.objects;
    unseen.add(type);
    gatherer.failed(unlisted(type, options.namespace, listed.error), listed.error, undefined);
    return [];
  };
  const follow = async ({ item, entry }: Hold, of: Item): Promise<void> => {
    const references = (entry?.continuesIn ?? [])
      .flatMap((field) => valuesAt(item.object, field))
      .flatMap((value) => typedReference.safeParse(value).data ?? []);
    for (const next of (await Promise.all(references.map(read))).flat()) {
      if (found.has(next.object.metadata.uid)) continue;
      const continuation = { of, item: next, holds: gatherer.holdsOn(next) };
      found.set(next.object.metadata.uid, continuation);
      await Promise.all(continuation.holds.map((hold) => follow(hold, of)));
    }
  };
  await Promise.all(holds.map((hold) => follow(hold, hold.item)));

  for (const item of await deletingAfterClaims(gatherer))
    if (!found.has(item.object.metadata.uid)) found.set(item.object.metadata.uid, { of: undefined, item, holds: [] });
  return { continuations: [...found.values()], unseenContinuations: [...unseen] };
}
