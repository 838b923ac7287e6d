import type { Snapshot } from '@tenure/bus';
import type { Lookup, TenureError } from '@tenure/errors';
import type { Identity, Kind } from '@tenure/events';
import type { KubeObject, KubeReader, ObjectId } from '@tenure/kube';
import type * as z from 'zod';
import type { Finding, Unchecked } from '../findings/finding';
import type { LeftBehind, Repair } from '../repair/repair';
import type { SharedLists } from './shared-lists';

/** One concern's rules. The runtime decides when they run, and does all the writing. */
export interface Reconciler {
  /** Part of the key of stored findings, so it never changes. */
  readonly name: string;
  /** The kind whose objects are inspected, one at a time. Its own events always trigger an inspection. */
  readonly subject: Kind;
  /** The other kinds that are read from the view, and which subjects each of their events concerns. */
  readonly triggers: readonly Trigger[];
  /** How long to wait after an event, so that a burst shares one inspection. */
  readonly gatherMs?: number;
  /** True only if `inspect` would find nothing in this view, and read nothing else. It saves that turn and its spans. */
  isPlainlyHealthy?(subject: Identity, view: Snapshot): boolean;
  /**
   * Only reads. It is called again after repairs were tried, with their results in view, until nothing new is due.
   * A thrown error leaves the key's findings as they were, and is handled by its class.
   */
  inspect(id: ObjectId, cluster: Inspection): Promise<Verdict> | Verdict;
}

export interface Trigger<T extends Identity = Identity> {
  kind: Kind<T>;
  /** `object` is the new projection, or the last one if it was deleted. */
  subjects(object: T, view: Snapshot): readonly ObjectId[];
}

export const on = <T extends Identity>(kind: Kind<T>, subjects: Trigger<T>['subjects']): Trigger => ({
  kind,
  subjects,
});

export const kindsOf = ({ subject, triggers }: Reconciler): Kind[] => [subject, ...triggers.map(({ kind }) => kind)];

export interface Verdict {
  findings?: Finding[];
  /** Independent of one another: they may run together. Return one that must follow another in the next inspection. */
  repairs?: Repair[];
  unchecked?: Unchecked[];
  /** Recorded in either mode, once for each inspection that returns it. */
  leftBehind?: LeftBehind[];
  /** JSON that is stored with the findings, for the key's next inspection in any replica. Leave it out to forget it. */
  memory?: object | undefined;
  /** Look again after this long. While there are findings, sweeps leave the key until then. */
  recheckAfterMs?: number | undefined;
}

export interface Live<T, Raw> {
  object: T;
  /** Build a replacement list from this, so that fields Tenure does not know survive. */
  raw: Raw;
}

/** What a command that looks once was asked about. */
export interface SurveyFocus {
  /** Not set for the whole cluster. */
  namespace?: string | undefined;
  /** Someone wants to know what holds the namespace now, however lately it was deleted. */
  explaining?: boolean;
}

/** The cluster as one key's inspections see it: the view, overlaid with what they have read live and written. */
export interface Inspection extends Snapshot {
  /** Whether repairs will be applied. */
  readonly acting: boolean;
  readonly signal: AbortSignal;
  /** For lists, reviews and reads that must not be shared or remembered. */
  readonly api: KubeReader;
  /** For reads that only findings depend on. */
  readonly lists: SharedLists;
  /** Set when a command is looking once, with its user's rights. Nothing will look again, so no rule should wait. */
  readonly survey: SurveyFocus | undefined;
  /** The API server's time, in epoch milliseconds. Compare any time that is stored in the cluster with this. */
  now(): number;
  /**
   * For an object on whose absence or ownership a write depends. When acting, this is a live read that began after all
   * that this inspection has seen so far, shared with other keys where that allows. Otherwise the view answers if it can.
   */
  confirm<T extends Identity>(kind: Kind<T>, id: ObjectId): Promise<Lookup<T>>;
  /** For the target of a write that replaces a list: the whole object, read live once, and again after a conflict. */
  read<T extends Identity, Raw extends KubeObject = KubeObject>(
    kind: Kind<T>,
    id: ObjectId,
  ): Promise<Lookup<Live<T, Raw>>>;
  /** The `memory` of the key's last verdict. A command that looks once has none. */
  recall<T>(schema: z.ZodType<T>): T | undefined;
  /** The subject's last projection, if its deletion is what led here. A sweep has none. */
  tombstone<T extends Identity>(kind: Kind<T>): T | undefined;
  /**
   * Why this repair failed a moment ago. The runtime retries it whatever the verdict now says, and reports
   * `RepairFailed` only if the verdict still holds the repair.
   */
  failure(repair: Repair): TenureError | undefined;
}
