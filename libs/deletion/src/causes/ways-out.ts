// The steps that a finalizer's own project offers, and how to make its controller notice them.
import { kubectl, type ControllerState } from '@tenure/findings';
import type { KubeObject } from '@tenure/kube';
import { command } from '@tenure/text';
import type { Workload } from '../controllers/facts';
import type { FoundController } from '../controllers/search';
import type { Item } from '../read/item';
import { describeWhen, meets } from '../catalogue/fields';
import type { CatalogueEntry } from '../catalogue/schema';

const RESTARTABLE = ['Deployment', 'StatefulSet', 'DaemonSet'];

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

/** Joins sentences that have no full stop, so that a command can end its sentence. */
export const steps = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join('. ');

function wakeUp({ item, whole, entry, controller: { workload } }: HeldObject, withCommands: boolean): string | false {
  const { wake, annotation = '' } = entry?.retry ?? {};
  if (wake === 'restart') {
    const restart = withCommands && workload && RESTARTABLE.includes(workload.kind);
    return `To make it try now, restart it${restart ? `: ${onWorkload(['rollout', 'restart'], workload)}` : ''}`;
  }
  if (wake !== 'annotation') return false;
  // The controller reacts only to a new value, and the annotation cannot hold the object's current version yet.
  const value = withCommands && whole?.metadata.resourceVersion;
  return value
    ? `To make it try now: ${kubectl('annotate', item.type, item.object.metadata, '--overwrite', `${annotation}=${value}`)}`
    : `To make it try now, give the annotation ${annotation} a new value`;
}

/** When the controller next tries, and what brings that forward. It says only what the catalogue states. */
export function nextTry(held: HeldObject, withCommands = true): string {
  const byItself = held.entry?.retry?.byItself;
  return steps(byItself && `It tries again ${byItself}`, wakeUp(held, withCommands));
}

/**
 * The project's steps that can work for this object now. A patch carries the UID, so it fails on a later object of the
 * same name. A step that suits only some objects gets no command unless this object's fields were read.
 */
export function waysOut(held: HeldObject, withCommands = true): string[] {
  const { item, whole, entry, controller, paused } = held;
  const { metadata } = item.object;
  const works = mayWork(controller.state) && !paused;
  return (entry?.waysOut ?? [])
    .filter(({ needsController, when }) => (!needsController || works) && (!whole || meets(whole, when)))
    .map(({ outcome, step, patch, needsController, when, wakes, caveat }, at) => {
      const unread = !whole && describeWhen(when);
      const doubts = [unread, needsController && controller.state === 'Unknown' && 'the controller runs'];
      const condition = doubts.filter(Boolean).join(' and ');
      const words = `${at === 0 ? "Its project's own way out" : 'Another'}${condition && `, if ${condition},`} is to ${step}`;
      const guarded = { ...patch, metadata: { ...(patch?.metadata as object | undefined), uid: metadata.uid } };
      const line =
        patch &&
        withCommands &&
        !unread &&
        outcome !== 'destroys' &&
        kubectl('patch', item.type, metadata, '--type=merge', '-p', JSON.stringify(guarded));
      // A caveat stands before the command, so that it is read before the command is run.
      const how = caveat ? [caveat.replace(/\.$/, ''), line && `To take this way: ${line}`] : [];
      return steps(
        outcome === 'destroys' ? `${words}, which destroys data` : line && !caveat ? `${words}: ${line}` : words,
        ...how,
        !wakes && 'The controller notices that only at its next try',
        !wakes && nextTry(held, withCommands && outcome !== 'destroys'),
      );
    });
}
