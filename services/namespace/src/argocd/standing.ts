import type { TenureError } from '@tenure/errors';
import type { Namespace } from '@tenure/events';
import type { ClusterRights } from './access';

/** Tells the time of the API server that holds the Secret, in epoch milliseconds. */
export interface Clock {
  now(): number;
}

/** What one namespace is to Argo CD. Its times are those of the API server that holds the Secret. */
export interface Standing {
  state: 'open' | 'missing' | 'terminating' | 'forbidden' | 'unknown';
  /** When it began to terminate, or when the unbroken run of refusals began. */
  since?: number;
  /** argocd-operator would put it back into the list. */
  operatorManaged?: boolean;
  /** The last check failed. `state` is then only what was known before, and no edit may rest on it. */
  doubt?: TenureError;
  /** Why access was not reviewed, for a namespace that counts as open because it exists. */
  unreviewed?: string;
  /** When to check it again, if no event would tell of a change. */
  recheckAt?: number;
}

export type Standings = ReadonlyMap<string, Standing>;

export interface Question {
  name: string;
  /** An edit depends on the answer, so it must not come from memory. */
  afresh: boolean;
  /** For a name that may be restored: a listed namespace that is open. */
  peer?: string | undefined;
}

/** The cluster that a Secret means, for the length of one inspection. */
export interface Destination {
  /** Never throws: a failure is that name's `doubt`. */
  standing(question: Question): Promise<Standing>;
  /** Throws if they cannot be reviewed. */
  clusterRights(): Promise<ClusterRights>;
  close?(): void;
}

export function standingOf(namespace: Namespace | undefined): Standing {
  if (!namespace) return { state: 'missing' };
  const operatorManaged = namespace.argocdManagedBy !== undefined;
  return namespace.deletedAt
    ? { state: 'terminating', since: Date.parse(namespace.deletedAt), operatorManaged }
    : { state: 'open', operatorManaged };
}
