import { lookUp, type Lookup } from '@tenure/errors';
import type { Identity, Kind } from '@tenure/events';
import { keyOf, type KubeReader, type ObjectId } from '@tenure/kube';
import { LRUCache } from 'lru-cache';

interface Read {
  startedAt: number;
  result: Promise<Lookup<Identity>>;
}

/** Lets one live read serve all the requests that were already waiting when it began. */
export class SharedReads {
  private readonly reads = new LRUCache<string, Read>({ max: 5000, ttl: 30_000 });

  constructor(private readonly api: KubeReader) {}

  /** `since` is on the clock of `performance.now()`. */
  get<T extends Identity>(kind: Kind<T>, id: ObjectId, since: number): Promise<Lookup<T>> {
    const key = `${kind.token} ${keyOf(id)}`;
    const shared = this.reads.get(key);
    if (shared && shared.startedAt >= since && !this.api.wasDelayedSince(shared.startedAt))
      return shared.result as Promise<Lookup<T>>;
    const startedAt = performance.now();
    const result = lookUp(this.api.get(kind, id, { metadataOnly: kind.metadataOnly }).then((raw) => kind.project(raw)));
    this.reads.set(key, { startedAt, result });
    return result;
  }
}
