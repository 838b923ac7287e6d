import type { TemporalCluster } from '@tenure/events';
import type { Home } from './home';
import type { Target } from './target';

/** Enough for what the operator does without calling the server, such as dropping its finalizer. */
export const HEAD_START_MS = 5000;
/** A cluster whose readiness has changed this recently may well turn Ready at any moment. */
const UNSETTLED_MS = 2 * 60_000;

const timeOf = (text: string | undefined): number => Date.parse(text ?? '') || 0;

/**
 * Until when a deletion is left to temporal-operator, by the API server's clock. It is 0 where the operator will not
 * act: after an error, and while the cluster or a schedule's TemporalNamespace is not Ready.
 */
export function operatorDeadline({ object }: Target, home: Home, graceMs: number): number {
  if (object.operatorFailed) return 0;
  if ('missing' in home) return timeOf(object.deletedAt) + Math.min(graceMs, HEAD_START_MS);
  const { cluster, namespace } = home;
  if (!cluster.ready || (namespace && !namespace.provisioned)) return 0;
  return Math.max(timeOf(object.deletedAt), timeOf(cluster.readinessChangedAt)) + graceMs;
}

/** Whether the operator may be calling this cluster now, or may begin to at any moment. */
export function operatorMayCall({ ready, readinessChangedAt, createdAt }: TemporalCluster, now: number): boolean {
  const changedAt = timeOf(readinessChangedAt);
  return ready === true || (changedAt > timeOf(createdAt) && now - changedAt < UNSETTLED_MS);
}
