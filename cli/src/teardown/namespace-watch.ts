import { protectionOf, type RawNamespace } from '@tenure/deletion';
import { known } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import { probeNamespace } from '@tenure/kube';
import type { Connection } from '../connect';
import { waitUntilGone, type DeletionWatch } from '../wait';
import type { Deleter } from './deleter';
import { Stop } from './outcome';

export type NamespaceState = 'Active' | 'Terminating' | 'Gone' | 'Unknown';

/** A namespace to tear down. */
export interface Target {
  name: string;
  /** Set if it was selected from a list. Otherwise it is whichever namespace first has that name. */
  uid?: string;
  /** Called with the live namespace before each deletion. It resolves to a sentence if the teardown must stop. */
  objection?: (live: RawNamespace) => Promise<string | undefined>;
}

/** Follows one namespace, by its UID, from the first look at it to its end. */
export class NamespaceWatch {
  /** The namespace as it was last seen, unless it is gone or was never read. */
  namespace: RawNamespace | undefined;
  state: NamespaceState = 'Unknown';
  private uid: string | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly target: Target,
  ) {
    this.uid = target.uid;
  }

  /** Stops if another namespace has taken the name. */
  async look(): Promise<RawNamespace | undefined> {
    const live = known(await probeNamespace(this.connection.client, this.target.name));
    this.uid ??= live?.metadata.uid;
    if (live && live.metadata.uid !== this.uid) {
      this.state = 'Active';
      throw new Stop('Refused', 'It was deleted and made again meanwhile. The new one was not touched.');
    }
    this.see(live);
    return live;
  }

  async isStillLive(): Promise<boolean> {
    await this.look();
    return this.state === 'Active';
  }

  /** The last look before a deletion. It stops if the namespace may no longer be deleted. */
  async confirm(): Promise<RawNamespace | undefined> {
    const live = await this.look();
    const objection =
      live && (protectionOf(live, this.connection.api.now())?.message ?? (await this.target.objection?.(live)));
    if (objection) throw new Stop('Refused', objection);
    return live;
  }

  /** Deletes the namespace, unless someone else has begun to. */
  async deleteWith(deleter: Deleter): Promise<void> {
    await this.confirm();
    if (this.state !== 'Active') return;
    // If the request fails, it may still have been carried out.
    this.state = 'Unknown';
    await deleter.deleteNamespace().catch(async (error: unknown) => {
      if (await this.isStillLive()) throw error;
    });
    this.state = 'Terminating';
  }

  /** Resolves to whether a new namespace has taken its name. */
  async untilGone({ metadata }: RawNamespace, deadline: number, deletions: DeletionWatch): Promise<boolean> {
    const end = await waitUntilGone(
      () => probeNamespace(this.connection.client, metadata.name),
      metadata.uid,
      deadline,
      { rest: (...times) => deletions.rest([{ type: Namespaces, object: { metadata } }], ...times) },
    );
    if (end.state === 'unknown') {
      this.state = 'Unknown';
      throw new Stop('Unknown', `Its deletion began, but whether it has ended is unknown: ${end.error.message}`);
    }
    this.see(end.state === 'present' ? end.object : undefined);
    if (end.state === 'present') throw new Stop('Stuck', 'It did not go in time.');
    return end.replaced;
  }

  private see(live: RawNamespace | undefined): void {
    this.namespace = live;
    this.state = !live ? 'Gone' : live.metadata.deletionTimestamp ? 'Terminating' : 'Active';
  }
}
