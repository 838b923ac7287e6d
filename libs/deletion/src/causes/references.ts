// Reads what has become of the objects that a held object refers to, and which objects refer to it.
import { describeRef, fact, refTo, type LabelledFact, type ObjectRef } from '@tenure/findings';
import { groupOf, keyOf, preferredResources, type Resource } from '@tenure/kube';
import { someOf } from '@tenure/text';
import { domainOf, isInDomain } from '../controllers/clues';
import { isCustom } from '../forecast/marks';
import { itemNamed } from '../read/contents';
import type { Evidence } from '../read/evidence';
import { finderBy, oncePerList } from '../read/group-by';
import { isDeleting, type Item } from '../read/item';
import { fitsKind, namesOf, stated } from '../read/names';
import { referencesOf } from './reference-fields';

const MOST_KINDS = 30;
const MOST_NAMES = 100;

/** A referenced object that is not in good order. */
export interface Lost {
  object: ObjectRef;
  field: string | undefined;
  state: 'gone' | 'deleting' | 'unknown';
  /** Whether the catalogue or an error of the controller says that the deletion needs it. */
  needed: boolean;
}

const servedKinds = oncePerList(preferredResources);

/** The item's object must be whole. `errors` are what the controller has said about it. */
export async function lostReferences(evidence: Evidence, item: Item, errors: string[]): Promise<Lost[]> {
  const references = referencesOf(item, servedKinds(await evidence.discovery()), errors);
  const lost = references.map(async ({ type, id, alsoIn, field, blamed }): Promise<Lost[]> => {
    const found = await itemNamed(evidence, type, id);
    const elsewhere = alsoIn === undefined ? [] : await itemNamed(evidence, type, { ...id, namespace: alsoIn });
    if ([...(found ?? []), ...(elsewhere ?? [])].some((each) => !isDeleting(each))) return [];
    const state = !found ? 'unknown' : found.length === 0 ? 'gone' : 'deleting';
    return [{ object: refTo(type, id), field, state, needed: blamed && state === 'gone' }];
  });
  return (await Promise.all(lost)).flat();
}

export function describeLost(lost: Lost[]): LabelledFact[] {
  const named = (state: Lost['state']): string[] =>
    lost
      .filter((each) => each.state === state)
      .map(({ object, field }) => `${describeRef(object)}${field ? ` (${field})` : ''}`);
  const say = (state: Lost['state'], one: string, many: string): LabelledFact[] => {
    const names = named(state);
    return names.length > 0
      ? [fact('refers', `The object refers to ${someOf(names, 3)}, which ${names.length > 1 ? many : one}.`)]
      : [];
  };
  return [
    ...say('gone', 'does not exist', 'do not exist'),
    ...say('deleting', 'is being deleted', 'are being deleted'),
    ...say('unknown', 'could not be checked', 'could not be checked'),
  ];
}

interface Mention {
  /** `NAMESPACE/NAME`, or the name alone if a cluster-wide object gives no namespace. */
  target: string;
  name: string;
  key: string;
  kind: string | undefined;
  by: Item['object'];
}

const mentionsOf = finderBy<Mention>(({ target, name }) => new Set([target, name]));

async function mentionsIn(evidence: Evidence, type: Resource, within: string | undefined): Promise<Mention[]> {
  const namespace = type.namespaced ? evidence.scopeOf(within) : undefined;
  const listed = await evidence.collect('mentions', type, { namespace }, (object) => {
    const by = { metadata: { ...object.metadata, annotations: undefined, managedFields: undefined } };
    return namesOf(object)
      .filter(({ field, value }) => field.startsWith('spec') && /^[a-z0-9][-a-z0-9.]{0,252}$/.test(value))
      .slice(0, MOST_NAMES)
      .map((each) => ({
        target: keyOf({ name: each.value, namespace: stated(each, 'namespace') ?? object.metadata.namespace }),
        ...{ name: each.value, key: each.key, kind: stated(each, 'kind'), by },
      }));
  });
  return 'objects' in listed ? listed.objects : [];
}

/** The objects that name this one in their spec, among the kinds of its own API group and of its finalizer's domain. */
export async function referringTo(
  evidence: Evidence,
  { type, object: { metadata } }: Item,
  finalizer: string,
): Promise<Item[]> {
  const [own, domain] = [groupOf(type.apiVersion), domainOf(finalizer)];
  const related = servedKinds(await evidence.discovery())
    .filter((each) => isCustom(each) && each.verbs.includes('list'))
    .filter(({ apiVersion }) => groupOf(apiVersion) === own || isInDomain(groupOf(apiVersion), domain));
  const found = related.slice(0, MOST_KINDS).map(async (kind) => {
    const target = keyOf(metadata);
    const naming = mentionsOf(await mentionsIn(evidence, kind, metadata.namespace), target)
      .filter((each) => each.by.metadata.uid !== metadata.uid && fitsKind(each.key, each.kind, type.kind))
      .map(({ by }) => by);
    return [...new Set(naming)].map((object) => ({ type: kind, object }));
  });
  return (await Promise.all(found)).flat();
}
