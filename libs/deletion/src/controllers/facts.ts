// What the search for a finalizer's controller decides on. `gather.ts` reads it.
import type { ObjectRef } from '@tenure/findings';
import type { Resource } from '@tenure/kube';
import type { CatalogueEntry } from '../catalogue/schema';

/** All that matters about the held object. Objects with the same query share one search. */
export interface Query {
  type: Resource;
  namespace: string | undefined;
  finalizer: string;
  entry: CatalogueEntry | undefined;
  /** The field manager that added the finalizer. */
  manager: string | undefined;
  /** The value of the catalogue's `oneFor` field. */
  variety: string | undefined;
  /** The values of the object's labels, if the controller runs beside it. */
  labelValues?: string[] | undefined;
  /** The Helm release that installed the object itself. */
  release?: Release | undefined;
  /** The value of the object's label `app.kubernetes.io/managed-by`. */
  managedBy?: string | undefined;
  /** When a controller wrote the status, if one has since the deletion began. */
  wroteAt: string | undefined;
}

export interface Workload {
  kind: string;
  namespace: string;
  name: string;
  /** The name of its ServiceAccount. */
  account: string;
  /** Its own labels, and those of its Pods. */
  labels: Record<string, string>;
  /** The paths of its containers' images, with no registry or tag. */
  images?: string[];
  /** The namespaces that its environment names, as an operator's does for those that it watches. */
  watches?: string[];
  /** `Idle` is a workload that has no Pod just now and may start one, such as a CronJob between runs. */
  state: 'Running' | 'NotReady' | 'ScaledToZero' | 'Idle';
}

/**
 * How closely a role points at a kind. With `status` it names the kind, and may write it and its status or finalizers
 * subresource. With `write` it names the kind and may write it, and with `read` it only names it. With `broad` it may
 * write it through a wildcard group, or is one of Kubernetes' own roles, such as `admin`.
 */
export type Reach = 'status' | 'write' | 'broad' | 'read';

export interface Grant {
  subject: { kind: string; name: string; namespace?: string | undefined };
  role: ObjectRef;
  reach: Reach;
  /** What the role allows on the kind. */
  verbs: string[];
  clusterWide: boolean;
}

export interface Lease {
  namespace: string;
  name: string;
  /** Empty if the last holder released it as it shut down. */
  holder: string;
  /** In epoch milliseconds. */
  renewedAt: number;
  lapsed: boolean;
}

/** Where the marks on a CRD, or on the held object, say that Helm or OLM installed it. */
export interface Release {
  tool: 'Helm release' | 'OLM package';
  /** Helm still has a record of it in some namespace, or its records could not be listed. */
  mayBeInstalled?: boolean;
  namespace: string;
  name: string;
  /** The name of its chart, without the version. */
  chart?: string;
  /** Whether the held object that has these marks is being deleted, as it is after `helm uninstall`. */
  deleting?: boolean;
}

export interface SearchFacts extends Query {
  workloads: Workload[];
  /** Who has rights on the kind, where the object is. */
  grants: Grant[];
  /** For each ServiceAccount, as `namespace/name`, the API groups whose status it may write. */
  served?: Map<string, string[]>;
  leases: Lease[];
  /** Every ServiceAccount, as `namespace/name`. */
  accounts: Set<string>;
  namespaces: Map<string, 'live' | 'terminating'>;
  /** The namespaces that could not be searched for idle workloads of every kind. */
  unsearched?: string[];
  /** The group of every CRD. */
  groups?: string[];
  /** Not set for a built-in kind. */
  definition: { deleting: boolean; release: Release | undefined } | undefined;
}
