// What a forecast is decided on. `gather/` reads it, and `decide/` makes no request.
import type { TenureError } from '@tenure/errors';
import type { ClusterSecret, Identity, TemporalResource, Volume } from '@tenure/events';
import type { ObjectRef, Unchecked } from '@tenure/findings';
import type { ObjectId, Served } from '@tenure/kube';
import type { Impact } from '../argocd/impact';
import type { CatalogueEntry } from '../catalogue/schema';
import type { Explained } from '../causes/cause';
import type { Referrer } from '../causes/referrers';
import type { FoundController } from '../controllers/search';
import type { RawNamespace } from '../read/contents';
import type { Item } from '../read/item';

/** A third party's finalizer on an object. */
export interface Hold {
  item: Item;
  finalizer: string;
  entry: CatalogueEntry | undefined;
}

/** A hold on an object in the namespace. */
export interface ControlledHold extends Hold {
  controller: FoundController;
  /** All of the controller's rights on the kind come from RoleBindings of this namespace. */
  rightsOnlyInside: boolean;
  /** What this finalizer has held for `stuckAfter` elsewhere. */
  stuckElsewhere: string[];
}

/** An object that deploys others without owning them, such as an Application or a Kustomization. */
export interface Deployer {
  item: Item;
  /** Not set if it could not be read. */
  deployed: ObjectRef[] | undefined;
  /** The objects in the namespace that carry its labels. These are known even if `deployed` is not. */
  labelled?: Item[];
  /** It deploys to another cluster, so `deployed` names nothing in this one. */
  otherCluster: boolean;
  /** Deleting it deletes what it deployed. */
  prunes: boolean;
  /** It makes a deleted object again within seconds. */
  restores: boolean;
}

/** An object outside the namespace in which a clean-up goes on, such as a claim's composite resource. */
export interface Continuation {
  /** The object in the namespace whose deletion starts it. Not set if that has gone already. */
  of: Item | undefined;
  item: Item;
  holds: Hold[];
}

export interface StoredVolume {
  /** Its metadata. */
  item: Item;
  volume: Volume;
  /** The CSI driver or external provisioner that serves it. */
  driver: string | undefined;
  /** The namespaces of the Secrets and the server that mounting it takes. */
  reliesOn: string[];
  /** The Secret with which its provisioner deletes the disk. */
  deletionSecret?: ObjectId | undefined;
  /** It has a provisioner, and goes only when that has deleted its disk. */
  awaitsProvisioner: boolean;
}

/** A check that could not be made, with what is at stake, in whole sentences. */
export interface BlindSpot {
  check: string;
  stake: string;
}

/** Who runs the command, as the API server knows them. */
export interface Caller {
  user: string;
  groups: string[];
  /** The UID of the Pod whose token they use. */
  pod?: string | undefined;
}

/** What a teardown that keeps the namespace must respect. */
export interface HookFacts {
  /** The objects that no step may delete, each with the reason. */
  kept: Map<Item, string>;
  /** The objects of the release or Application that runs the hook. That is being deleted, so it puts nothing back. */
  released: Set<Item>;
  /** The objects that would outlast it, such as those of another release, each with a sentence that says why. */
  foreign: Map<Item, string>;
}

export interface NamespaceFacts {
  namespace: RawNamespace;
  /** The API server's time, in epoch milliseconds. */
  now: number;
  /** Set by `asHook`. */
  hook?: HookFacts;
  /** Everything that was listed in it. Items keep their annotations and specs, so one must never be printed. */
  items: Item[];
  holds: ControlledHold[];
  /** The kinds that could not be listed in it. `guards` is set if the catalogue says that one guards something. */
  unlisted: { type: Served; error: TenureError; guards: boolean }[];
  /** Not set if the API server did not say. */
  caller: Caller | undefined;

  deployers: Deployer[];
  /** Objects in it that something outside would make again, each with the name of that maker. */
  remadeBy: Map<Item, string>;
  continuations: Continuation[];
  /** The cluster-scoped objects, such as a ProviderConfig, that a held object or a continuation names. */
  sharedSettings: Map<Item, Item[]>;
  /** Kinds in which a clean-up would go on, and that could not be listed. */
  unseenContinuations: Served[];

  /** The cluster-scoped objects that the garbage collector deletes with it, by their metadata. */
  owned: { item: Item; holds: Hold[] }[];
  /** Objects elsewhere that point into it. */
  referrers: { referrer: Referrer; object: Identity }[];
  /** Workloads in it that may be the controller of objects elsewhere, each with one of those objects. */
  operators: {
    workload: ObjectRef;
    user: ObjectRef;
    /** The namespaces of all of those objects. `undefined` stands for a cluster-scoped one. */
    homes: (string | undefined)[];
  }[];
  volumes: StoredVolume[];
  /** The ServiceAccounts, as `namespace/name`, whose roles let them create or attach volumes. */
  provisioners: string[];
  /** Objects elsewhere that belong to a Helm release in it. */
  helmObjects: { release: string; item: Item }[];
  argoLists: { secret: ClusterSecret; impact: Impact }[];
  temporal: { namespaces: TemporalResource[]; schedules: TemporalResource[]; ignoredNamespaces: string[] };
  /** Whether the cluster has Tenants, and the namespace's own if that exists. */
  tenancy: { hasTenants: boolean; tenant: { name: string; preventDeletion: boolean } | undefined };

  /** What is broken already. `certain` faults would hold any deletion of this namespace. */
  faults: { cause: Explained; certain: boolean }[];
  /** Webhooks that the deletion must pass, and whose answer cannot be read. */
  suspects: { cause: Explained; hasHeldOthers: boolean }[];
  /** The objects whose deletion a webhook or policy may refuse. */
  admitted: Item[];

  unchecked: Unchecked[];
  blindSpots: BlindSpot[];
  /** Reads that failed in a way that may pass. */
  failures: TenureError[];
}
