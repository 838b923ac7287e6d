import type { LeftBehind, Repair } from '@tenure/controller';
import { parentOf } from '@tenure/deletion/temporal';
import { FORCE_DELETE_ANNOTATION, TEMPORAL_FINALIZER, type TemporalResource } from '@tenure/events';
import { describeRef, fact, kubectl, next, refTo, type Finding } from '@tenure/findings';
import { keyOf, qualifiedPlural } from '@tenure/kube';
import { command } from '@tenure/text';
import { finding } from './manifest';
import type { Obstacle } from './obstacle';
import { NAMESPACE_IGNORED } from './protections';
import { describeResource, isSchedule, serverResourceOf, type Target } from './target';

export const NUDGE_ANNOTATION = 'tenure.dev/replaces';

export const resourceOf = (target: Target): string => describeResource(serverResourceOf(target));
export const refOf = ({ kind, object }: Target) => refTo(kind, object);

/** Each value is joined to its flag, so that none can be taken for a flag. */
export function deleteCommand(target: Target, address?: string): string {
  const { namespace, schedule } = serverResourceOf(target);
  const what =
    schedule === undefined ? ['operator', 'namespace', 'delete'] : ['schedule', 'delete', `--schedule-id=${schedule}`];
  return command('temporal', ...what, `--namespace=${namespace}`, ...(address ? [`--address=${address}`] : []));
}

/** It fails on a later object of the same name, whose data would otherwise be left. */
function forceCommand({ kind, object }: Target): string {
  const check = kubectl('wait', kind, object, `--for=jsonpath={.metadata.uid}=${object.uid}`, '--timeout=0');
  return `${check} && ${kubectl('annotate', kind, object, `${FORCE_DELETE_ANNOTATION}=true`, '--overwrite')}`;
}

export const nameOf = (target: Target): string => describeRef(refOf(target));

export function deletionPending(target: Target, outlook: string): Finding {
  return finding('DeletionPending', refOf(target), {
    title: `${nameOf(target)} is being deleted, and waits for its finalizer`,
    began: target.object.deletedAt,
    evidence: [fact('finalizer', `The object waits for the finalizer ${TEMPORAL_FINALIZER}. ${outlook}`)],
    steps: [
      next.destroys(
        'Tenure finishes this deletion in enforce mode. Or finish it now, after a preview of what is deleted.',
        command('tenure', 'doctor', '-n', target.object.namespace ?? '', '--fix'),
      ),
    ],
  });
}

/** Only a command reports this. In a service it would open and close for every healthy deletion. */
export function leftToOperator(target: Target): Finding {
  return finding('DeletionPending', refOf(target), {
    severity: 'info',
    title: `${nameOf(target)} is being deleted by temporal-operator`,
    began: target.object.deletedAt,
    evidence: [fact('finalizer', `The operator should remove the finalizer ${TEMPORAL_FINALIZER} shortly.`)],
    steps: [
      next.reads(
        'Wait. Tenure steps in if the operator reports an error, or takes longer than temporal.operatorGrace.',
      ),
    ],
  });
}

export function deletionDestroysData(target: Target): Finding {
  return finding('DeletionDestroysData', refOf(target), {
    title: `Deleting ${nameOf(target)} destroys its data on the Temporal server`,
    evidence: [fact('effect', `Deleting the object, or its namespace, destroys ${resourceOf(target)} on the server.`)],
    steps: [
      next.leaves(
        'To keep the data, set spec.allowDeletion to false wherever the object is defined, and run this before the deletion.',
        keepDataCommand(target),
      ),
    ],
  });
}

export function deletionBlocked(target: Target, { message, advice, reason }: Obstacle): Finding {
  const { kind, object } = target;
  // Tenure's services write nothing in an ignored namespace, so there the annotation would have no effect.
  const letGo =
    reason === NAMESPACE_IGNORED
      ? command(
          'tenure',
          'release',
          `${qualifiedPlural(kind)}/${object.name}`,
          '-n',
          object.namespace ?? '',
          '--finalizer',
          TEMPORAL_FINALIZER,
        )
      : forceCommand(target);
  return finding('DeletionBlocked', refOf(target), {
    title: `${nameOf(target)} cannot finish deleting, because its Temporal data cannot be deleted`,
    state: 'blocked',
    began: object.deletedAt,
    evidence: [
      fact('why', `Tenure cannot delete ${resourceOf(target)}: ${message.replace(/\.$/, '')}.`),
      fact('operator', 'A running temporal-operator deletes the data once the cluster is Ready, whatever Tenure does.'),
    ],
    steps: [
      typeof advice === 'string' ? next.repairs(advice) : advice,
      next.leaves(
        'Or have Tenure remove the finalizer without deleting the data, which may then stay on the server.',
        letGo,
      ),
    ],
  });
}

/** The record of a release that made no call. The operator may have deleted the data all the same. */
export function leftBehind(target: Target, why: string): LeftBehind {
  const through = `${isSchedule(target) ? 'TemporalNamespace' : 'TemporalCluster'} ${keyOf(parentOf(target.object))}`;
  return {
    object: refOf(target),
    message: `Tenure did not delete ${resourceOf(target)} from the server of ${through}, because ${why}. The server was not asked whether it still has that data.`,
    remedy: deleteCommand(target),
  };
}

