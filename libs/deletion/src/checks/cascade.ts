// What the forecasts for a Tenant and for a CRD share: the finalizers, webhooks and dependents of what is deleted.
import { Namespaces } from '@tenure/events';
import { fact, next, objectId, uniqueBy, type Finding, type LabelledFact, type NextStep } from '@tenure/findings';
import { counted, someOf } from '@tenure/text';
import type { Catalogue } from '../catalogue/catalogue';
import { deletingCase, mayGuard, namesAt } from '../catalogue/deleting';
import { deadWebhooks } from '../causes/admission';
import { mayWork } from '../causes/ways-out';
import { collectedAfter } from '../forecast/gather/owned';
import { itemsOf } from '../read/contents';
import { objectsWhere } from '../read/deleting';
import type { Evidence } from '../read/evidence';
import { groupBy } from '../read/group-by';
import { describeItem, finalizersOf, type Item } from '../read/item';
import { finding } from '../settings';
import { searchControllers, thirdPartyHolds, type Searched } from './hold-search';

export const MOST_NAMED = 10;

export const namesOf = (items: Item[]): string => someOf(items.map(describeItem), MOST_NAMED);

/** Everything that the garbage collector deletes once these have gone. */
export async function collectedWith(evidence: Evidence, items: Item[]): Promise<Item[]> {
  const owned = await objectsWhere(evidence, undefined, 'owned', ({ metadata }) =>
    Boolean(metadata.ownerReferences?.length),
  );
  evidence.unchecked.push(...owned.unchecked);
  return collectedAfter(
    items.map(({ object }) => object.metadata.uid),
    owned.items,
  );
}

/** Only an object that was read whole shows which of the catalogue's cases applies to it. */
function cleanUps(holds: Searched[]): LabelledFact[] {
  const effects = holds.flatMap(({ item: { type, object }, finalizer, entry }) => {
    const known = object.kind === type.kind ? deletingCase(entry, object) : undefined;
    const outcome = known?.outcome ?? (mayGuard(entry) ? 'destroys' : 'nothing');
    if (outcome !== 'destroys' && outcome !== 'keeps') return [];
    const words = known?.effect ?? `may delete what the controller of ${finalizer} manages for it`;
    return { outcome, words: `Deleting a ${type.kind} ${words}`, names: namesAt(known?.identity ?? [], object) };
  });
  return [...groupBy(effects, ({ words }) => [words])].map(([words, own]) => {
    const names = someOf(
      own.flatMap((each) => each.names),
      MOST_NAMED,
    );
    return fact(own[0]?.outcome === 'keeps' ? 'leaves' : 'destroys', `${words}${names && `: ${names}`}.`);
  });
}

/** What the finalizers of these objects would do, and whether the deletion would hang on one. */
export async function finalizerRisks(
  evidence: Evidence,
  catalogue: Catalogue,
  items: Item[],
): Promise<{ hangs: boolean; evidence: LabelledFact[]; steps: NextStep[] }> {
  const holds = await searchControllers(evidence, thirdPartyHolds(catalogue, items));
  const states = [...groupBy(holds, ({ finalizer, controller }) => [`${finalizer} ${controller.state}`]).values()];
  const hangs = holds.some(({ controller }) => !mayWork(controller.state));
  return {
    hangs,
    evidence: [
      ...cleanUps(holds),
      ...states.flatMap((own) =>
        own.slice(0, 1).map(({ finalizer, controller }) => {
          const [label, verb] = mayWork(controller.state) ? ['waits', 'wait for'] : ['would hang', 'hang on'];
          const objects = counted(own.length, 'object');
          return fact(
            label,
            `The deletion would ${verb} finalizer ${finalizer}, on ${objects}. ${controller.evidence}`,
          );
        }),
      ),
    ],
    steps: hangs ? [next.repairs('Get the controller working before you delete anything.')] : [],
  };
}

/** The webhooks that are down, and would refuse the deletion of `target` or the removal of a finalizer from `items`. */
export async function webhookRisks(evidence: Evidence, target: Item, items: Item[]): Promise<Finding[]> {
  const held = [target, ...items].filter((item) => finalizersOf(item).length > 0);
  const namespaces = (await itemsOf(evidence, Namespaces, undefined)) ?? [];
  const labels = new Map(namespaces.map(({ object: { metadata } }) => [metadata.name, metadata.labels]));
  const causes = await deadWebhooks(evidence, 'DELETE', [target], undefined);
  for (const [name, own] of groupBy(held, ({ object }) => [object.metadata.namespace ?? '']))
    causes.push(...(await deadWebhooks(evidence, 'UPDATE', own, labels.get(name))));
  return uniqueBy(causes, ({ object }) => objectId(object)).map(({ object, title, evidence: facts, steps }) =>
    finding('DeletionRisk', object, {
      ...{ title, steps },
      evidence: [fact('risk', `Deleting ${describeItem(target)} would fail or hang on this.`), ...facts],
    }),
  );
}
