import { digestOf, type Identity, type Kind } from '@tenure/events';
import { asParagraph, next, refTo, type Finding, type NextStep, type ObjectRef } from '@tenure/findings';
import { keyOf, type JsonPatchOperation, type ObjectId } from '@tenure/kube';

/**
 * A patch that holds the time at which it is written, in RFC 3339. Findings, audit records and digests get a fixed text
 * for the time, so the change does not seem to be another one whenever the clock has moved.
 */
export type TimedPatch = (now: string) => object;

/** A write to Kubernetes. The repairer guards it with the resourceVersion of `object`, on which it was decided. */
export type Change =
  /** An array is a JSON Patch, and an object a merge patch. */
  | {
      verb: 'patch';
      kind: Kind;
      object: Identity;
      patch: object | JsonPatchOperation[] | TimedPatch;
      subresource?: 'status';
      /**
       * JSON Patch `test` operations for every field of `object` that the decision read, so that the API server confirms
       * them as part of the write. `patch` must then be a JSON Patch. Without this, an object that is known only from
       * the bus is read live first, and the repair is decided again.
       */
      premise?: JsonPatchOperation[];
    }
  | { verb: 'create'; kind: Kind; object: ObjectId; manifest: object }
  | { verb: 'delete'; kind: Kind; object: Identity };

/** What a call did on an external server. It is `unknown` if the call was sent, and no clear answer came. */
export type ServerEffect = 'deleted' | 'nothing' | 'unknown';

/** A place in the budget of deletions. */
export interface Reservation {
  /** Keeps the place if the server deleted something or may have, and gives it back otherwise. */
  close(effect: ServerEffect): Promise<void>;
}

export interface DeletionTools {
  signal: AbortSignal;
  /** Await it once the server has answered and before anything is destroyed. It throws when over budget. */
  reserve: () => Promise<Reservation>;
  /** Await it just before each call that destroys something. It reads the pause live, and throws unless that is off. */
  refuseIfPaused: () => Promise<void>;
}

/** A deletion on another server, which must succeed before the repair's write is made. */
export interface ExternalDeletion {
  /** Such as `delete Temporal namespace orders at 10.0.0.7:7233`. It is recorded, so it holds no credential. */
  description: string;
  /** `absent` means that the server no longer had the resource. */
  run(tools: DeletionTools): Promise<'deleted' | 'absent'>;
}

/** The reason under which a `LeftBehind` is recorded. */
export const LEFT_BEHIND = 'ExternalResourceLeft';

/** Something that stays on an external server after its object has gone. */
export interface LeftBehind {
  object: ObjectRef;
  message: string;
  /** The namespace that the object served, if it was in none. */
  namespace?: string | undefined;
  /** The command that would delete it, if Tenure knows one. */
  remedy?: string | undefined;
}

/** The command of a `LeftBehind` destroys data, so it is never shown without this condition. */
export const stepToDelete = (remedy: string): NextStep =>
  next.destroys(
    'If the data is unwanted and nothing else uses its name, delete it by running this against its server.',
    remedy,
  );

export const adviceToDelete = (remedy: string): string => asParagraph([stepToDelete(remedy)]);

export const describeLeftBehind = ({ message, remedy }: LeftBehind): string =>
  remedy === undefined ? message : `${message} ${adviceToDelete(remedy)}`;

export interface Repair {
  /** Tells this repair from others on the same object. Stored counts are keyed by it, so unlike `done` it never changes. */
  id: string;
  /** Stays open, showing the change, for as long as the repair is due. Several repairs may share one. */
  finding: Finding;
  /** The reasons of other findings that the same write mends. `doctor --fix --reason` must name these too. */
  otherReasons?: string[];
  /** The fixed log message for success, such as `volume labelled`. */
  done: string;
  /** The change in words, such as `remove ci-40 from its status`. A person approves it, and reads it in the history. */
  summary?: string;
  /** The namespaces that the change is about, if those are not its finding's. */
  namespaces?: string[];
  /** Why it is safe, for the audit record. */
  evidence: Record<string, unknown>;
  change: Change;
  first?: ExternalDeletion;
  leftBehind?: LeftBehind;
  /** The object whose `tenure.dev/ignore` annotation counts, if that is not the one being written. */
  owner?: Identity;
  /** Set it if the change follows from the spec of `owner`. A long run of such repairs stops when the owner changes. */
  ownerKind?: Kind;
  /**
   * The same value coming back for the same object means that the change was undone, and three of those pause it. So
   * it must differ when the change is rightly due again. Without one, the change is never paused.
   */
  undoKey?: string;
}

export const targetOf = ({ change }: Repair): ObjectRef => refTo(change.kind, change.object);

/** The same for every attempt at one purpose on one object. */
export const repairId = ({ id, change }: Repair): string => `${id} ${change.kind.token} ${keyOf(change.object)}`;

export function isIgnored({ owner, change }: Repair): boolean {
  return (owner ?? (change.verb === 'create' ? undefined : change.object))?.ignored === true;
}

export const patchAt = (patch: object, now: string): object =>
  typeof patch === 'function' ? (patch as TimedPatch)(now) : patch;

/** The exact change, as findings and audit records show it. */
export function describeChange(repair: Repair): Record<string, unknown> {
  const { kind, object, ...what } = repair.change;
  if (what.verb === 'patch') {
    what.patch = patchAt(what.patch, '(time of writing)');
    delete what.premise;
  }
  return { ...(repair.first && { first: repair.first.description }), ...what, object: refTo(kind, object) };
}

/** Differs whenever the change does, or the object is a new one of the same name. */
export function changeDigest(repair: Repair): string {
  return digestOf([describeChange(repair), 'uid' in repair.change.object && repair.change.object.uid]);
}
