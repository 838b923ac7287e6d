// The steps that a finalizer's own project offers, and how to make its controller notice them.
import { kubectl, next, type ControllerState, type NextStep } from '@tenure/findings';
import type { KubeObject } from '@tenure/kube';
import { command, sentences } from '@tenure/text';
import type { Workload } from '../controllers/facts';
import type { FoundController } from '../controllers/search';
import type { Item } from '../read/item';
import { describeWhen, meets } from '../catalogue/fields';
import type { CatalogueEntry } from '../catalogue/schema';

export const RESTARTABLE = ['Deployment', 'StatefulSet', 'DaemonSet'];
const UNNOTICED = 'The controller notices that change only when it next tries the deletion.';

/** One object that a finalizer holds. */
export interface HeldObject {
  item: Item;
  /** The object with its spec, status and annotations, if those were read. */
  whole: KubeObject | undefined;
  entry: CatalogueEntry | undefined;
  controller: FoundController;
  /** Whether a pause stops the controller from working on the object. */
  paused: boolean;
}

export const mayWork = (state: ControllerState): boolean => state === 'Running' || state === 'Unknown';

export const onWorkload = (verb: string[], { kind, namespace, name }: Workload, ...rest: string[]): string =>
  command('kubectl', ...verb, `${kind.toLowerCase()}/${name}`, '-n', namespace, ...rest);

const EFFECT_OF = { keeps: 'leaves', finishes: 'repairs', destroys: 'destroys' } as const;

/** A command can be had only for a workload that is known, or with the object's current version. */
function wakeUp(
  { item, whole, entry, controller: { workload } }: HeldObject,
  withCommands: boolean,
): Omit<NextStep, 'effect'> | undefined {
  const { wake, annotation = '' } = entry?.retry ?? {};
  if (wake === 'restart') {
    const restart = withCommands && workload && RESTARTABLE.includes(workload.kind);
    return {
      text: 'To make the controller try now, restart it.',
      ...(restart && { command: onWorkload(['rollout', 'restart'], workload) }),
    };
  }
  if (wake !== 'annotation') return undefined;
  // The controller reacts only to a new value, and the annotation cannot hold the object's current version yet.
  const value = withCommands && whole?.metadata.resourceVersion;
  return value
    ? {
        text: 'Make the controller try now.',
        command: kubectl('annotate', item.type, item.object.metadata, '--overwrite', `${annotation}=${value}`),
      }
    : { text: `To make the controller try now, give the annotation ${annotation} a new value.` };
}

/**
 * When the controller next tries, and what brings that forward. It says only what the catalogue states. It has the
 * `effect` of the step that it completes, so that it stays beside that.
 */
export function nextTry(
  held: HeldObject,
  effect: NextStep['effect'],
  opening?: string,
  withCommands = true,
): NextStep[] {
  const byItself = held.entry?.retry?.byItself;
  const wake = wakeUp(held, withCommands);
  const text = sentences(
    opening,
    byItself && `${opening ? 'It' : 'The controller'} tries again ${byItself}.`,
    wake?.text,
  );
  return text ? [{ ...wake, text, effect }] : [];
}

/**
 * The project's steps that can work for this object now. A patch carries the UID, so it fails on a later object of the
 * same name. A step that suits only some objects gets no command unless this object's fields were read.
 */
export function waysOut(held: HeldObject, withCommands = true): NextStep[] {
  const { item, whole, entry, controller, paused } = held;
  const { metadata } = item.object;
  const works = mayWork(controller.state) && !paused;
  const ways = (entry?.waysOut ?? []).filter(
    ({ needsController, when }) => (!needsController || works) && (!whole || meets(whole, when)),
  );
  // How to wake the controller is said once, after a step that can have a command if there is one.
  const unnoticed = ways.filter(({ wakes }) => !wakes);
  const woken = unnoticed.find(({ outcome }) => outcome !== 'destroys') ?? unnoticed[0];
  return ways.flatMap((way) => {
    const { outcome, step, patch, needsController, when, wakes, caveat } = way;
    const unread = !whole && describeWhen(when);
    const doubts = [unread, needsController && controller.state === 'Unknown' && 'the controller runs'];
    const condition = doubts.filter(Boolean).join(' and ');
    const words = `${condition ? `If ${condition}, you` : 'You'} can ${step}.`;
    const guarded = { ...patch, metadata: { ...(patch?.metadata as object | undefined), uid: metadata.uid } };
    const hasCommands = withCommands && outcome !== 'destroys';
    const line =
      patch && hasCommands && !unread
        ? kubectl('patch', item.type, metadata, '--type=merge', '-p', JSON.stringify(guarded))
        : undefined;
    const effect = EFFECT_OF[outcome];
    const text = sentences(words, outcome === 'destroys' && 'That destroys data.', caveat);
    return way === woken
      ? [next[effect](text, line), ...nextTry(held, effect, UNNOTICED, hasCommands)]
      : next[effect](sentences(text, !wakes && UNNOTICED), line);
  });
}