/** Removes the last copy first, so that the indexes of the earlier ones stay valid. */
const finalizerPaths = ({ finalizers }: TemporalResource): string[] =>
  finalizers.flatMap((name, index) => (name === TEMPORAL_FINALIZER ? [`/metadata/finalizers/${index}`] : [])).reverse();

/** The operator heeds only its finalizer, so that has to go too. The command fails if the object or its list has changed. */
export function keepDataCommand({ kind, object }: Target): string {
  const patch = [
    { op: 'test', path: '/metadata/uid', value: object.uid },
    ...(object.allowDeletion ? [{ op: 'add', path: '/spec/allowDeletion', value: false }] : []),
    ...finalizerPaths(object).flatMap((path) => [
      { op: 'test', path, value: TEMPORAL_FINALIZER },
      { op: 'remove', path },
    ]),
  ];
  return kubectl('patch', kind, object, '--type=json', '-p', JSON.stringify(patch));
}

/**
 * Removes the operator's finalizer by its place in the list, and sends no list back. If another controller edits the
 * list meanwhile, the write is refused for its resourceVersion, and the place is worked out again.
 */
function release(target: Target, rest: Omit<Repair, 'change' | 'evidence'>, evidence: object = {}): Repair {
  const { kind, object } = target;
  const { uid, deletedAt, allowDeletion, forced, parent, finalizers } = object;
  const patch = finalizerPaths(object).map((path) => ({ op: 'remove', path }));
  return {
    ...rest,
    summary: `remove its finalizer ${TEMPORAL_FINALIZER}`,
    evidence: { uid, deletedAt, allowDeletion, forced, parent, finalizers, ...evidence },
    change: { verb: 'patch', kind, object, patch },
  };
}

/** It needs its `first` step before it may be applied. Without one, it only names the repair. */
export function releaseAfterDeletion(target: Target, evidence?: object): Repair {
  const pending = deletionPending(
    target,
    `The finalizer can be removed once ${resourceOf(target)} is deleted on the server.`,
  );
  return release(
    target,
    { id: 'delete and release', finding: pending, done: 'deleted on the Temporal server and released' },
    evidence,
  );
}

/** With `record`, the release says what may stay. A service has no need of that: it asks once the object has gone. */
function releaseAndLeave(target: Target, why: string, done: string, record: boolean): Repair {
  const pending = deletionPending(target, `The finalizer can be removed without deleting any data, because ${why}.`);
  return release(target, {
    id: 'release',
    finding: pending,
    done,
    ...(record && { leftBehind: leftBehind(target, why) }),
  });
}

export const releaseForced = (target: Target, record: boolean): Repair =>
  releaseAndLeave(target, `the object is annotated ${FORCE_DELETE_ANNOTATION}`, 'released by force', record);

export const releaseHomeless = (target: Target, missing: string, record: boolean): Repair =>
  releaseAndLeave(target, `${missing} is gone`, 'released with no server to ask', record);

export function releaseShared(target: Target, twin: TemporalResource): Repair {
  const outlook = `The finalizer can be removed without deleting any data, because another object, ${target.kind.kind} ${keyOf(twin)}, still uses ${resourceOf(target)}.`;
  const rest = {
    id: 'release',
    finding: deletionPending(target, outlook),
    done: 'released, and left to another object',
  };
  return release(target, rest, { twin: keyOf(twin), twinUid: twin.uid });
}

export function releaseMismatched(target: Target, generation: number | undefined): Repair {
  const { object } = target;
  const mismatch = finding('FinalizerMismatch', refOf(target), {
    title: `${nameOf(target)} forbids deletion of its data, but has the finalizer that deletes it`,
    evidence: [
      fact('why', `The object has the finalizer ${TEMPORAL_FINALIZER}, though spec.allowDeletion is false.`),
      fact(
        'effect',
        `The operator checks only for the finalizer, so it would delete ${resourceOf(target)} with the object.`,
      ),
    ],
    steps: [next.repairs('Remove that finalizer, and no other.', keepDataCommand(target))],
  });
  return release(target, {
    finding: mismatch,
    id: 'released, since deletion is not allowed',
    done: 'released, since deletion is not allowed',
    // Each time that allowDeletion is turned on and off again, the finalizer rightly comes back.
    undoKey: String(generation),
    ...(object.deletedAt && { leftBehind: leftBehind(target, 'spec.allowDeletion is false') }),
  });
}

/** Any change of an annotation has the operator look at the object again, and make its schedule if that is missing. */
export function nudge(target: Target, predecessorUid: string): Repair {
  const { kind, object } = target;
  return {
    finding: finding('ScheduleRecreated', refOf(target), {
      title: `${nameOf(target)} may be missing on the Temporal server`,
      evidence: [
        fact(
          'why',
          `The object was created just as Tenure deleted the schedule of an earlier object of this name, so ${resourceOf(target)} may be missing.`,
        ),
      ],
      steps: [
        next.repairs(
          'Have the operator create the schedule again.',
          kubectl('annotate', kind, object, `${NUDGE_ANNOTATION}=${predecessorUid}`, '--overwrite'),
        ),
      ],
    }),
    id: 'nudge',
    done: 'operator nudged',
    summary: 'annotate it, so that temporal-operator makes its schedule again',
    evidence: { predecessorUid, uid: object.uid },
    change: {
      verb: 'patch',
      kind,
      object,
      patch: { metadata: { annotations: { [NUDGE_ANNOTATION]: predecessorUid } } },
    },
  };
}
