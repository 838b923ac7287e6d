import { FORCE_DELETE_ANNOTATION, TEMPORAL_FINALIZER, type TemporalResource } from '@tenure/events';
import { keyOf, qualifiedPlural } from '@tenure/kube';
import { command, finding, kubectl, refTo, type Finding, type LeftBehind, type Repair } from '@tenure/runtime';
import type { Obstacle } from './obstacle';
import { NAMESPACE_IGNORED } from './protections';
import { describeResource, isSchedule, parentOf, serverResourceOf, type Subject } from './subject';

export const NUDGE_ANNOTATION = 'tenure.dev/replaces';

export const resourceOf = (subject: Subject): string => describeResource(serverResourceOf(subject));
export const refOf = ({ kind, object }: Subject) => refTo(kind, object);

/** Each value is joined to its flag, so that none can be taken for a flag. */
export function deleteCommand(subject: Subject, address?: string): string {
  const { namespace, schedule } = serverResourceOf(subject);
  const what =
    schedule === undefined ? ['operator', 'namespace', 'delete'] : ['schedule', 'delete', `--schedule-id=${schedule}`];
  return command('temporal', ...what, `--namespace=${namespace}`, ...(address ? [`--address=${address}`] : []));
}

const forceCommand = ({ kind, object }: Subject): string =>
  kubectl('annotate', kind, object, `${FORCE_DELETE_ANNOTATION}=true`, '--overwrite');

export function deletionPending(subject: Subject, next: string): Finding {
  return finding('DeletionPending', refOf(subject), {
    message: `It is being deleted, and waits on the finalizer ${TEMPORAL_FINALIZER}. ${next}`,
    remedy: `Tenure finishes this in enforce mode, or with: ${command('tenure', 'doctor', '-n', subject.object.namespace ?? '', '--fix')}`,
  });
}

/** Only a command reports this. In a service it would open and close for every healthy deletion. */
export function leftToOperator(subject: Subject): Finding {
  return finding('DeletionPending', refOf(subject), {
    severity: 'info',
    message: `It is being deleted, and temporal-operator should remove the finalizer ${TEMPORAL_FINALIZER} shortly.`,
    remedy: 'Wait. Tenure steps in if the operator reports an error, or takes longer than temporal.operatorGrace.',
  });
}

export function deletionDestroysData(subject: Subject): Finding {
  return finding('DeletionDestroysData', refOf(subject), {
    message: `Deleting it, or its namespace, destroys ${resourceOf(subject)} on the server.`,
    remedy: `Nothing, if that is meant. To keep the data, first run this, and set spec.allowDeletion to false wherever the object is defined: ${keepDataCommand(subject)}`,
  });
}

export function deletionBlocked(subject: Subject, { message, advice, reason }: Obstacle): Finding {
  const { kind, object } = subject;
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
      : forceCommand(subject);
  return finding('DeletionBlocked', refOf(subject), {
    message: `It keeps its finalizer, because ${resourceOf(subject)} cannot be deleted: ${message}`,
    remedy: `${advice} A running temporal-operator deletes the data once the cluster is Ready, whatever Tenure does. To let the object go with no deletion by Tenure: ${letGo}`,
  });
}

/** The record of a release that made no call. The operator may have deleted the data all the same. */
export function leftBehind(subject: Subject, why: string): LeftBehind {
  const through = `${isSchedule(subject) ? 'TemporalNamespace' : 'TemporalCluster'} ${keyOf(parentOf(subject.object))}`;
  return {
    object: refOf(subject),
    message: `Tenure did not delete ${resourceOf(subject)} from the server of ${through}, because ${why}. The server was not asked whether it still has it.`,
    remedy: deleteCommand(subject),
  };
}

/** The last copy first, so that each index still holds when its turn comes. */
const finalizerPaths = ({ finalizers }: TemporalResource): string[] =>
  finalizers.flatMap((name, index) => (name === TEMPORAL_FINALIZER ? [`/metadata/finalizers/${index}`] : [])).reverse();

