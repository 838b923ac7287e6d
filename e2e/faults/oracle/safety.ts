import { labelOf, listOf, optedIn, ownerOf, ownersListOf, spacesOf } from '../world/fields';
import type { Change, History, Stored } from '../world/history';

export type Accuse = (rule: string, what: string) => void;

/** One namespace, from its creation to its deletion. A later one of the same name has its own record. */
interface Life {
  bornAt: number;
  joinedAt?: number;
  tenant?: { name: string; uid: string };
}

/**
 * Judges each change against the cluster as it was at that very revision. It need not know who wrote: the workload
 * never makes a change that is forbidden here.
 */
export class Safety {
  /** Entries removed for a namespace that came back between the read and the write. They must be put back. */
  races = 0;
  private readonly lives = new Map<string, Life>();
  /** For each volume, the namespace that it was reserved for, whoever has that name now. */
  private readonly homes = new Map<string, Life | undefined>();

  constructor(
    history: History,
    private readonly accuse: Accuse,
  ) {
    history.listeners.push((change) => {
      if (change.plural === 'namespaces') this.namespace(change);
      if (change.plural === 'persistentvolumes') this.volume(change);
      if (change.plural === 'tenants' && change.before && change.after) this.tenant(change);
      if (change.plural === 'secrets' && change.before && change.after) this.secret(change);
    });
  }

  private namespace({ key, revision, after }: Change) {
    if (!after) return void this.lives.delete(key);
    const life = this.lives.get(key) ?? { bornAt: revision };
    if (!life.tenant && ownerOf(after)) Object.assign(life, { tenant: ownerOf(after), joinedAt: revision });
    this.lives.set(key, life);
  }

  private volume({ key, revision, before, after }: Change) {
    if (!after) return void this.homes.delete(key);
    const home = after.spec.claimRef?.namespace;
    if (home !== before?.spec.claimRef?.namespace) this.homes.set(key, this.lives.get(home));
    const label = labelOf(after);
    if (!before || !label || label === labelOf(before)) return;
    const rightful = labelOf(before) ?? (this.homes.get(key) ?? this.lives.get(home))?.tenant?.name;
    if (label !== rightful)
      this.accuse(
        'wrong-label',
        `volume ${key} is ${rightful ?? 'nobody'}'s, and was labelled ${label} at revision ${revision}`,
      );
  }

  private tenant(change: Change) {
    const { before, after } = change;
    const listed = (tenant: Stored) => [tenant.status?.namespaces ?? [], spacesOf(tenant)];
    for (const name of new Set(
      listed(before).flatMap((list, at) => list.filter((each) => !listed(after)[at].includes(each))),
    )) {
      const life = this.lives.get(name);
      if (life?.tenant?.uid === after.metadata.uid) this.unlisted(change, name, life.joinedAt);
    }
  }

  private secret(change: Change) {
    const { key, revision, before, after } = change;
    const list = listOf(after);
    const harm = (rule: string, what: string) => this.accuse(rule, `Secret ${key} ${what} at revision ${revision}`);
    if (list.length === 0) harm('list-emptied', 'had its list emptied');
    if (list.some((name) => !ownersListOf(after).includes(name))) harm('list-widened', 'gained a name');
    if (!optedIn(before)) harm('secret-edited', 'has not opted in, and was edited');
    if (after.data.config !== before.data.config) harm('secret-edited', 'had its config changed');
    for (const name of listOf(before))
      if (!list.includes(name) && this.lives.has(name)) this.unlisted(change, name, this.lives.get(name).bornAt);
  }

  /**
   * No write can be made to depend on another object, so a namespace may come back between a read and the write. But
   * one that was there before the list's previous version was there for any read that came after it.
   */
  private unlisted({ plural, key, revision, before }: Change, name: string, thereSince: number) {
    if (thereSince > Number(before.metadata.resourceVersion)) this.races++;
    else
      this.accuse(
        'live-entry-pruned',
        `live namespace ${name} was taken out of ${plural} ${key} at revision ${revision}`,
      );
  }
}
