import type { Unchecked } from '@tenure/findings';
import { qualifiedPlural, type KubeObject, type Resource } from '@tenure/kube';
import type { Evidence, Listed } from './evidence';
import { gapsIn, listEveryKind } from './every-kind';
import { finderBy } from './group-by';
import type { Item } from './item';

/** These can be large and hold credentials, and no rule needs more of them than their metadata. */
export const NEVER_WHOLE = ['secrets', 'configmaps'];

/**
 * The objects of every kind that pass `wanted`, by their metadata. With a namespace only its own are read, and without
 * one those at cluster scope too. `isOfInterest` narrows the kinds.
 */
export async function objectsWhere(
  evidence: Evidence,
  namespace: string | undefined,
  purpose: string,
  wanted: (object: KubeObject) => boolean,
  isOfInterest: (type: Resource) => boolean = () => true,
): Promise<{ items: Item[]; unchecked: Unchecked[] }> {
  const options = { namespace: evidence.scopeOf(namespace), metadataOnly: true };
  const keep = ({ metadata }: KubeObject): KubeObject[] =>
    wanted({ metadata }) ? [{ metadata: { ...metadata, annotations: undefined } }] : [];
  // A command holds these lists for its other rules anyway. A service keeps only what it wants of them.
  const list = (type: Resource): Promise<Listed> =>
    evidence.context.policy.looksOnce
      ? evidence.tryList(type, options)
      : evidence.collect(purpose, type, options, keep);
  const all = await listEveryKind(
    evidence,
    (type) => (namespace === undefined || type.namespaced) && isOfInterest(type),
    list,
  );
  return { items: all.items.filter(({ object }) => wanted(object)), unchecked: gapsIn(all, options.namespace) };
}

export const deletingObjects = (evidence: Evidence, namespace: string | undefined): ReturnType<typeof objectsWhere> =>
  objectsWhere(evidence, namespace, 'deleting', ({ metadata }) => metadata.deletionTimestamp !== undefined);

const withUid = finderBy<KubeObject>(({ metadata }) => [metadata.uid]);

/**
 * A deleting object with its spec, status and annotations. Only a command reads those, because they may hold
 * credentials and a service's findings go onto the bus.
 */
export async function wholeObject(evidence: Evidence, { type, object }: Item): Promise<KubeObject | undefined> {
  if (!evidence.context.policy.readsSensitive || NEVER_WHOLE.includes(qualifiedPlural(type))) return undefined;
  // The items of a list of metadata have another kind, or none.
  if (object.kind === type.kind) return object;
  const { namespace, uid } = object.metadata;
  const options = { namespace: evidence.scopeOf(namespace) };
  const listed = await evidence.collect('whole', type, options, (each) =>
    each.metadata.deletionTimestamp ? [each] : [],
  );
  return 'objects' in listed ? withUid(listed.objects, uid)[0] : undefined;
}

/** Each costs a request, and a report shows only the first few of a kind. */
const MOST_LIVE = 100;

/** Like `wholeObject`, for an object that may be live. */
export async function liveObject(evidence: Evidence, { type, object }: Item): Promise<KubeObject | undefined> {
  const { uid, name, namespace } = object.metadata;
  if (!evidence.context.policy.readsSensitive || !(await evidence.isAmongFirst(MOST_LIVE, 'live', uid)))
    return undefined;
  const metadataOnly = NEVER_WHOLE.includes(qualifiedPlural(type));
  const options = { namespace, fieldSelector: `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`, metadataOnly };
  const listed = await evidence.collect('live', type, options, (each) => [each]);
  return 'objects' in listed ? listed.objects.find(({ metadata }) => metadata.uid === uid) : undefined;
}
