// Whether two Temporal objects stand for the same data. The finalizer service and the forecast both ask here.
import type { TemporalResource } from '@tenure/events';
import { keyOf, type ObjectId } from '@tenure/kube';

/** The `temporal.addresses` setting. */
export type Addresses = Record<string, string>;

/** A reference with no namespace means that of the object that holds it. */
export const parentOf = ({ parent, namespace }: TemporalResource): ObjectId => ({
  name: parent.name,
  namespace: parent.namespace ?? namespace,
});

/** Two TemporalClusters are one server when `temporal.addresses` sends both to one address. */
export function isSameServer(a: ObjectId, b: ObjectId, addresses: Addresses): boolean {
  return (addresses[keyOf(a)] ?? keyOf(a)) === (addresses[keyOf(b)] ?? keyOf(b));
}

/**
 * For a schedule, the operator looks for an unqualified `clusterRef` beside the schedule (`used`), though the
 * TemporalNamespace that holds the reference means the one beside itself (`meant`).
 */
export function clusterReadings(
  schedule: TemporalResource,
  namespace: TemporalResource,
): Record<'used' | 'meant', ObjectId> {
  return { used: parentOf({ ...namespace, namespace: schedule.namespace }), meant: parentOf(namespace) };
}

/** Where an object's data may be. */
export interface Place {
  /** The names of the Temporal namespace and, for a schedule, of the schedule. */
  path: string;
  /** The TemporalClusters that may hold it. Not set if that is unknown. */
  clusters: ObjectId[] | undefined;
}

export const placeOfNamespace = (object: TemporalResource): Place => ({
  path: object.name,
  clusters: [parentOf(object)],
});

/** `namespace` is the schedule's TemporalNamespace, unless that is gone. */
export const placeOfSchedule = (schedule: TemporalResource, namespace: TemporalResource | undefined): Place => ({
  path: `${schedule.parent.name}/${schedule.name}`,
  clusters: namespace && Object.values(clusterReadings(schedule, namespace)),
});

/** Doubt counts as a yes, because a wrong no would destroy the other object's data. */
export function mayBeSameData(one: Place, other: Place, addresses: Addresses): boolean {
  if (one.path !== other.path) return false;
  return one.clusters?.some((a) => other.clusters?.some((b) => isSameServer(a, b, addresses)) ?? true) ?? true;
}

/** Whether an object that is being deleted wants its data to stay. `tenure.dev/ignore` on its Namespace also says so. */
export const forbidsDeletion = ({ allowDeletion, forced, ignored }: TemporalResource): boolean =>
  !allowDeletion || forced || ignored === true;
