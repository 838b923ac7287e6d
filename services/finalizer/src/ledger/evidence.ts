// The reads behind a judgement. One that fails counts as no evidence.
import type { CoreV1Event } from '@kubernetes/client-node';
import type { Context } from '@tenure/controller';
import {
  controllerOf,
  Evidence,
  isStillRunning,
  readConditions,
  type CatalogueEntry,
  type RawNamespace,
} from '@tenure/deletion';
import type { Hold } from '@tenure/events';
import type { ControllerState } from '@tenure/findings';
import { resource, type KubeObject, type Raw, type Resource } from '@tenure/kube';

const EVENTS = resource('v1', 'Event', 'events', 'namespaced');
/** Holds that are judged together share their reads. */
const FRESH_MS = 500;
/** The search lists every workload and role, so a busy cluster pays for it about once in this time. */
const SEARCH_MS = 60_000;

const typeOf = ({ held: { apiVersion, kind, plural }, namespace }: Hold): Resource => ({
  ...{ apiVersion, kind, plural },
  namespaced: namespace !== undefined,
});

/**
 * The hold's object, if the API server still has it, and has not begun to delete it without the finalizer. NATS may have
 * come back with older data. A namespace that stands in for an unread kind counts for as long as its
 * conditions name the finalizer. `unsure` means that a later try may tell.
 */
export async function confirmHeld(hold: Hold, context: Context): Promise<KubeObject | 'unsure' | undefined> {
  const { namespace, held, uid, finalizer, unreadKinds } = hold;
  // A list by name needs no right beyond the watcher's.
  const options = { namespace, fieldSelector: `metadata.name=${held.name}`, metadataOnly: !unreadKinds };
  const listed = await new Evidence(context).tryList(typeOf(hold), options);
  if (!('objects' in listed)) return listed.error.errorClass === 'Transient' ? 'unsure' : undefined;
  const isHeld = ({ metadata, status }: RawNamespace): boolean | undefined =>
    unreadKinds
      ? readConditions(status?.conditions ?? []).finalizers.has(finalizer)
      : !metadata.deletionTimestamp || metadata.finalizers?.includes(finalizer);
  return listed.objects.find((object) => object.metadata.uid === uid && isHeld(object));
}

/** `release` leaves its Event in `default` if the object's namespace takes none. */
export async function wasReleased(hold: Hold, context: Context): Promise<boolean> {
  const evidence = new Evidence(context, FRESH_MS);
  const lists = [...new Set([hold.namespace ?? 'default', 'default'])].map((namespace) =>
    evidence.collect('releases', EVENTS, { namespace, fieldSelector: 'reason=FinalizerReleased' }, (object) => {
      const { involvedObject, message = '' } = object as Raw<CoreV1Event>;
      return [{ uid: involvedObject.uid, message }];
    }),
  );
  return (await Promise.all(lists))
    .flatMap((listed) => ('objects' in listed ? listed.objects : []))
    .some(({ uid, message }) => uid === hold.uid && message.includes(` ${hold.finalizer}.`));
}

/** Whether the object got a Warning Event after its deletion began. Some controllers report a failure only in that way. */
export async function wasWarned({ uid, namespace = 'default', deletedAt }: Hold, context: Context): Promise<boolean> {
  if (deletedAt === undefined) return false;
  const selection = { namespace, fieldSelector: 'type=Warning' };
  const listed = await new Evidence(context, FRESH_MS).collect('warnings', EVENTS, selection, (object) => {
    const { involvedObject, series, lastTimestamp, eventTime } = object as Raw<CoreV1Event>;
    return [{ uid: involvedObject.uid, at: Date.parse(series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? '') }];
  });
  return 'objects' in listed && listed.objects.some((each) => each.uid === uid && each.at >= Date.parse(deletedAt));
}

/** An earlier search may name the controller, but only a fresh read says whether it runs. */
export async function controllerState(
  hold: Hold,
  entry: CatalogueEntry | undefined,
  context: Context,
): Promise<ControllerState> {
  const { namespace, finalizer, clues } = hold;
  const query = {
    type: typeOf(hold),
    ...{ namespace, finalizer, entry, manager: clues?.manager, variety: clues?.variety },
    labelValues: clues?.labelValues,
    wroteAt: hold.actedAt,
  };
  const servedAt = Date.parse(hold.actedAt ?? hold.createdAt);
  const fresh = new Evidence(context, FRESH_MS);
  const { state, workload } = await controllerOf(new Evidence(context, SEARCH_MS), query, servedAt);
  if (state === 'Unknown' || (state === 'Running' && (!workload || (await isStillRunning(fresh, workload)))))
    return state;
  return (await controllerOf(fresh, query, servedAt)).state;
}
