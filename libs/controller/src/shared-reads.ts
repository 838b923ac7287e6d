import { lookUp, type Lookup } from '@tenure/errors';
import type { Identity, Kind } from '@tenure/events';
import { keyOf, type KubeReader, type ObjectId } from '@tenure/kube';
import { LRUCache } from 'lru-cache';

interface Read {
  startedAt: number;
  result: Promise<Lookup<Identity>>;
}

const KEPT = { max: 5000, ttl: 30_000, ttlAutopurge: true };

const keyFor = (kind: Kind, id: ObjectId): string => `${kind.token} ${keyOf(id)}`;

/** Lets one live read serve all the requests that were already waiting when it began. */
export class SharedReads {
  private readonly reads = new LRUCache<string, Read>(KEPT);
  /** For each object, the latest read that has ended. */
  private readonly answers = new LRUCache<string, { startedAt: number; answer: Lookup<Identity> }>(KEPT);

  constructor(private readonly api: KubeReader) {}

  /** `since` is on the clock of `performance.now()`. */
  get<T extends Identity>(kind: Kind<T>, id: ObjectId, since: number): Promise<Lookup<T>> {
    const key = keyFor(kind, id);
    const shared = this.reads.get(key);
    if (shared && shared.startedAt >= since && !this.api.wasDelayedSince(shared.startedAt))
      return shared.result as Promise<Lookup<T>>;
    const startedAt = performance.now();
    const result = lookUp(this.api.get(kind, id, { metadataOnly: kind.metadataOnly }).then((raw) => kind.project(raw)));
    this.reads.set(key, { startedAt, result });
    return result.then((answer) => {
      if (startedAt >= (this.answers.get(key)?.startedAt ?? 0)) this.answers.set(key, { startedAt, answer });
      return answer;
    });
  }

  /** A read that is still under way does not count, because one lost request would then hold up every later caller. */
  recent<T extends Identity>(kind: Kind<T>, id: ObjectId, maxAgeMs: number): T | undefined {
    const last = this.answers.get(keyFor(kind, id));
    const isRecent = last && performance.now() - last.startedAt <= maxAgeMs;
    return isRecent && last.answer.state === 'found' ? (last.answer.value as T) : undefined;
  }
}
