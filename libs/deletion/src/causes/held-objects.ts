import { uniqueBy, findingId } from '@tenure/findings';
import { PODS, type KubeObject } from '@tenure/kube';
import { CLAIM_PROTECTION, type Catalogue } from '../catalogue/catalogue';
import { itemsOf, usersOf } from '../read/contents';
import type { Evidence } from '../read/evidence';
import { finalizersOf, isDeleting, isNamespace, isPod, type Item } from '../read/item';
import type { Explained } from './cause';
import { cleanUpJobCauses, isMadeSince, remadeCause } from './late-dependents';
import { LiveDependents } from './live-dependents';
import { readPending, type Pending } from './pending';
import { missingCause, pendingCause } from './pending-cause';
import { claimCause, podCause } from './pods';

/** How many dependents of one object are followed, by how far down the chain that object is. */
const MOST_FOLLOWED = [10, 3, 3, 1, 1];

/** Says what holds a deleting object, down to what someone must act on. `above` is the chain that led to the object. */
export class HeldObjects {
  constructor(
    private readonly evidence: Evidence,
    readonly catalogue: Catalogue,
    /** The objects' namespace, if it has been read already. */
    private readonly home?: KubeObject,
  ) {}

  async causesOf(item: Item, above: Item[] = []): Promise<Explained[]> {
    if (isPod(item.type)) return [await this.podCause(item, above)];
    return Promise.all(
      finalizersOf(item).map(async (finalizer) => {
        const users = finalizer === CLAIM_PROTECTION ? usersOf(item, await this.podsBeside(item)) : [];
        if (users.length === 0) return this.finalizerCause(item, finalizer, above);
        const followed = users.toSorted(deletingFirst).slice(0, MOST_FOLLOWED[above.length] ?? 0);
        const live = this.liveDependents([...above, item], undefined);
        const causes = followed.map((pod) =>
          isDeleting(pod) ? this.podCause(pod, [...above, item]) : live.userCause(pod, item),
        );
        return claimCause(item, users, uniqueBy(await Promise.all(causes), findingId));
      }),
    );
  }

  async podCause(pod: Item, above: Item[] = []): Promise<Explained> {
    const { uid } = pod.object.metadata;
    const placed = pod.object.placement
      ? pod
      : (await this.podsBeside(pod)).find(({ object }) => object.metadata.uid === uid);
    return podCause(this.evidence, placed ?? pod, (finalizer) => this.finalizerCause(pod, finalizer, above));
  }

  async finalizerCause(item: Item, finalizer: string, above: Item[] = []): Promise<Explained> {
    const { evidence } = this;
    const entry = this.catalogue.entryFor(item.type, finalizer);
    const pending = await readPending(evidence, { item, finalizer, entry }, this.home);
    const causes = [
      ...pending.outages,
      ...pending.lost.filter(({ needed }) => needed).map(({ object }) => missingCause(pending, object)),
      ...(await cleanUpJobCauses(evidence, pending)),
      ...(await this.follow(pending, [...above, item])),
    ];
    return pendingCause(pending, causes, above, evidence.context.focus.namespace);
  }

  /** The causes of the dependents, those that are being deleted first. None is followed twice in one chain. */
  private async follow(pending: Pending, above: Item[]): Promise<Explained[]> {
    const all = [...pending.dependents, ...pending.children.filter(isDeleting)].filter(
      ({ object }) => !above.some((each) => each.object.metadata.uid === object.metadata.uid),
    );
    const late = new Set(pending.dependents.filter((each) => isMadeSince(pending, each)));
    // A late dependent that has a finalizer may be stuck for a reason of its own.
    const next = all
      .filter((each) => !late.has(each) || (isDeleting(each) && finalizersOf(each).length > 0))
      .sort(deletingFirst)
      .slice(0, MOST_FOLLOWED[above.length - 1] ?? 0);
    const live = this.liveDependents(above, pending);
    const causes = next.map(async (each) =>
      isDeleting(each) && !isNamespace(each) ? this.causesOf(each, above) : [await live.causeOf(each)],
    );
    return [...(await remadeCause(this.evidence, pending, [...late])), ...(await Promise.all(causes)).flat()];
  }

  private liveDependents(above: Item[], waiting: Pending | undefined): LiveDependents {
    const whyHeld = (owner: Item): Promise<Explained[]> =>
      above.length < MOST_FOLLOWED.length ? this.causesOf(owner, above) : Promise.resolve([]);
    return new LiveDependents(this.evidence, this.catalogue, { above, waiting, whyHeld });
  }

  private async podsBeside({ object }: Item): Promise<Item[]> {
    return (await itemsOf(this.evidence, PODS, object.metadata.namespace)) ?? [];
  }
}

const deletingFirst = (a: Item, b: Item): number => Number(isDeleting(b)) - Number(isDeleting(a));
