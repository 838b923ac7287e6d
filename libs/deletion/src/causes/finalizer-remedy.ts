import { describeRef, kubectl, type ObjectRef } from '@tenure/findings';
import { qualifiedPlural } from '@tenure/kube';
import { command, sentences } from '@tenure/text';
import type { Workload } from '../controllers/facts';
import { identityOf } from '../controllers/grants';
import type { Item } from '../read/item';
import { CLAIM_PROTECTION } from '../catalogue/catalogue';
import { mayDestroy, possibleEffects } from '../catalogue/cost';
import type { CatalogueEntry } from '../catalogue/schema';
import { nextTry, onWorkload, steps, waysOut, type HeldObject } from './ways-out';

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

const dryRun = (pending: Pending): string =>
  `See whether a webhook stops the removal, which changes nothing: ${release(pending, '--dry-run')}`;

function controlPlaneRemedy(pending: Pending, entry: CatalogueEntry): string {
  const { type, object } = pending.item;
  const describe = kubectl('describe', type, object.metadata);
  if (pending.finalizer === CLAIM_PROTECTION)
    return `Leave it: kube-controller-manager removes it once no Pod uses the claim. See which do: ${describe}`;
  if (pending.intercepted) return dryRun(pending);
  const effects = possibleEffects(entry, { whole: pending.whole });
  const harmless = effects.every(({ leaves, destroys }) => leaves === 'nothing' && !destroys);
  return steps(
    `Leave it to ${entry.controller.name}, and check that the control plane is healthy. See what it last reported: ${describe}`,
    ...waysOut(pending),
    harmless && `Only if it never goes: ${release(pending)}`,
  );
}

function workloadRemedy(pending: Pending, workload: Workload): string {
  const { item, controller, cannotFinish, intercepted, quoted } = pending;
  const { namespace } = item.object.metadata;
  const logs = onWorkload(['logs'], workload, '--all-containers', '--tail=200');
  switch (controller.state) {
    case 'ScaledToZero':
      return `Unless it was stopped on purpose, start it, and it finishes every deletion that waits for it: ${onWorkload(['scale'], workload, '--current-replicas=0', '--replicas=1')}`;
    case 'NotReady':
      return `Get it running, and it finishes the deletion. See why it is not: ${onWorkload(['describe'], workload)}`;
    case 'Forbidden':
      return sentences(
        `If it is meant to serve this object, restore the role or binding that let it update and patch ${qualifiedPlural(item.type)}.`,
        `See what it may do now: ${command('kubectl', 'auth', 'can-i', '--list', `--as=${identityOf(workload).user}`, ...(namespace ? ['-n', namespace] : []))}`,
      );
    default:
      if (cannotFinish)
        return steps(
          `Check in its log that this is still its error: ${logs}`,
          ...waysOut(pending),
          `Or remove by hand whatever it stands for, and then release it: ${release(pending)}`,
        );
      return steps(
        `Fix what blocks the controller, which will then finish the deletion. Read its log: ${logs}`,
        !quoted && `See what the object itself reports: ${tenure('explain', item)}`,
        intercepted && dryRun(pending),
        ...waysOut(pending),
      );
  }
}

function ifGone({ cannotReturn, entry, whole, controller: { state } }: Pending): string {
  const destroys = mayDestroy(entry, { whole, state });
  return cannotReturn
    ? `Nothing will remove the finalizer, since its controller cannot run in a namespace that is being deleted. If you accept what is ${destroys ? 'destroyed' : 'left'}, skip the clean-up`
    : `Install the controller again, and it cleans up. Or${destroys ? ', if you accept what is destroyed,' : ''} skip the clean-up`;
}

/** `tenure release` is offered only where the controller may never come back, and after the project's own way out. */
export function finalizerRemedy(pending: Pending): string {
  const { entry, controller } = pending;
  if (entry?.controller.runs === 'control-plane') return controlPlaneRemedy(pending, entry);
  if (controller.workload) return workloadRemedy(pending, controller.workload);
  return steps(
    ...waysOut(pending),
    controller.state === 'Gone'
      ? `${ifGone(pending)}: ${release(pending)}`
      : `Get the finalizer's controller to finish. Only if that is gone for good: ${release(pending)}`,
  );
}

/** The one command for all objects that this finalizer holds, in `namespace` or anywhere. */
export function groupRemedy(pending: Pending, namespace: string | undefined): string | undefined {
  const { finalizer, entry, controller } = pending;
  if (entry?.controller.runs === 'control-plane' || controller.workload) return undefined;
  const all = ['tenure', 'release', '--finalizer', finalizer, '--all', ...(namespace ? ['-n', namespace] : ['-A'])];
  return controller.state === 'Gone'
    ? `${ifGone(pending)} of them all, after a preview: ${command(...all)}`
    : `Get the finalizer's controller to finish. Only if that is gone for good, release them all, after a preview: ${command(...all, '--state', 'Unknown')}`;
}

/** Nothing can be created in a Terminating namespace, so what was there cannot be restored. */
export const restoreRemedy = (pending: Pending, missing: ObjectRef, restorable: boolean): string =>
  restorable
    ? steps(
        `Restore ${describeRef(missing)} as it was, from Git or a backup. The controller then finishes the deletion at its next try`,
        nextTry(pending),
      )
    : steps(
        ...waysOut(pending),
        `It cannot be made again while its namespace is being deleted. Remove by hand whatever the finalizer stands for, and then release it: ${release(pending)}`,
      );
