// Searches for the controllers of many live objects' finalizers, with as few searches as possible.
import { qualifiedPlural } from '@tenure/kube';
import type { Catalogue } from '../catalogue/catalogue';
import { managerOf } from '../catalogue/managers';
import { findController, type FoundController } from '../controllers/search';
import type { Hold } from '../forecast/facts';
import type { Evidence } from '../read/evidence';
import { groupBy } from '../read/group-by';
import { finalizersOf, type Item } from '../read/item';

/** After this many namespaces in which no controller is found at all, the others are not searched. */
const MOST_UNKNOWN = 3;

export interface Searched extends Hold {
  controller: FoundController;
}

export const thirdPartyHolds = (catalogue: Catalogue, items: Item[]): Hold[] =>
  items.flatMap((item) =>
    finalizersOf(item)
      .filter((finalizer) => !catalogue.isBuiltIn(item.type, finalizer))
      .map((finalizer) => ({ item, finalizer, entry: catalogue.entryFor(item.type, finalizer) })),
  );

/**
 * Searches for the controllers of holds that are alike. A controller that is found outside an object's namespace is taken
 * to serve the others too, so most finalizers cost one search. `Gone` is never carried over from one object to another.
 */
async function searchAlike(evidence: Evidence, holds: Hold[]): Promise<Searched[]> {
  const searched: Searched[] = [];
  const unknownIn = new Set<string | undefined>();
  let shared: FoundController | undefined;
  for (const hold of holds) {
    const { namespace } = hold.item.object.metadata;
    const controller = shared ?? (await findController(evidence, hold.item, hold.finalizer, hold.entry));
    searched.push({ ...hold, controller });
    if (controller.workload && controller.workload.namespace !== namespace) shared = controller;
    const mayRunBeside = hold.entry?.controller.runs === 'beside';
    if (controller.state === 'Unknown' && !mayRunBeside && unknownIn.add(namespace).size > MOST_UNKNOWN)
      shared = controller;
  }
  return searched;
}

/** One search at a time, because each holds its own view of the cluster's rights while it runs. */
export async function searchControllers(evidence: Evidence, holds: Hold[]): Promise<Searched[]> {
  const alike = groupBy(holds, ({ item, finalizer }) => [
    `${qualifiedPlural(item.type)} ${finalizer} ${managerOf(item.object, finalizer)}`,
  ]);
  const searched: Searched[][] = [];
  for (const each of alike.values()) searched.push(await searchAlike(evidence, each));
  return searched.flat();
}
