import type { BusSession, Cache } from '@tenure/bus';
import type { FindingStore } from '@tenure/findings';
import type { Request } from './queue';

export interface TaskParts {
  session: BusSession;
  cache: Cache;
  store: FindingStore;
  /** Has the reconciler of this name look at an object. With `tombstone`, it does so as if that object had just gone. */
  recheck: (reconciler: string, key: string, tombstone?: Request['tombstone']) => void;
}

/** Work of a service that is about no one object, such as keeping the ledger. It lasts as long as a session. */
export interface Task {
  /** Resolves before the session's first reconcile. */
  open?(session: BusSession): Promise<void>;
  /** Called once the cache is filled. If it rejects, the session ends. */
  run(parts: TaskParts): Promise<void>;
}
