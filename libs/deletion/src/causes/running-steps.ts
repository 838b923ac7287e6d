// The steps for a controller that runs, and yet does not remove its finalizer.
import { describeRef, kubectl, next, type NextStep, type Sparse } from '@tenure/findings';
import { command } from '@tenure/text';
import { statusWrittenAt } from '../catalogue/managers';
import type { Workload } from '../controllers/facts';
import { identityOf } from '../controllers/grants';
import { ROLE_TYPES } from '../controllers/read-grants';
import { ifNeeded } from './missing-steps';
import type { Pending } from './pending';
import { dryRun, givingUp, tenure } from './release-steps';
import { onWorkload, RESTARTABLE, waysOut } from './ways-out';

/** No command grants the right, because which roles a controller should have is for an administrator to decide. */
export function rightSteps(pending: Pending, workload: Workload, wanted: string): Sparse<NextStep> {
  const { roles: [role] = [], namespace = pending.item.object.metadata.namespace } = pending.right ?? {};
  const canI = [
    'auth',
    'can-i',
    '--list',
    `--as=${identityOf(workload).user}`,
    ...(namespace ? ['-n', namespace] : []),
  ];
  const where = role ? `, in ${describeRef(role)} or in whatever installs that` : '';
  return [
    role
      ? next.reads(
          'See the role.',
          kubectl('describe', ROLE_TYPES[role.kind === 'Role' ? 'Role' : 'ClusterRole'], role),
        )
      : next.reads('See which rights the controller has now.', command('kubectl', ...canI)),
    next.repairs(`If the controller is meant to serve this object, give it the right to ${wanted}${where}.`),
    pending.isTerminating(namespace) &&
      next.repairs(
        'A RoleBinding cannot be created in a namespace that is being deleted. If one has gone, use a ClusterRoleBinding until the deletion has finished.',
      ),
  ];
}

/** For a workload that only may be the controller. Its log, or a right that it was refused, can settle that. */
export function suspectSteps(pending: Pending): Sparse<NextStep> {
  const {
    controller: { suspect },
    right,
  } = pending;
  if (!suspect) return [];
  const logs = onWorkload(['logs'], suspect, '--all-containers', '--tail=200');
  return [
    next.reads(`See in its log whether ${describeRef(suspect)} works on this object.`, logs),
    ...(right?.certain ? rightSteps(pending, suspect, right.right) : []),
  ];
}

export function runningSteps(pending: Pending, workload: Workload): Sparse<NextStep> {
  const { item, quoted, quotes, log, right, successor, referrers } = pending;
  const logs = onWorkload(['logs'], workload, '--all-containers', '--tail=200');
  if (pending.cannotFinish)
    return [
      next.reads("Check in the controller's log that it still fails with this error.", logs),
      ...givingUp(pending, 'Or delete'),
    ];
  if (right?.certain) return rightSteps(pending, workload, right.right);
  const read =
    log.step ??
    next.reads(log.shows === 'unread' ? "Read the controller's log." : "Read more of the controller's log.", logs);
  if (successor)
    return [
      read,
      next.repairs('Run a version of the controller that removes both finalizers. Its release notes may name one.'),
      ...givingUp(pending, 'Or, if the controller no longer knows this finalizer, delete'),
    ];
  const hasError = quotes.length > 0 || log.shows === 'error';
  // A condition that was written before the deletion does not show that the controller has seen it.
  const isUnnoticed = log.shows === 'silent' && !statusWrittenAt(pending.whole ?? item.object);
  const [user] = referrers;
  const otherwise = ifNeeded(pending);
  return [
    read,
    !quoted && next.reads('See what the object itself reports.', tenure('explain', item)),
    pending.webhooks.length > 0 && dryRun(pending),
    user &&
      !hasError &&
      next.reads('See whether it is still in use.', kubectl('describe', user.type, user.object.metadata)),
    hasError &&
      next.repairs(`${otherwise ? 'If you can, fix' : 'Fix'} the error. The controller will then finish the deletion.`),
    !hasError &&
      log.shows === 'unread' &&
      next.repairs('If it shows an error, fix that. The controller will then finish the deletion.'),
    !hasError &&
      log.shows === 'waiting' &&
      next.repairs('If the controller waits for something that will not happen, fix that.'),
    right && next.repairs(`If the controller needs to ${right.right}, give it that right.`),
    isUnnoticed &&
      next.repairs(
        'Check that the controller is set to watch this object. If it is, it may have missed the deletion, and a restart makes it look again.',
        RESTARTABLE.includes(workload.kind) ? onWorkload(['rollout', 'restart'], workload) : undefined,
      ),
    ...(otherwise ?? waysOut(pending)),
  ];
}
