// Puts what is known of one finalizer into words.
import {
  describeRef,
  detail,
  fact,
  finalizerSource,
  type LabelledFact,
  type ObjectRef,
  type Sparse,
} from '@tenure/findings';
import { someOf } from '@tenure/text';
import { costOf } from '../catalogue/cost';
import { managerOf } from '../catalogue/managers';
import { describeItem, refOf, type Item } from '../read/item';
import { cause, type Explained } from './cause';
import { FOREGROUND } from './dependents';
import { finalizerSteps, groupSteps } from './finalizer-remedy';
import { restoreSteps } from './missing-steps';
import { describePauses, pauseSteps } from './pauses';
import type { Pending } from './pending';
import { graceEndOf } from './pods';
import { describeLost } from './references';
import { givingUp, offersRelease } from './release-steps';
import { mayWork } from './ways-out';

const namesOf = (items: Item[]): string => someOf(items.map(describeItem), 5);

export const missingCause = (pending: Pending, missing: ObjectRef): Explained =>
  cause('DependencyMissing', missing, {
    title: `${describeRef(missing)} is gone, and a deletion cannot finish without it`,
    state: 'gone',
    evidence: [
      fact(
        'why',
        `Without it, ${pending.entry?.controller.name ?? 'the controller'} cannot clean up for ${describeItem(pending.item)}.`,
      ),
    ],
    steps: restoreSteps(pending, missing),
  });

/** The chain shows a workload and its state, so only `--verbose` adds how it was identified. */
const controllerFact = ({ controller: { workload, state, evidence } }: Pending): LabelledFact =>
  (workload && state !== 'Forbidden' ? detail : fact)('controller', evidence);

function rightFact({ right, controller: { suspect } }: Pending): LabelledFact | undefined {
  const subject = suspect ? describeRef(suspect) : 'The controller';
  if (!right?.right) return right && fact('role', right.words);
  const lack = right.certain
    ? `${subject} may not ${right.right}${right.namespace ? ` in namespace ${right.namespace}` : ''}.`
    : `${subject} cannot finish if it needs to ${right.right}.`;
  return fact('role', `${lack} ${right.words}`);
}

/** What stops the controller, or may. */
function obstacles(pending: Pending, hasDeeper: boolean): Sparse<LabelledFact> {
  const { finalizer, quotes, log, dependents, children, referrers, webhooks, successor } = pending;
  const paused = describePauses(pending.pauses);
  // That a log says nothing, or was not read, is of no interest once the cause is known.
  const isNeedless = (hasDeeper || paused) && (log.shows === 'unread' || log.shows === 'silent');
  return [
    ...quotes.map((each) => fact('why', each)),
    ...(isNeedless ? [] : log.facts),
    rightFact(pending),
    ...describeLost(pending.lost.filter(({ needed }) => !needed)),
    pending.cannotFinish &&
      fact(
        'effect',
        'The controller can never finish here, because nothing can be created in a namespace that is being deleted.',
      ),
    successor &&
      fact(
        'renamed',
        `The controller now uses finalizer ${successor.finalizer}, as ${successor.on ? `the newer ${describeItem(successor.on)}` : 'its error'} shows. It may no longer know the old name, ${finalizer}, and then never removes it.`,
      ),
    paused && fact('paused', paused),
    dependents.length > 0 &&
      fact('waits', `The object stays until ${namesOf(dependents)} ${dependents.length > 1 ? 'have' : 'has'} gone.`),
    children.length > 0 &&
      fact('owns', `The object owns ${namesOf(children)}, for which its controller may be waiting.`),
    referrers.length > 0 &&
      fact('users', `The object is still named by ${namesOf(referrers)}, for which its controller may be waiting.`),
    webhooks.length > 0 &&
      fact('webhooks', `The finalizer's removal goes through ${someOf(webhooks, 3)}, which may refuse or change it.`),
    pending.outages.length > 0 && fact('effect', 'Nothing can remove the finalizer while the webhook is down.'),
  ];
}

/** `causes` are the deeper causes, and `above` is the chain that led to the object. `focus` is the namespace that a command was asked about. */
export function pendingCause(
  pending: Pending,
  causes: Explained[],
  above: Item[],
  focus: string | undefined,
): Explained {
  const { item, whole, finalizer, entry, dependents } = pending;
  const { state, workload } = pending.controller;
  const manager = managerOf(item.object, finalizer);
  const [[deeper], [pause, ...morePauses]] = [causes, pending.pauses];
  const unpause = pause && mayWork(state) ? pauseSteps(pause, ...morePauses) : undefined;
  const cycle = dependents.find(({ object }) => above.some((each) => each.object.metadata.uid === object.metadata.uid));
  const unlock =
    cycle && entry?.controller.runs !== 'control-plane' ? givingUp(pending, 'To end the deadlock, delete') : undefined;
  const steps = deeper?.steps ?? unpause ?? unlock ?? finalizerSteps(pending);
  const onlyWaits = finalizer === FOREGROUND && causes.length >= dependents.length;
  const graceEndsAt = onlyWaits ? graceEndOf(causes) : undefined;
  // For a controller that was not found, the step itself says what removing an unknown finalizer may cost.
  const showsCost = entry !== undefined || ((workload ?? deeper) !== undefined && offersRelease(steps, pending));
  return cause('FinalizerPending', refOf(item), {
    ...(graceEndsAt && { graceEndsAt }),
    source: finalizerSource(finalizer),
    title: `${describeItem(item)} ${graceEndsAt ? 'waits for its Pods to stop' : 'will not finish deleting'}`,
    state: `held by ${finalizer}`,
    began: item.object.metadata.deletionTimestamp,
    evidence: [
      detail(
        'finalizer',
        `The object waits for finalizer ${finalizer}${manager ? `, which field manager "${manager}" added` : ''}.`,
      ),
      // The control plane's state says nothing while the finalizer rightly waits for something.
      !(entry?.controller.runs === 'control-plane' && deeper) && controllerFact(pending),
      ...obstacles(pending, deeper !== undefined),
      cycle && fact('deadlock', `${describeItem(cycle)} in turn waits for this object, so neither can finish.`),
      showsCost && fact('forcing', costOf(entry, { whole, state })),
    ],
    steps,
    groupSteps: deeper || unpause || unlock ? undefined : groupSteps(pending, focus),
    controller: {
      state,
      ...(workload && { workload: { kind: workload.kind, namespace: workload.namespace, name: workload.name } }),
    },
    ...(deeper && { causes }),
  });
}
