import { lookUp, type Lookup } from '@tenure/errors';
import type { Identity, Kind } from '@tenure/events';
import { keyOf, type KubeReader, type ObjectId } from '@tenure/kube';

const LONGEST_SHARE_MS = 30_000;

/** Lets one live read serve all the work that was already waiting when it began. */
export class SharedReads {
  /** Oldest first. */
  private readonly reads = new Map<string, { startedAt: number; result: Promise<Lookup<Identity>> }>();

  constructor(private readonly api: KubeReader) {}

  /** `since` is on the clock of `performance.now()`. */
  get<T extends Identity>(kind: Kind<T>, id: ObjectId, since: number): Promise<Lookup<T>> {
    const now = performance.now();
    for (const [key, { startedAt }] of this.reads) {
      if (now - startedAt < LONGEST_SHARE_MS) break;
      this.reads.delete(key);
    }
    const key = `${kind.token} ${keyOf(id)}`;
    const shared = this.reads.get(key);
    if (shared && shared.startedAt >= since) return shared.result as Promise<Lookup<T>>;
    const result = lookUp(this.api.get(kind, id).then((raw) => kind.project(raw)));
    this.reads.delete(key);
    this.reads.set(key, { startedAt: now, result });
    return result;
  }
}
