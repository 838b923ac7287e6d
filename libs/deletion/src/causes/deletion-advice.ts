import { fact, next, type LabelledFact, type NextStep, type Sparse } from '@tenure/findings';
import { command } from '@tenure/text';
import type { Catalogue } from '../catalogue/catalogue';
import { deletingCase } from '../catalogue/deleting';
import { findController } from '../controllers/search';
import { isContainer, keeperOf } from '../forecast/marks';
import { liveObject } from '../read/deleting';
import type { Evidence } from '../read/evidence';
import { finalizersOf, isNamespace, isOneOf, type Item } from '../read/item';
import { unnoticedSteps } from './finalizer-remedy';
import type { Pending } from './pending';
import { tenure } from './release-steps';
import { deleteByUid } from './removals';
import { mayWork } from './ways-out';

interface Advice {
  facts: Sparse<LabelledFact>;
  steps: Sparse<NextStep>;
}

/** How to delete an object, what that does, and what would make it useless. `waiting` is the finalizer that waits for it. */
export async function deletionAdvice(
  evidence: Evidence,
  catalogue: Catalogue,
  item: Item,
  waiting: Pending | undefined,
): Promise<Advice> {
  const whole = await liveObject(evidence, item);
  const object = whole ?? item.object;
  const holds = await Promise.all(
    finalizersOf(item)
      .filter((finalizer) => !catalogue.isBuiltIn(item.type, finalizer))
      .map(async (finalizer) => {
        const entry = catalogue.entryFor(item.type, finalizer);
        const effect = whole && deletingCase(entry, whole);
        return {
          finalizer,
          effect,
          controller: await findController(evidence, { ...item, object }, finalizer, entry),
        };
      }),
  );
  const stopped = holds.find(({ controller }) => !mayWork(controller.state));
  const keeper = keeperOf({ ...item, object });
  const facts = [
    isOneOf(item, 'persistentvolumeclaims') &&
      fact('destroys', "Deleting the claim also deletes its data, unless its volume's reclaim policy is Retain."),
    ...holds.map(({ finalizer, effect }) =>
      effect
        ? effect.outcome === 'destroys' && fact('destroys', `Deleting it ${effect.effect}.`)
        : fact('destroys', `It has finalizer ${finalizer}, so deleting it may also delete what it stands for.`),
    ),
    stopped &&
      fact('hangs', `Its deletion would hang on finalizer ${stopped.finalizer}. ${stopped.controller.evidence}`),
  ];
  const unnoticed = waiting && unnoticedSteps(waiting);
  if (unnoticed) return { facts, steps: unnoticed };
  if (stopped) return { facts, steps: [next.repairs('Before you delete it, get its own controller running.')] };
  if (keeper)
    return {
      facts,
      steps: [
        next.destroys(
          `If it is no longer needed, remove it from its source. ${keeper} would create it again if you deleted it here.`,
        ),
      ],
    };
  if (isNamespace(item))
    return {
      facts,
      steps: [
        next.destroys(
          'If it is no longer needed, tear it down. This shows its plan, and asks first.',
          command('tenure', 'teardown', object.metadata.name),
        ),
      ],
    };
  if (isContainer(item))
    return { facts, steps: [next.reads('See what deleting it would take along.', tenure('explain', item))] };
  return { facts, steps: [next.destroys('If it is no longer needed, delete it.', deleteByUid(item))] };
}
