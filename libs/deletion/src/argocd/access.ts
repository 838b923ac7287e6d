import type { V1ResourceAttributes, V1SubjectAccessReviewStatus } from '@kubernetes/client-node';
import { TenureError } from '@tenure/errors';
import type { ClusterSecret } from '@tenure/events';

export type Review = (attributes: V1ResourceAttributes) => Promise<V1SubjectAccessReviewStatus>;

/** Reviews Argo CD's access, or says why its account was not found. */
export type Reviewer = { review: Review } | { missing: string };

/** Changes when the Secret is replaced, or gets another server or login. Earlier answers about access are then void. */
export const credentialKey = ({ uid, server, ownLogin }: ClusterSecret): string =>
  JSON.stringify([uid, server, ownLogin]);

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
 * Asks whether Argo CD may list ConfigMaps, which every workable role allows. Asking about `*` would fail for roles
 * that name their kinds. A restore needs more proof, because a role that is narrower than the others breaks Argo CD's
 * cache. So a name that has a `peer` also needs `*`, unless the peer lacks it too.
 */
export async function hasAccess(
  review: Review,
  { name, peer }: { name: string; peer?: string | undefined },
): Promise<boolean> {
  if (!(await mayList(review, name, ANY_ROLE))) return false;
  return peer === undefined || (await mayList(review, name, EVERYTHING)) || !(await mayList(review, peer, EVERYTHING));
}

export async function clusterRights(reviewer: Reviewer): Promise<ClusterRights> {
  if ('missing' in reviewer) throw new TenureError('Pending', 'AccountMissing', reviewer.missing);
  const { review } = reviewer;
  if (!(await mayList(review, undefined, ANY_ROLE))) return 'none';
  return (await mayList(review, undefined, EVERYTHING)) ? 'all' : 'some';
}
