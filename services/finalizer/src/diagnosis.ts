import type { Verdict } from '@tenure/controller';
import { classify } from '@tenure/errors';
import { keyOf } from '@tenure/kube';
import { Obstacle } from './obstacle';
import type { Target } from './target';
import { deletionBlocked } from './verdicts';

export const RECHECK_MS = 30_000;

/**
 * What a failed look at the server means when nothing is being deleted. A laptop cannot resolve a Service's name, and
 * its user may have no right to the certificate: neither says anything about the deletion.
 */
export function diagnose(target: Target, thrown: unknown, inCluster: boolean): Verdict {
  const error = classify(thrown);
  const requeueAfterMs = error.retryAfterMs ?? RECHECK_MS;
  const isOurOwn = error.reason === 'Unreadable' || (error.reason === 'Unresolvable' && !inCluster);
  if (error instanceof Obstacle && !isOurOwn) return { findings: [deletionBlocked(target, error)], requeueAfterMs };
  const what = `whether the server of ${target.kind.kind} ${keyOf(target.object)} answers`;
  const why = error instanceof Obstacle ? `${error.message}. ${error.adviceText}` : error.message;
  return { unchecked: [{ what, why }], requeueAfterMs };
}
