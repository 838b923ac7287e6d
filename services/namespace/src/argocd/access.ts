import type { V1ResourceAttributes, V1SubjectAccessReviewStatus } from '@kubernetes/client-node';
import { TenureError } from '@tenure/errors';
import type { Question } from './standing';

export type Review = (attributes: V1ResourceAttributes) => Promise<V1SubjectAccessReviewStatus>;

const ANY_ROLE = { group: '', resource: 'configmaps' };
const EVERYTHING = { group: '*', resource: '*' };

/** Which kinds Argo CD may list across the whole cluster, and so in a namespace that has no RoleBinding or is gone. */
export type ClusterRights = 'all' | 'some' | 'none';

async function mayList(review: Review, namespace: string | undefined, what: object): Promise<boolean> {
  const { allowed, evaluationError } = await review({ verb: 'list', namespace, ...what });
  if (!allowed && evaluationError)
    throw new TenureError('Transient', 'ReviewFailed', "the API server's authorizer could not decide");
  return allowed;
}

/**
 * One review of one kind that every workable role covers: a review of `*` would condemn roles that name their kinds.
 * That proves too little for a restore, which breaks the cache if the new role is narrower than the others. So there
 * the name also needs `*`, unless its peer does without.
 */
export async function hasAccess(review: Review, { name, peer }: Question): Promise<boolean> {
  if (!(await mayList(review, name, ANY_ROLE))) return false;
  return peer === undefined || (await mayList(review, name, EVERYTHING)) || !(await mayList(review, peer, EVERYTHING));
}

export async function clusterRights(review: Review): Promise<ClusterRights> {
  if (!(await mayList(review, undefined, ANY_ROLE))) return 'none';
  return (await mayList(review, undefined, EVERYTHING)) ? 'all' : 'some';
}
