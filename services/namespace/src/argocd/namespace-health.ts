import type { ClusterRights } from '@tenure/deletion';
import type { TenureError } from '@tenure/errors';
import type { Namespace } from '@tenure/events';

/** Tells the time of the API server that holds the Secret, in epoch milliseconds. */
export interface Clock {
  now(): number;
}

/** Whether Argo CD can use one namespace. Its times are those of the API server that holds the Secret. */
export interface NamespaceHealth {
  state: 'open' | 'missing' | 'terminating' | 'forbidden' | 'unknown';
  /** When the namespace began to terminate, or since when every access review has been refused. */
  since?: number;
  /** argocd-operator would put the namespace back into the list. */
  operatorManaged?: boolean;
  /** Why the last check failed. `state` is then only what was known before, and no edit may depend on it. */
  checkError?: TenureError;
  /** Why access was not reviewed, for a namespace that counts as open because it exists. */
  unreviewed?: string;
  /** When to check it again, if no event would tell of a change. */
  recheckAt?: number;
}

export type HealthByName = ReadonlyMap<string, NamespaceHealth>;

export interface HealthQuery {
  name: string;
  /** Set when an edit depends on the answer. */
  bypassCache: boolean;
  /** For a name that may be restored: a listed, open namespace with whose access its own is compared. */
  peer?: string | undefined;
}

/** The cluster that a Secret points at. An instance lasts for one inspection. */
export interface Destination {
  /** Never throws. A failure is returned as `checkError`. */
  check(query: HealthQuery): Promise<NamespaceHealth>;
  /** Throws if Argo CD's rights cannot be reviewed. */
  clusterRights(): Promise<ClusterRights>;
  close?(): void;
}

export function healthOf(namespace: Namespace | undefined): NamespaceHealth {
  if (!namespace) return { state: 'missing' };
  const operatorManaged = namespace.argocdManagedBy !== undefined;
  return namespace.deletedAt
    ? { state: 'terminating', since: Date.parse(namespace.deletedAt), operatorManaged }
    : { state: 'open', operatorManaged };
}
