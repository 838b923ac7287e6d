import { pause } from '@tenure/async';
import { UsageError, type Lookup, type TenureError } from '@tenure/errors';
import { REFUSED_PROBES, type KubeObject } from '@tenure/kube';
import { parseDuration } from '@tenure/text';

const POLL_MS = { least: 250, most: 2000 };

/** Polls quickly at first, since most deletions are short. */
export const pollAfterMs = (startedAt: number): number =>
  Math.min(POLL_MS.most, Math.max(POLL_MS.least, (Date.now() - startedAt) / 25));

/** How long `--wait` lasts. */
export function waitingTimeMs({ wait, timeout }: { wait?: boolean; timeout?: string }): number {
  if (timeout !== undefined && !wait) throw new UsageError('--timeout has a meaning only with --wait');
  const ms = parseDuration(timeout ?? '5m');
  if (ms === undefined) throw new UsageError('--timeout must be a duration with a unit, such as 90s or 5m');
  return ms;
}

export type WaitResult<T> =
  /** `replaced` means that a new object has taken its name. */
  { state: 'gone'; replaced: boolean } | { state: 'present'; object: T } | { state: 'unknown'; error: TenureError };

/**
 * Reads an object until the one with this UID has gone, the deadline passes, or the reads keep being refused.
 * `meanwhile` is called between reads.
 */
export async function waitUntilGone<T extends KubeObject>(
  read: () => Promise<Lookup<T>>,
  uid: string,
  deadline: number,
  meanwhile?: () => Promise<void>,
): Promise<WaitResult<T>> {
  for (let [startedAt, refusals] = [Date.now(), 0]; ;) {
    const live = await read();
    if (live.state === 'absent') return { state: 'gone', replaced: false };
    if (live.state === 'found' && live.value.metadata.uid !== uid) return { state: 'gone', replaced: true };
    refusals = live.state === 'unknown' && live.error.errorClass !== 'Transient' ? refusals + 1 : 0;
    if (Date.now() >= deadline || refusals >= REFUSED_PROBES)
      return live.state === 'found' ? { state: 'present', object: live.value } : live;
    await pause(Math.min(pollAfterMs(startedAt), deadline - Date.now()));
    await meanwhile?.();
  }
}
