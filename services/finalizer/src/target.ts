import { TEMPORAL_FINALIZER, TemporalSchedules, type Kind, type TemporalResource } from '@tenure/events';

/** A TemporalNamespace or TemporalSchedule, with the kind that says which. */
export interface Target {
  kind: Kind<TemporalResource>;
  object: TemporalResource;
}

/** What an object stands for on a Temporal server. */
export interface ServerResource {
  namespace: string;
  schedule?: string;
}

export const isSchedule = ({ kind }: Target): boolean => kind === TemporalSchedules;

export const isHeld = ({ finalizers }: TemporalResource): boolean => finalizers.includes(TEMPORAL_FINALIZER);

export const needsRelease = (object: TemporalResource): boolean =>
  isHeld(object) && (object.deletedAt !== undefined || !object.allowDeletion);

export function serverResourceOf(target: Target): ServerResource {
  const { name, parent } = target.object;
  return isSchedule(target) ? { namespace: parent.name, schedule: name } : { namespace: name };
}

export const describeResource = ({ namespace, schedule }: ServerResource): string =>
  schedule === undefined
    ? `Temporal namespace ${namespace}`
    : `schedule ${schedule} of Temporal namespace ${namespace}`;

/** Whether `now` is still the very object that `decided` was, and still asks for the same deletion. */
export function asksForDeletion(now: TemporalResource, decided: TemporalResource): boolean {
  return (
    now.uid === decided.uid &&
    now.deletedAt !== undefined &&
    isHeld(now) &&
    now.allowDeletion &&
    !now.forced &&
    !now.ignored &&
    now.parent.name === decided.parent.name &&
    now.parent.namespace === decided.parent.namespace
  );
}
