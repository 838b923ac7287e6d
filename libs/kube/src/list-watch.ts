import { backoffMs, childController, Notifier, pause } from '@tenure/async';
import { classify, isBug, type TenureError } from '@tenure/errors';
import type { KubeClient, ListOptions, WatchEvent } from './client';
import { Pipeline } from './pipeline';
import { keyOf, type KubeObject, type Resource } from './resources';

/** Short, because a connection that went silent is only noticed when its watch fails to end. */
const WATCH_SECONDS = { least: 25, spread: 0.4 };
const RESUME_ATTEMPTS = 4;

export interface Sink {
  page(objects: KubeObject[]): Promise<void> | void;
  /** Every page of one consistent list has been delivered. Never called after a partial list. */
  listed(): Promise<void> | void;
  /** Calls for different objects may overlap. All have ended before the next list begins. */
  changed(event: WatchEvent): Promise<void> | void;
}

export interface ListWatchOptions extends ListOptions {
  signal: AbortSignal;
  relistMs: number;
  /** Makes each watch last at least this long, for a caller that has very many. */
  watchSeconds?: number | undefined;
  /** Notify this to end the watch, so that the caller lists again. */
  relist?: Notifier;
}

/**
 * Whether the server has gone back to before `resourceVersion`, as after a restore of etcd. It would accept a watch
 * from there, and say nothing until it had caught up.
 */
async function wentBack(
  client: KubeClient,
  resource: Resource,
  options: ListOptions,
  resourceVersion: string,
): Promise<boolean> {
  for await (const { metadata } of client.pages(resource, { ...options, pageSize: 1, metadataOnly: true }))
    return Number(metadata.resourceVersion) < Number(resourceVersion);
  return false;
}

/**
 * One round: list, then watch from that list's version, resuming across disconnects. It returns when it is time to
 * list again (the interval, the notifier, or a version that the server no longer has), and throws if resuming does not help.
 */
export async function listAndWatch(
  client: KubeClient,
  resource: Resource,
  options: ListWatchOptions,
  sink: Sink,
): Promise<void> {
  let resourceVersion = '';
  for await (const page of client.pages(resource, options)) {
    await sink.page(page.items);
    resourceVersion = page.metadata.resourceVersion;
  }
  await sink.listed();

  const round = childController(options.signal);
  const { signal } = round;
  const due = (options.relist ?? new Notifier()).wait(options.relistMs, signal).then(() => round.abort());
  const changes = new Pipeline(() => round.abort());
  // A restore of etcd takes the API server down. The watch then fails, ends early or, behind a proxy, ends late. Any of
  // these makes the next watch check the resourceVersion first.
  let inDoubt = false;
  const deliver = async (event: WatchEvent): Promise<void> => {
    if (event.type !== 'BOOKMARK') await changes.add(keyOf(event.object.metadata), () => sink.changed(event));
    resourceVersion = event.object.metadata.resourceVersion;
  };
  try {
    for (let setbacks = 0; !signal.aborted;) {
      const least = Math.max(WATCH_SECONDS.least, options.watchSeconds ?? 0);
      const seconds = Math.floor(least * (1 + Math.random() * WATCH_SECONDS.spread));
      const [startedAt, startedFrom] = [performance.now(), resourceVersion];
      let error: TenureError | undefined;
      try {
        if (inDoubt && (await wentBack(client, resource, { ...options, signal }, resourceVersion))) return;
        await client.watch(resource, { ...options, signal, resourceVersion, seconds }, deliver);
      } catch (thrown) {
        error = classify(thrown);
      }
      inDoubt = error !== undefined || Math.abs(performance.now() - startedAt - seconds * 1000) > 2000;
      if (error?.reason === 'Cancelled') return;
      // A watch that ends at once, even cleanly, is a setback: reopening it without a pause would be a storm.
      setbacks = performance.now() - startedAt > 5000 ? 0 : resourceVersion === startedFrom ? setbacks + 1 : 1;
      // 410 is a version that is too old, and 504 one that is too new, as after a restore of etcd.
      if (error?.code === 410 || error?.code === 504 || error?.reason === 'WatchLineTooLong') {
        await pause(setbacks > 0 ? backoffMs(3) : 0, signal);
        return;
      }
      if (error && (error.errorClass !== 'Transient' || isBug(error) || setbacks >= RESUME_ATTEMPTS)) throw error;
      if (setbacks > 0) await pause(backoffMs(setbacks, error, { baseMs: 100 }), signal);
    }
  } finally {
    round.abort();
    await due;
    await changes.finish();
  }
}
