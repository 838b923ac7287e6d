import { TemporalNamespaces, TemporalSchedules } from '@tenure/events';
import type { ObjectRef } from '@tenure/findings';
import { isUnprovenSchedule } from './protections';
import { isHeld, type Target } from './target';

// A reconciler's name is part of its stored keys, so it must not change.
export const LEFT_NAMESPACE_RULE = 'leftover-namespace';
export const LEFT_SCHEDULE_RULE = 'leftover-schedule';

/** The name of the reconciler that reports what this object left on a Temporal server, if it is one of Temporal's. */
export function leftDataRule({ apiVersion, kind }: Pick<ObjectRef, 'apiVersion' | 'kind'>): string | undefined {
  if (apiVersion !== TemporalNamespaces.apiVersion) return undefined;
  return kind === TemporalSchedules.kind ? LEFT_SCHEDULE_RULE : LEFT_NAMESPACE_RULE;
}

/** An object that the operator never took up has nothing on the server, and must not be taken for its owner. */
export function mayLeaveData(target: Target): boolean {
  const { object } = target;
  return object.allowDeletion && (isHeld(object) || object.provisioned === true) && !isUnprovenSchedule(target);
}
