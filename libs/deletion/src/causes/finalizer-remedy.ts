import { describeRef, kubectl, next, type NextStep, type ObjectRef, type Sparse } from '@tenure/findings';
import { qualifiedPlural } from '@tenure/kube';
import { command } from '@tenure/text';
import type { Workload } from '../controllers/facts';
import { identityOf } from '../controllers/grants';
import type { Item } from '../read/item';
import { CLAIM_PROTECTION } from '../catalogue/catalogue';
import { mayDestroy, possibleEffects } from '../catalogue/cost';
import type { CatalogueEntry } from '../catalogue/schema';
import { nextTry, onWorkload, waysOut, type HeldObject } from './ways-out';

/** One finalizer on one object, and what is known of why it stays. */
export interface Pending extends HeldObject {
  finalizer: string;
  /** The controller runs, but would have to create something in a namespace that is being deleted. */
  cannotFinish: boolean;
  /** The controller's place is the object's own namespace, which is being deleted, so it cannot be installed again. */
  cannotReturn: boolean;
  /** A webhook is called for the removal, and nothing else explains the wait. */
  intercepted: boolean;
  /** Whether the object's conditions and Events were read. */
  quoted: boolean;
}

/** A `tenure` command about one object. */
export function tenure(verb: string, { type, object: { metadata } }: Item, ...rest: string[]): string {
  const within = metadata.namespace === undefined ? [] : ['-n', metadata.namespace];
  return command('tenure', verb, `${qualifiedPlural(type)}/${metadata.name}`, ...within, ...rest);
}

const release = ({ item, finalizer }: Pending, ...rest: string[]): string =>
  tenure('release', item, '--finalizer', finalizer, ...rest);

const dryRun = (pending: Pending): NextStep =>
  next.reads('See whether a webhook stops the removal. This changes nothing.', release(pending, '--dry-run'));

/** Forcing a finalizer leaves something behind, or destroys it. */
const forcing = ({ entry, whole, controller: { state } }: Pending): typeof next.leaves =>
  mayDestroy(entry, { whole, state }) ? next.destroys : next.leaves;

function controlPlaneSteps(pending: Pending, entry: CatalogueEntry): Sparse<NextStep> {
  const { type, object } = pending.item;
  const describe = kubectl('describe', type, object.metadata);
  if (pending.finalizer === CLAIM_PROTECTION)
    return [
      next.reads('Leave the finalizer: Kubernetes removes it once no Pod uses the claim. See which Pods do.', describe),
    ];
  if (pending.intercepted) return [dryRun(pending)];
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
  const { item, controller, cannotFinish, intercepted, quoted } = pending;
  const { namespace } = item.object.metadata;
  const logs = onWorkload(['logs'], workload, '--all-containers', '--tail=200');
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
        next.reads('See why the controller is not ready.', onWorkload(['describe'], workload)),
        next.repairs('Get the controller running. It will then finish the deletion.'),
      ];
    case 'Forbidden':
      return [
        next.reads(
          'See which rights the controller has now.',
          command(
            'kubectl',
            'auth',
            'can-i',
            '--list',
            `--as=${identityOf(workload).user}`,
            ...(namespace ? ['-n', namespace] : []),
          ),
        ),
        next.repairs(
          `If the controller is meant to serve this object, restore the role or binding that let it update and patch ${qualifiedPlural(item.type)}.`,
        ),
      ];
    default:
      if (cannotFinish)
        return [
          next.reads("Check in the controller's log that it still fails with this error.", logs),
          ...waysOut(pending),
          forcing(pending)(
            'Or delete by hand whatever the controller created for this object, and then remove the finalizer.',
            release(pending),
          ),
        ];
      return [
        next.reads("Read the controller's log.", logs),
        !quoted && next.reads('See what the object itself reports.', tenure('explain', item)),
        intercepted && dryRun(pending),
        next.repairs('Fix the error. The controller will then finish the deletion.'),
        ...waysOut(pending),
      ];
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

/** `tenure release` is offered only where the controller may never come back, and after the project's own way out. */
export function finalizerSteps(pending: Pending): Sparse<NextStep> {
  const { entry, controller } = pending;
  if (entry?.controller.runs === 'control-plane') return controlPlaneSteps(pending, entry);
  if (controller.workload) return workloadSteps(pending, controller.workload);
  return [...waysOut(pending), ...withoutWorkload(pending, '', release(pending))];
}

/** The one command for all objects that this finalizer holds, in `namespace` or anywhere. */
export function groupSteps(pending: Pending, namespace: string | undefined): Sparse<NextStep> | undefined {
  const { finalizer, entry, controller } = pending;
  if (entry?.controller.runs === 'control-plane' || controller.workload) return undefined;
  const scope = namespace ? ['-n', namespace] : ['-A'];
  const states = controller.state === 'Gone' ? [] : ['--state', 'Unknown'];
  const line = command('tenure', 'release', '--finalizer', finalizer, '--all', ...scope, ...states);
  return withoutWorkload(pending, ' from them all. This asks first', line);
}

/** Nothing can be created in a Terminating namespace, so what was there cannot be restored. */
export const restoreSteps = (pending: Pending, missing: ObjectRef, restorable: boolean): NextStep[] =>
  restorable
    ? [
        next.repairs(
          `Restore ${describeRef(missing)} as it was, from Git or a backup. The controller then finishes the deletion at its next try.`,
        ),
        ...nextTry(pending, 'repairs'),
      ]
    : [
        ...waysOut(pending),
        forcing(pending)(
          `${describeRef(missing)} cannot be made again while its namespace is being deleted. Delete by hand whatever the controller created for this object, and then remove the finalizer.`,
          release(pending),
        ),
      ];
