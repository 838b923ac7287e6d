import type { ClusterSecret } from '@tenure/events';
import { isNamespaceName } from '@tenure/kube';

export const optedIn = ({ prune = '' }: ClusterSecret): boolean =>
  ['missing', 'terminating', 'inaccessible'].includes(prune);

/** Whether Tenure, in enforce mode, takes these names out of the list once their namespaces have gone. */
export const willBePruned = (secret: ClusterSecret, ...names: string[]): boolean =>
  optedIn(secret) &&
  !secret.ignored &&
  secret.namespaces.some((each) => !names.includes(each) && isNamespaceName(each));
