import type { V1ResourceAttributes, V1SubjectAccessReviewStatus } from '@kubernetes/client-node';
import { TenureError } from '@tenure/errors';
import type { ClusterRights, HealthQuery } from './namespace-health';

export type Review = (attributes: V1ResourceAttributes) => Promise<V1SubjectAccessReviewStatus>;

const ANY_ROLE = { group: '', resource: 'configmaps' };
const EVERYTHING = { group: '*', resource: '*' };

async function mayList(review: Review, namespace: string | undefined, what: object): Promise<boolean> {
  const { allowed, evaluationError } = await review({ verb: 'list', namespace, ...what });
  if (!allowed && evaluationError)
    throw new TenureError('Transient', 'ReviewFailed', "the API server's authorizer could not decide");
  return allowed;
}

/**
 * Asks whether Argo CD may list ConfigMaps, which every workable role allows. Asking about `*` would fail for roles
 * that name their kinds. A restore needs more proof, because a role that is narrower than the others breaks Argo CD's
 * cache. So a name that has a `peer` also needs `*`, unless the peer lacks it too.
 */
export async function hasAccess(review: Review, { name, peer }: HealthQuery): Promise<boolean> {
  if (!(await mayList(review, name, ANY_ROLE))) return false;
  return peer === undefined || (await mayList(review, name, EVERYTHING)) || !(await mayList(review, peer, EVERYTHING));
}

export async function clusterRights(review: Review): Promise<ClusterRights> {
  if (!(await mayList(review, undefined, ANY_ROLE))) return 'none';
  return (await mayList(review, undefined, EVERYTHING)) ? 'all' : 'some';
}
