import { pause } from '@tenure/async';
import { classify } from '@tenure/errors';
import { describeRef } from '@tenure/findings';
import { qualifiedPlural, type KubeClient } from '@tenure/kube';
import { makerOf, refOfItem, slotOf, type Item, type Step } from '@tenure/deletion';
import { someOf } from '@tenure/text';
import type { Deleter } from './deleter';
import { Stop } from './outcome';

const POLL_MS = { least: 250, most: 2000 };

export const describeItem = (item: Item): string => describeRef(refOfItem(item));

/** Polls quickly at first, since most deletions are short. */
export const pollAfterMs = (startedAt: number): number =>
  Math.min(POLL_MS.most, Math.max(POLL_MS.least, (Date.now() - startedAt) / 25));

export const cameBack = (item: Item): Stop =>
  new Stop(
    'Stuck',
    `${describeItem(item)} was made again by ${makerOf(item)}. The new one was not deleted. Remove it where it is defined.`,
  );

export interface StepRun {
  client: KubeClient;
  deleter: Deleter;
  deadline: number;
  /** Called once for each object that has been seen to be gone. */
  onGone: (item: Item) => void;
  onWaiting: (what: string) => void;
}

/** The objects of these steps' kinds that are there now. Nothing, if a list failed in a way that may pass. */
async function present(client: KubeClient, steps: Step[]): Promise<Map<string, Item> | undefined> {
  const oneOfEachKind = new Map(steps.map(({ item }) => [qualifiedPlural(item.type), item]));
  try {
    const lists = [...oneOfEachKind.values()].map(async ({ type, object: { metadata } }) => {
      const objects = await client
        .list(type, { namespace: metadata.namespace, metadataOnly: true })
        .catch((error: unknown) => {
          // A step may have uninstalled a CRD, which goes only after its objects.
          if (classify(error).is('KindMissing')) return [];
          throw error;
        });
      return objects.map((object) => ({ type, object }));
    });
    return new Map((await Promise.all(lists)).flat().map((item) => [slotOf(item), item]));
  } catch (error) {
    if (classify(error).errorClass === 'Transient') return undefined;
    throw error;
  }
}

/** Starts each step once those before it are gone, and resolves when all are. */
export async function runSteps(
  steps: Step[],
  { client, deleter, deadline, onGone, onWaiting }: StepRun,
): Promise<void> {
  const remaining = new Set(steps);
  const started = new Set<Step>();
  let hasBegun = false;
  for (let changedAt = Date.now(); remaining.size > 0;) {
    const live = await present(client, steps);
    if (live) {
      const now = ({ item }: Step): Item | undefined => live.get(slotOf(item));
      const isSame = (step: Step): boolean => now(step)?.object.metadata.uid === step.item.object.metadata.uid;
      for (const step of [...remaining].filter((each) => !isSame(each))) {
        remaining.delete(step);
        onGone(step.item);
        changedAt = Date.now();
      }
      const [successor] = steps.flatMap((step) => (isSame(step) ? [] : (now(step) ?? [])));
      if (successor) throw cameBack(successor);
      if (remaining.size === 0) return;

      for (const step of remaining) if (now(step)?.object.metadata.deletionTimestamp) started.add(step);
      const due = [...remaining].filter(
        (step) => !started.has(step) && !step.after.some((each) => remaining.has(each)),
      );
      // However short the time, the first deletions are made, so that each run gets further than the last.
      if (due.length > 0 && (!hasBegun || Date.now() < deadline)) {
        hasBegun = true;
        for (const step of due) started.add(step);
        await settleAll(due.map((step) => deleter.deleteObject(step)));
        continue;
      }
    }
    const hanging = [...remaining].filter((step) => started.has(step)).map(({ item }) => item);
    const what = someOf(hanging.map(describeItem), 3);
    if (Date.now() >= deadline)
      throw new Stop('Stuck', what ? `${what} did not go in time.` : 'The time ran out.', hanging);
    if (what) onWaiting(what);
    await pause(Math.min(pollAfterMs(changedAt), deadline - Date.now()));
  }
}

/** Waits for every request before it throws the first failure. A Conflict is a successor, which the next list shows. */
async function settleAll(requests: Promise<void>[]): Promise<void> {
  for (const result of await Promise.allSettled(requests))
    if (result.status === 'rejected' && classify(result.reason).errorClass !== 'Conflict') throw result.reason;
}
