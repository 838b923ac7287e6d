import { childController, pause } from '@tenure/async';
import type { Item } from '@tenure/deletion';
import { isBug, UsageError, type Lookup, type TenureError } from '@tenure/errors';
import { qualifiedPlural, REFUSED_PROBES, type KubeClient, type KubeObject, type Resource } from '@tenure/kube';
import { parseDuration } from '@tenure/text';

const POLL_MS = { least: 250, most: 2000 };
const WATCH_SECONDS = 3600;

/** Polls quickly at first, since most deletions are short. */
const pollAfterMs = (startedAt: number): number =>
  Math.min(POLL_MS.most, Math.max(POLL_MS.least, (Date.now() - startedAt) / 25));

/** Waits until it is time to read again, and no later than `until`. The waiting began at `startedAt`. */
type Rest = (startedAt: number, until: number) => Promise<void>;

const poll: Rest = (startedAt, until) => pause(Math.min(pollAfterMs(startedAt), until - Date.now()));

/**
 * Tells a command that waits for objects to go when to read them again. It has one watch for each kind. A watch only
 * wakes the reader, and never says that an object has gone. If it is refused or ends, the reader polls. If it goes
 * silent, the reader still reads at the slowest rate of polling.
 */
export class DeletionWatch {
  /** For each watch, the UIDs whose deletion it has yet to report. Nothing while it is not running. */
  private readonly watches = new Map<string, Set<string> | undefined>();
  private readonly closed = childController();
  private changed = childController();

  constructor(
    private readonly client: KubeClient,
    /** Whether one watch serves every namespace. Otherwise each namespace has its own. */
    private readonly acrossCluster: boolean,
  ) {}

  /** A `Rest` that ends early if one of the items is deleted. Read the items after each call. */
  async rest(items: Item[], startedAt: number, until: number): Promise<void> {
    if (items.length === 0) return poll(startedAt, until);
    const isQuiet = (): boolean => items.every((item) => this.watchOf(item)?.has(item.object.metadata.uid));
    const end = Math.min(Date.now() + POLL_MS.most, until);
    const isWatched = items.map((item) => this.watchOf(item)).every(Boolean);
    // Even a stream of deletions causes no more reads than the fastest polling.
    await poll(isWatched ? Date.now() : startedAt, until);
    while (Date.now() < end && isQuiet()) await pause(end - Date.now(), this.changed.signal);
    // The caller's next read sees any deletion before this moment, and the watch reports any after it.
    for (const item of items) this.watchOf(item)?.add(item.object.metadata.uid);
  }

  close(): void {
    this.closed.abort();
  }

  /** Starts the watch, if this is the first item of its kind. */
  private watchOf({ type, object }: Item): Set<string> | undefined {
    const namespace = this.acrossCluster ? undefined : object.metadata.namespace;
    const key = `${qualifiedPlural(type)} ${namespace ?? ''}`;
    if (!this.watches.has(key)) void this.follow(key, type, namespace);
    return this.watches.get(key);
  }

  private async follow(key: string, type: Resource, namespace: string | undefined): Promise<void> {
    const options = { namespace, metadataOnly: true, signal: this.closed.signal };
    const uids = new Set<string>();
    this.watches.set(key, undefined);
    try {
      // One object is listed only to learn the current version. A watch without one would first send every object.
      for await (const { metadata } of this.client.pages(type, { ...options, pageSize: 1 })) {
        this.watches.set(key, uids);
        const from = { ...options, resourceVersion: metadata.resourceVersion, seconds: WATCH_SECONDS };
        await this.client.watch(type, from, ({ type: change, object }) => {
          if (change === 'DELETED' && uids.delete(object.metadata.uid)) this.wake();
        });
        break;
      }
    } catch (error) {
      if (isBug(error)) throw error;
    }
    this.watches.set(key, undefined);
    this.wake();
  }

  private wake(): void {
    this.changed.abort();
    this.changed = childController();
  }
}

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
  { meanwhile, rest = poll }: { meanwhile?: () => Promise<void>; rest?: Rest } = {},
): Promise<WaitResult<T>> {
  for (let [startedAt, refusals] = [Date.now(), 0]; ;) {
    const live = await read();
    if (live.state === 'absent') return { state: 'gone', replaced: false };
    if (live.state === 'found' && live.value.metadata.uid !== uid) return { state: 'gone', replaced: true };
    refusals = live.state === 'unknown' && live.error.errorClass !== 'Transient' ? refusals + 1 : 0;
    if (Date.now() >= deadline || refusals >= REFUSED_PROBES)
      return live.state === 'found' ? { state: 'present', object: live.value } : live;
    await rest(startedAt, deadline);
    await meanwhile?.();
  }
}
