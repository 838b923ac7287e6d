import type { V1Condition } from '@kubernetes/client-node';
import type { Repair } from '@tenure/controller';
import { describeRef, fact, next, refTo, type Finding } from '@tenure/findings';
import type { KubeObject, Wire } from '@tenure/kube';
import { finding } from './manifest';
import type { Target } from './target';

export const BLOCKED_CONDITION = 'tenure.dev/DeletionBlocked';

type Condition = Wire<V1Condition>;

export interface WithConditions extends KubeObject {
  status?: { conditions?: Condition[] };
}

const isOurs = ({ type }: Condition): boolean => type === BLOCKED_CONDITION;

/** Why the object says that it is blocked, if it does. */
export const blockedReason = (raw: WithConditions | undefined): string | undefined =>
  raw?.status?.conditions?.find(isOurs)?.reason;

/** The list is atomic, so it is sent whole: built from the live object, and guarded by its version. */
function write({ kind, object }: Target, conditions: Condition[], why: Finding, done: string): Repair {
  return {
    id: 'set condition',
    finding: why,
    done,
    summary: `${conditions.some(isOurs) ? 'set' : 'remove'} its condition ${BLOCKED_CONDITION}`,
    evidence: { uid: object.uid, deletedAt: object.deletedAt },
    change: { verb: 'patch', kind, object, subresource: 'status', patch: { status: { conditions } } },
  };
}

/** Nothing if the object already says so. */
export function markBlocked(target: Target, raw: WithConditions, reason: string, blocked: Finding): Repair[] {
  const conditions = raw.status?.conditions ?? [];
  const message = `${blocked.message} ${blocked.remedy}`;
  if (conditions.some((each) => isOurs(each) && each.reason === reason && each.message === message)) return [];
  // Dated from the deletion and not from the clock, so that every attempt at this write is the same change.
  const lastTransitionTime = target.object.deletedAt ?? target.object.createdAt;
  const ours = { type: BLOCKED_CONDITION, status: 'True', reason, message, lastTransitionTime };
  return [write(target, [...conditions.filter((each) => !isOurs(each)), ours], blocked, 'marked as blocked')];
}

export function unmarkBlocked(target: Target, raw: WithConditions): Repair[] {
  const conditions = raw.status?.conditions ?? [];
  if (!conditions.some(isOurs)) return [];
  const outdated = finding('DeletionBlocked', refTo(target.kind, target.object), {
    severity: 'info',
    title: `${describeRef(refTo(target.kind, target.object))} is no longer blocked`,
    evidence: [fact('why', `Its condition ${BLOCKED_CONDITION} no longer holds.`)],
    steps: [next.repairs('No action is needed: Tenure removes the condition.')],
  });
  return [
    write(
      target,
      conditions.filter((each) => !isOurs(each)),
      outdated,
      'no longer marked as blocked',
    ),
  ];
}
