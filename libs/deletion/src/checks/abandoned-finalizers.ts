import type { Check } from '@tenure/controller';
import { Namespaces } from '@tenure/events';
import { detail, fact, next, uniqueBy, type Finding } from '@tenure/findings';
import { keyOf, qualifiedPlural } from '@tenure/kube';
import { command, counted, someOf } from '@tenure/text';
import { Catalogue } from '../catalogue/catalogue';
import { effectsOf, mayDestroy } from '../catalogue/cost';
import { managerOf } from '../catalogue/managers';
import { findController, type FoundController } from '../controllers/search';
import type { Hold } from '../forecast/facts';
import { objectsWhere } from '../read/deleting';
import type { Evidence } from '../read/evidence';
import { groupBy } from '../read/group-by';
import { describeItem, finalizersOf, isDeleting, refOf, type Item } from '../read/item';
import { finding, type DeletionConfig } from '../settings';
import { tenantOf } from './claim-matching';
import { SearchEvidence } from './search-evidence';

/** After this many namespaces in which no controller is found at all, the others are not searched. */
const MOST_UNKNOWN = 3;
const MOST_NAMED = 5;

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

function abandoned(first: Item, holds: Searched[]): Finding {
  const items = [...new Set(holds.map(({ item }) => item))];
  const names = items.map(({ object }) => keyOf(object.metadata));
  const namespaces = [...new Set(items.flatMap(({ object }) => object.metadata.namespace ?? []))];
  const distinct = uniqueBy(holds, ({ finalizer }) => finalizer);
  const finalizers = someOf(distinct.map(({ finalizer }) => finalizer));
  const scope = namespaces.length > 1 ? ['-A'] : namespaces.flatMap((name) => ['-n', name]);
  const force = distinct.some(({ entry }) => mayDestroy(entry, { state: 'Gone' })) ? next.destroys : next.leaves;
  const subject =
    items.length > 1 ? `${counted(items.length, `${first.type.kind} object`)} have` : `${describeItem(first)} has`;
  return finding('FinalizerAbandoned', refOf(first), {
    title: `${subject} a finalizer whose controller is gone`,
    state: `has ${finalizers}`,
    namespaces,
    evidence: [
      fact('finalizer', `The finalizer is ${finalizers}.`),
      items.length > 1 && fact('objects', `It is on ${someOf(names, MOST_NAMED)}.`),
      items.length > MOST_NAMED && detail('all', `It is on ${someOf(names, 200)}.`),
      ...uniqueBy(distinct, ({ controller }) => controller.evidence).map(({ controller }) =>
        fact('controller', controller.evidence),
      ),
      fact(
        'effect',
        `Nothing is stuck yet. But deleting such an object will hang, and so will deleting its ${namespaces.length > 0 ? 'namespace or its ' : ''}CRD, if it has one.`,
      ),
      ...[...new Set(distinct.map(({ entry }) => effectsOf(entry, { state: 'Gone' })))].map((each) =>
        fact('forcing', each),
      ),
    ],
    steps: [
      next.reads(
        'See the objects of this kind, with their finalizers.',
        command(
          ...['kubectl', 'get', qualifiedPlural(first.type), ...scope, '-o'],
          'custom-columns=NAMESPACE:.metadata.namespace,NAME:.metadata.name,FINALIZERS:.metadata.finalizers',
        ),
      ),
      next.repairs(
        'Install the controller again, so that it can clean up when an object is deleted. Once it runs, it acts on these objects again.',
      ),
      force(
        'If the controller will not come back, keep each object until you have dealt with what it stands for, because it may be the only record of that. Once you delete it, "tenure explain" on it shows how to remove the finalizer, and at what cost.',
      ),
    ],
  });
}

/** Finds live objects whose finalizer's controller is surely gone. There is one finding for each kind and Tenant. */
export const abandonedFinalizers =
  (config: DeletionConfig): Check =>
  async (context) => {
    const evidence = new SearchEvidence(context);
    const homeOf = ({ object }: Item) => context.get(Namespaces, { name: object.metadata.namespace ?? '' });
    // What is in a deleted namespace has findings of its own.
    const isLive = (item: Item): boolean => {
      const home = homeOf(item);
      const isLeaving = home.state === 'found' ? home.value.deletedAt : home.state === 'absent' && item.type.namespaced;
      return !isDeleting(item) && !isLeaving;
    };
    const { items } = await objectsWhere(evidence, context.focus.namespace, 'held', ({ metadata }) =>
      Boolean(metadata.finalizers?.length),
    );
    const holds = thirdPartyHolds(new Catalogue(config.finalizers), items.filter(isLive));
    const gone = (await searchControllers(evidence, holds)).filter(({ controller }) => controller.state === 'Gone');
    const groups = groupBy(gone, ({ item }) => {
      const home = homeOf(item);
      return [`${qualifiedPlural(item.type)} ${home.state === 'found' ? tenantOf(home.value) : undefined}`];
    });
    return {
      findings: [...groups.values()].flatMap((own) => (own[0] ? abandoned(own[0].item, own) : [])),
      unchecked: evidence.unchecked,
    };
  };
