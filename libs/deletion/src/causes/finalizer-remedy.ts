import { kubectl, next, type NextStep, type Sparse } from '@tenure/findings';
import { qualifiedPlural } from '@tenure/kube';
import { command } from '@tenure/text';
import type { Workload } from '../controllers/facts';
import { describeItem } from '../read/item';
import { CLAIM_PROTECTION } from '../catalogue/catalogue';
import { possibleEffects } from '../catalogue/cost';
import type { CatalogueEntry } from '../catalogue/schema';
import type { Pending } from './pending';
import { dryRun, forcing, release } from './release-steps';
import { rightSteps, runningSteps, suspectSteps } from './running-steps';
import { onWorkload, waysOut } from './ways-out';

function controlPlaneSteps(pending: Pending, entry: CatalogueEntry): Sparse<NextStep> {
  const { type, object } = pending.item;
  const describe = kubectl('describe', type, object.metadata);
  if (pending.finalizer === CLAIM_PROTECTION)
    return [
      next.reads('Leave the finalizer: Kubernetes removes it once no Pod uses the claim. See which Pods do.', describe),
    ];
  if (pending.webhooks.length > 0) return [dryRun(pending)];
  const effects = possibleEffects(entry, { whole: pending.whole });
  const harmless = effects.every(({ leaves, destroys }) => leaves === 'nothing' && !destroys);
  return [
    next.reads(
      `Leave the finalizer to ${entry.controller.name}, and check that the control plane is healthy. See what it last reported.`,
      describe,
    ),
    ...waysOut(pending),
    harmless && next.leaves('Only if Kubernetes never removes the finalizer, remove it yourself.', release(pending)),
  ];
}

function workloadSteps(pending: Pending, workload: Workload): Sparse<NextStep> {
  const { item, controller, log } = pending;
  switch (controller.state) {
    case 'ScaledToZero':
      return [
        next.repairs(
          'Unless the controller was stopped on purpose, start it. It will then finish every deletion that waits for it.',
          onWorkload(['scale'], workload, '--current-replicas=0', '--replicas=1'),
        ),
      ];
    case 'NotReady':
      return [
        log.step ?? next.reads('See why the controller is not ready.', onWorkload(['describe'], workload)),
        next.repairs('Get the controller running. It will then finish the deletion.'),
      ];
    case 'Forbidden':
      return rightSteps(pending, workload, `update and patch ${qualifiedPlural(item.type)}`);
    default:
      return runningSteps(pending, workload);
  }
}

/** For a controller of which no workload was found. `which` names the objects to which `line` applies. */
function withoutWorkload(pending: Pending, which: string, line: string): Sparse<NextStep> {
  const force = forcing(pending);
  const accept = `you accept what is ${force === next.destroys ? 'destroyed' : 'left behind'}`;
  if (pending.controller.state !== 'Gone')
    return [
      next.repairs('Find the controller that added this finalizer, and get it to finish its clean-up.'),
      force(`Only if the controller is gone for good, remove the finalizer${which}.`, line),
    ];
  if (pending.cannotReturn)
    return [
      force(
        `Nothing will remove the finalizer, because its controller cannot run in a namespace that is being deleted. If ${accept}, remove the finalizer${which}.`,
        line,
      ),
    ];
  return [
    next.repairs('Install the controller again. It will then finish the deletion.'),
    force(`Or, if ${accept}, remove the finalizer${which}.`, line),
  ];
}

/** `tenure release` is offered only where the controller may never finish, and after the project's own way out. */
export function finalizerSteps(pending: Pending): Sparse<NextStep> {
  const { entry, controller } = pending;
  if (entry?.controller.runs === 'control-plane') return controlPlaneSteps(pending, entry);
  if (controller.workload) return workloadSteps(pending, controller.workload);
  return [...suspectSteps(pending), ...waysOut(pending), ...withoutWorkload(pending, '', release(pending))];
}

/** The one command for all objects that this finalizer holds, in `namespace` or anywhere. */
export function groupSteps(pending: Pending, namespace: string | undefined): Sparse<NextStep> | undefined {
  const { finalizer, entry, controller } = pending;
  if (entry?.controller.runs === 'control-plane' || controller.workload) return undefined;
  const scope = namespace ? ['-n', namespace] : ['-A'];
  const states = controller.state === 'Gone' ? [] : ['--state', 'Unknown'];
  const line = command('tenure', 'release', '--finalizer', finalizer, '--all', ...scope, ...states);
  return [...suspectSteps(pending), ...withoutWorkload(pending, ' from them all. This asks first', line)];
}

/** Deleting a dependent helps only if a controller notices. For one that was not found, this gives other steps. */
export function unnoticedSteps(pending: Pending): Sparse<NextStep> | undefined {
  const { item, entry, controller } = pending;
  if (controller.workload || entry?.controller.runs === 'control-plane') return undefined;
  const force = forcing(pending);
  return [
    next.repairs(
      `Deleting it helps only if the controller of ${describeItem(item)} is there to notice, and no such controller was found. First make sure that it runs.`,
    ),
    force(`Only if that controller is gone for good, remove the finalizer of ${describeItem(item)}.`, release(pending)),
  ];
}
