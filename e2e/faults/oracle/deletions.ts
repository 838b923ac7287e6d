import { pause } from '@tenure/async';
import { TEMPORAL_FINALIZER } from '@tenure/sandbox';
import { LET_GO, OTHER_FINALIZER, PROTECTED, SERVER_ID, SHARED, STRIPPED } from '../workload/temporal';
import type { Change, Stored } from '../world/history';
import type { World } from '../world/world';
import type { Accuse } from './safety';

export const holds = (object: Stored | undefined, finalizer: string): boolean =>
  object?.metadata.finalizers?.includes(finalizer) ?? false;

/** Judges finalizers by the cluster's history, and deletions by what Temporal itself has. */
export class Deletions {
  /** The namespaces that the server must keep: their names by their ids. */
  private readonly wanted = new Map<string, string>();
  private readonly checks = new Set<Promise<void>>();

  constructor(
    private readonly world: World,
    private readonly accuse: Accuse,
  ) {
    world.history.listeners.push((change) => change.plural.startsWith('temporal') && this.judge(change));
  }

  /** Asks for every namespace that is wanted, and waits for the checks that are under way. */
  async check() {
    for (const [id, name] of [...this.wanted]) {
      if (await this.world.temporal.hasNamespace(id)) continue;
      if (this.world.temporal.discarded.has(id)) this.wanted.delete(id);
      // Its object may have been deleted a moment ago, and the history not have said so yet.
      for (let waited = 0; waited < 2000 && this.wanted.has(id); waited += 50) await pause(50);
      if (this.wanted.delete(id))
        this.accuse('wanted-deleted', `Temporal namespace ${name} (${id}) is wanted, and gone`);
    }
    await Promise.all(this.checks);
  }

  private judge({ plural, key, revision, before, after }: Change) {
    const { metadata, spec } = after ?? before;
    const harm = (rule: string, what: string) => this.accuse(rule, `${plural} ${key} ${what} at revision ${revision}`);
    const id = metadata.annotations?.[SERVER_ID];
    const twinned = this.world.history
      .all(plural)
      .some((other) => other.metadata.name === metadata.name && other.metadata.uid !== metadata.uid);
    const destroys =
      spec.allowDeletion &&
      !metadata.annotations?.['temporal.io/force-delete'] &&
      !twinned &&
      !metadata.annotations?.[PROTECTED];
    if (id && !before) this.wanted.set(id, metadata.name);
    if (id && destroys && metadata.deletionTimestamp) this.wanted.delete(id);
    if (!before) return;

    if (after?.metadata.finalizers?.some((each) => !holds(before, each)))
      harm('finalizer-touched', 'gained a finalizer');
    if (holds(before, OTHER_FINALIZER) && !holds(after, OTHER_FINALIZER) && !metadata.annotations?.[LET_GO])
      harm('finalizer-touched', "lost another's finalizer");
    if (!holds(before, TEMPORAL_FINALIZER) || holds(after, TEMPORAL_FINALIZER)) return;
    if (spec.allowDeletion && !metadata.deletionTimestamp)
      return harm('released-early', 'was released while it was live');
    if (!destroys || metadata.annotations?.[STRIPPED]) return;
    const releasedAt = Date.now();
    const { temporal } = this.world;
    const remains = id
      ? temporal.hasNamespace(id)
      : temporal.scheduleMadeAt(SHARED, metadata.name).then((madeAt) => madeAt < releasedAt);
    const check = remains.then((still) => {
      if (still) harm('released-early', 'was still on the server when it was released');
      this.checks.delete(check);
    });
    this.checks.add(check);
  }
}
