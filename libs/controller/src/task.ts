import type { BusSession, Cache } from '@tenure/bus';
import type { FindingStore } from '@tenure/findings';
import type { Controller } from './controller';
import { newRequest, type Request } from './queue';
import type { Source } from './source';

export interface TaskParts {
  session: BusSession;
  cache: Cache;
  store: FindingStore;
  /** Has the reconciler of this name look at an object. With `tombstone`, it does so as if that object had just gone. */
  recheck: (reconciler: string, key: string, tombstone?: Request['tombstone']) => void;
  /** Whether the reconciler may still have to look at this object, for an event or a `recheck` that has come. */
  isDue: (reconciler: string, key: string) => Promise<boolean>;
}

/** Work of a service that is about no one object, such as keeping the ledger. It lasts as long as a session. */
export interface Task {
  /** Resolves before the session's first reconcile. */
  open?(session: BusSession): Promise<void>;
  /** Called once the cache is filled. If it rejects, the session ends. */
  run(parts: TaskParts): Promise<void>;
}

export function taskParts(
  shared: Pick<TaskParts, 'session' | 'cache' | 'store'>,
  controllers: Controller[],
  source: Source,
): TaskParts {
  const named = (name: string): Controller | undefined =>
    controllers.find(({ reconciler }) => reconciler.name === name);
  return {
    ...shared,
    recheck: (name, key, tombstone) => named(name)?.enqueue(newRequest(key, { tombstone })),
    async isDue(name, key) {
      const controller = named(name);
      if (!controller) return false;
      return controller.isBusyWith(key) || ((await source.consumers.get(controller.reconciler.kind)?.lag()) ?? 0) > 0;
    },
  };
}