/** The operator heeds only its finalizer, so that has to go too. The command fails if the object or its list has changed. */
export function keepDataCommand({ kind, object }: Subject): string {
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
function release(subject: Subject, rest: Omit<Repair, 'change' | 'evidence'>, evidence: object = {}): Repair {
  const { kind, object } = subject;
  const { uid, deletedAt, allowDeletion, forced, parent, finalizers } = object;
  const patch = finalizerPaths(object).map((path) => ({ op: 'remove', path }));
  return {
    ...rest,
    evidence: { uid, deletedAt, allowDeletion, forced, parent, finalizers, ...evidence },
    change: { verb: 'patch', kind, object, patch },
  };
}

/** It needs its `first` step before it may be applied. Without one, it only names the repair. */
export function releaseAfterDeletion(subject: Subject, evidence?: object): Repair {
  const pending = deletionPending(subject, `That can go once ${resourceOf(subject)} is deleted on the server.`);
  return release(subject, { finding: pending, done: 'deleted on the Temporal server and released' }, evidence);
}

/** With `record`, the release says what may stay. A service has no need of that: it asks once the object has gone. */
function releaseAndLeave(subject: Subject, why: string, done: string, record: boolean): Repair {
  const pending = deletionPending(subject, `That can go with no deletion on the server, since ${why}.`);
  return release(subject, { finding: pending, done, ...(record && { leftBehind: leftBehind(subject, why) }) });
}

export const releaseForced = (subject: Subject, record: boolean): Repair =>
  releaseAndLeave(subject, `the object is annotated ${FORCE_DELETE_ANNOTATION}`, 'released by force', record);

export const releaseHomeless = (subject: Subject, missing: string, record: boolean): Repair =>
  releaseAndLeave(subject, `${missing} is gone`, 'released with no server to ask', record);

export function releaseShared(subject: Subject, twin: TemporalResource): Repair {
  const next = `That can go with no deletion on the server, since ${subject.kind.kind} ${keyOf(twin)} still stands for ${resourceOf(subject)}.`;
  const rest = { finding: deletionPending(subject, next), done: 'released, and left to another object' };
  return release(subject, rest, { twin: keyOf(twin), twinUid: twin.uid });
}

export function releaseMismatched(subject: Subject, generation: number | undefined): Repair {
  const { object } = subject;
  const mismatch = finding('FinalizerMismatch', refOf(subject), {
    message: `It has the finalizer ${TEMPORAL_FINALIZER}, though spec.allowDeletion is false. The operator heeds only the finalizer, and so would delete ${resourceOf(subject)} with the object.`,
    remedy: `Remove that finalizer, and no other: ${keepDataCommand(subject)}`,
  });
  return release(subject, {
    finding: mismatch,
    done: 'released, since deletion is not allowed',
    // Each time that allowDeletion is turned on and off again, the finalizer rightly comes back.
    undoKey: String(generation),
    ...(object.deletedAt && { leftBehind: leftBehind(subject, 'spec.allowDeletion is false') }),
  });
}

/** Any change of an annotation has the operator look at the object again, and make its schedule if that is missing. */
export function nudge(subject: Subject, predecessorUid: string): Repair {
  const { kind, object } = subject;
  return {
    finding: finding('ScheduleRecreated', refOf(subject), {
      message: `It was made just as Tenure deleted the schedule of an earlier object of this name, so ${resourceOf(subject)} may be missing.`,
      remedy: `Have the operator make it again: ${kubectl('annotate', kind, object, `${NUDGE_ANNOTATION}=${predecessorUid}`, '--overwrite')}`,
    }),
    done: 'operator nudged',
    evidence: { predecessorUid, uid: object.uid },
    change: {
      verb: 'patch',
      kind,
      object,
      patch: { metadata: { annotations: { [NUDGE_ANNOTATION]: predecessorUid } } },
    },
  };
}
