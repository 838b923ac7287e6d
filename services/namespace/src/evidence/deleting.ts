import { unlisted } from '@tenure/controller';
import type { Unchecked } from '@tenure/findings';
import { preferredResources, qualifiedPlural, type KubeObject, type Resource } from '@tenure/kube';
import { isDeletable, undiscovered, type Item } from './contents';
import type { Listed, LiveEvidence } from './evidence';

/** These can be large and hold credentials, and no rule needs more of them than their metadata. */
const NEVER_WHOLE = ['secrets', 'configmaps'];

/**
 * The objects of every kind that pass `wanted`, by their metadata. With a namespace only its own are read, and without
 * one those at cluster scope too. A service lists no Secrets.
 */
export async function everyKind(
  evidence: LiveEvidence,
  namespace: string | undefined,
  purpose: string,
  wanted: (object: KubeObject) => boolean,
): Promise<{ items: Item[]; unchecked: Unchecked[] }> {
  const { survey } = evidence.context;
  const discovery = await evidence.discovery();
  const kinds = preferredResources(discovery).filter(
    (type) =>
      isDeletable(type) &&
      (namespace === undefined || type.namespaced) &&
      (survey ?? qualifiedPlural(type) !== 'secrets'),
  );
  const options = { namespace: evidence.scopeOf(namespace), metadataOnly: true };
  const keep = ({ metadata }: KubeObject): KubeObject[] =>
    wanted({ metadata }) ? [{ metadata: { ...metadata, annotations: undefined } }] : [];
  // A command holds these lists for its other rules anyway. A service keeps only what it wants of them.
  const list = (type: Resource): Promise<Listed> =>
    survey ? evidence.tryList(type, options) : evidence.collect(purpose, type, options, keep);
  const answers = await Promise.all(kinds.map(async (type) => ({ type, listed: await list(type) })));
  return {
    items: answers.flatMap(({ type, listed }) =>
      'objects' in listed ? listed.objects.filter(wanted).map((object) => ({ type, object })) : [],
    ),
    unchecked: [
      ...answers.flatMap(({ type, listed }) =>
        'error' in listed && listed.error.reason !== 'KindMissing'
          ? unlisted(type, options.namespace, listed.error)
          : [],
      ),
      ...undiscovered(discovery),
    ],
  };
}

export const deletingObjects = (evidence: LiveEvidence, namespace: string | undefined): ReturnType<typeof everyKind> =>
  everyKind(evidence, namespace, 'deleting', ({ metadata }) => metadata.deletionTimestamp !== undefined);

/**
 * A deleting object with its spec, status and annotations. Only a command reads those, because they may hold
 * credentials and a service's findings go onto the bus.
 */
export async function wholeObject(evidence: LiveEvidence, { type, object }: Item): Promise<KubeObject | undefined> {
  if (!evidence.context.survey || NEVER_WHOLE.includes(qualifiedPlural(type))) return undefined;
  // The items of a list of metadata have another kind, or none.
  if (object.kind === type.kind) return object;
  const { namespace, uid } = object.metadata;
  const options = { namespace: evidence.scopeOf(namespace) };
  const listed = await evidence.collect('whole', type, options, (each) =>
    each.metadata.deletionTimestamp ? [each] : [],
  );
  return 'objects' in listed ? listed.objects.find(({ metadata }) => metadata.uid === uid) : undefined;
}
