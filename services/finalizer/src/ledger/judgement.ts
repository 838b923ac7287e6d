// Kubernetes does not say who removed a finalizer, so what became of a hold is judged from evidence.
import type { Hold } from '@tenure/events';
import type { ControllerState } from '@tenure/findings';
import type { LedgerEntry } from '@tenure/ledger';
import { formatDuration, sentences, someOf } from '@tenure/text';

/** Capsule's later versions leave a Terminating namespace alone for this long. */
const CAPSULE_WAIT_MS = 10_000;
/** A controller that has nothing to clean up lets go within this time. Timestamps are in whole seconds. */
const AT_ONCE_MS = 3000;
/**
 * A Terminating namespace takes no Events, so a controller that writes no status cannot report a failure there. After
 * this long, a person may have stepped in. It counts only for data, because a load balancer usually takes longer.
 */
const UNHEARD_MS = 10_000;

export interface Facts {
  /** The hold as it was last seen. */
  hold: Hold;
  /** Set if the object's namespace was being deleted. The time is not known if the namespace had already gone. */
  terminating: { since: number | undefined; inTenant: boolean } | undefined;
  /** Whether the installed Capsule waits before it removes finalizers. */
  capsuleWaits: boolean;
  released: boolean;
  /** The object got a Warning Event after its deletion began. */
  warned: boolean;
  /** The catalogue says that forcing the finalizer leaves data behind. */
  guardsData: boolean;
  controller: ControllerState;
  /** The catalogue's `reportsDeletion`. */
  reportsDeletion: boolean;
  stuckAfterMs: number;
}

export type Leak = Pick<LedgerEntry, 'state' | 'why'>;

const STOPPED: Partial<Record<ControllerState, string>> = {
  Gone: 'was gone',
  ScaledToZero: 'was scaled to zero',
  Forbidden: 'had no right to remove the finalizer',
  NotReady: 'had no ready Pod',
};

const left = (isSure: boolean, ...parts: (string | false | undefined)[]): Leak => ({
  state: isSure ? 'confirmed' : 'unconfirmed',
  why: sentences(...parts),
});

/** Whether the thing went by another way, or stays on purpose, whoever removed the finalizer. */
export const nothingAtStake = ({ hold, terminating }: Pick<Facts, 'hold' | 'terminating'>): boolean =>
  hold.kept === true || (terminating !== undefined && (hold.needs ?? []).some(({ holdsData }) => holdsData));

/** Capsule removes every finalizer in a Tenant's Terminating namespace, and leaves no trace of that. */
function capsuleCouldStrip({ hold: { endedAt = Infinity }, terminating, capsuleWaits }: Facts): boolean {
  if (!terminating?.inTenant) return false;
  return terminating.since === undefined || endedAt >= terminating.since + (capsuleWaits ? CAPSULE_WAIT_MS : 0);
}

/** An object with no condition that is true has probably never had the thing made. */
const wasNeverMade = ({ conditions = [], fault }: Hold): boolean =>
  fault !== undefined &&
  !conditions.some(({ type, status }) => status === 'True' && /Ready|Synced|Available/.test(type));

/** Returns nothing for a clean deletion. */
export function judge(facts: Facts): Leak | undefined {
  const { hold, terminating, released, controller, reportsDeletion } = facts;
  const { endedAt, removedAt, fault, unreadKinds, needs = [], endedWith = [], conditions = [] } = hold;
  if (nothingAtStake(facts)) return undefined;
  if (unreadKinds)
    return left(
      false,
      `Finalizer ${hold.finalizer} held the namespace, on ${someOf(unreadKinds, 5)}.`,
      'Tenure cannot read that kind, so it does not know whether the clean-up happened.',
    );
  const failed =
    fault &&
    `Its last status showed an error (${fault.type}=${fault.status}${fault.reason ? `, ${fault.reason}` : ''}).`;
  if (endedAt === undefined)
    return left(false, 'The object went while Tenure was not watching, so its clean-up is not confirmed.', failed);

  const heldMs = endedAt - Date.parse(hold.deletedAt ?? new Date(endedAt).toISOString());
  // A write in the same second as the deletion has no `actedAt` if the watcher did not see the status before it.
  const acted = hold.actedAt !== undefined || conditions.some(({ reason }) => reason === 'Deleting');
  const wasCleaning = acted && !fault;
  const stopped = STOPPED[controller] && `Its controller ${STOPPED[controller]}.`;
  const missing = [...new Set((terminating ? needs : []).map(({ resource }) => resource))];
  const needed = missing.length > 0 && `Its clean-up needed ${someOf(missing)} that were deleted with the namespace.`;
  const begun = wasCleaning && 'Its controller had begun the clean-up, and is not known to have finished it.';
  // The clean-up surely did not happen: the controller was not there to do it, or its last word was that it had failed.
  const isSure =
    !wasNeverMade(hold) &&
    ((!acted && (controller === 'Gone' || controller === 'ScaledToZero')) || (acted && !!fault && reportsDeletion));
  const because = (cause: string): Leak => left(isSure, cause, stopped, failed, !!fault && needed, begun);

  if (released) return because('"tenure release" removed the finalizer.');
  // The API server also deletes an object at once if its finalizer is put back while the deletion is under way.
  if (removedAt !== undefined || hold.deletedAt === undefined)
    return because('The finalizer was removed before the object was deleted.');
  if (endedWith.length > 0)
    return because(`One write removed the finalizer together with ${someOf(endedWith)}, as no controller would.`);
  if (capsuleCouldStrip(facts))
    return because(
      terminating?.since === undefined
        ? 'Its namespace had gone before Tenure could judge the deletion, so Capsule may have removed the finalizer.'
        : "The object went in a Tenant's Terminating namespace, where Capsule removes every finalizer.",
    );
  if (stopped && !(wasCleaning && heldMs < AT_ONCE_MS)) return left(isSure, stopped, failed, begun);
  if (fault && (acted || !wasNeverMade(hold) || heldMs > AT_ONCE_MS))
    return left(false, failed, needed, 'Nothing shows that its controller recovered before the finalizer was removed.');
  if (terminating && needs.some(({ hangs }) => !hangs))
    return left(false, needed, 'Without those, its controller skips the clean-up.');
  if (acted || fault) return undefined;
  if (facts.warned)
    return left(
      false,
      'The object got a Warning Event during its deletion, and nothing shows that its controller recovered.',
    );
  if (reportsDeletion) return left(false, 'Its controller reports each deletion that it begins, and reported none.');
  if (heldMs >= Math.min(facts.stuckAfterMs, terminating && facts.guardsData ? UNHEARD_MS : Infinity))
    return left(
      false,
      `The finalizer held the object for ${formatDuration(heldMs)}, and its controller wrote no status.`,
    );
  return undefined;
}
