// The other objects on which a finalizer's removal depends, by the catalogue.
import { Definitions } from '@tenure/events';
import { refTo, uniqueBy, type ObjectRef } from '@tenure/findings';
import { groupOf, qualifiedPlural, resolveType, type KubeObject, type Resource } from '@tenure/kube';
import { matchesGlob } from '@tenure/text';
import { itemNamed, itemsOf } from '../read/contents';
import { isDeleting, type Item } from '../read/item';
import { objectsWhere } from '../read/deleting';
import { finderBy, groupBy } from '../read/group-by';
import type { Evidence } from '../read/evidence';
import type { CatalogueEntry } from '../catalogue/schema';
import { meets, textsAt } from '../catalogue/fields';
import { hangsWithout, listedAt, objectsNamedIn } from '../catalogue/named-objects';

const DEFINITION_CLEANUP = 'customresourcecleanup.apiextensions.k8s.io';
export const FOREGROUND = 'foregroundDeletion';

type Rule = CatalogueEntry['waitsFor'][number];

const typeOf = async (evidence: Evidence, resource: string): Promise<Resource | undefined> =>
  resolveType(await evidence.discovery(), resource);

export async function ownedBy(evidence: Evidence, { object: { metadata } }: Item): Promise<Item[]> {
  const scope = evidence.scopeOf(metadata.namespace);
  const byOwner = await evidence.context.lists.once(`owners ${scope ?? ''}`, evidence.maxAgeMs, async () => {
    const { items } = await objectsWhere(
      evidence,
      scope,
      'owned',
      (each) => each.metadata.ownerReferences !== undefined,
    );
    return groupBy(items, ({ object }) => (object.metadata.ownerReferences ?? []).map(({ uid }) => uid));
  });
  return byOwner.get(metadata.uid) ?? [];
}

const thatName = finderBy<{ names: string[] }>(({ names }) => new Set(names));

/** The objects of the rule's kind that name the held object in the rule's field. */
async function naming(
  evidence: Evidence,
  { object }: Item,
  whole: KubeObject | undefined,
  { resource, field, when, anyNamespace, among }: Extract<Rule, { field: string }>,
): Promise<Item[]> {
  const type = await typeOf(evidence, resource);
  if (!type) return [];
  const { name, namespace: home } = object.metadata;
  const others = anyNamespace ? (among ? textsAt(whole, among) : ['*']) : [];
  const listIn = (namespace: string | undefined) =>
    evidence.collect(`naming ${field} ${JSON.stringify(when)}`, type, { namespace }, (each) =>
      meets(each, when)
        ? [{ names: textsAt(each, field), object: { metadata: { ...each.metadata, annotations: undefined } } }]
        : [],
    );
  // Someone who may not list across the cluster still sees those beside the object.
  const everywhere = others.length > 0 ? await listIn(undefined) : undefined;
  const listed =
    everywhere && 'objects' in everywhere
      ? everywhere
      : await listIn(type.namespaced ? evidence.scopeOf(home) : undefined);
  const counts = (namespace: string | undefined): boolean =>
    !home || !namespace || namespace === home || others.some((pattern) => matchesGlob(pattern, namespace));
  return ('objects' in listed ? thatName(listed.objects, name) : [])
    .filter(({ object: { metadata } }) => counts(metadata.namespace))
    .map((each) => ({ type, object: each.object }));
}

/** The garbage collector waits only for a dependent whose reference to the owner has `blockOwnerDeletion`. */
const blocks = ({ object }: Item, owner: Item): boolean =>
  (object.metadata.ownerReferences ?? []).some(
    ({ uid, blockOwnerDeletion }) => uid === owner.object.metadata.uid && blockOwnerDeletion,
  );

/** The objects that must go before the finalizer is removed, as far as they could be read. */
export async function dependentsOf(
  evidence: Evidence,
  item: Item,
  whole: KubeObject | undefined,
  finalizer: string,
  entry: CatalogueEntry | undefined,
): Promise<Item[]> {
  if (finalizer === DEFINITION_CLEANUP && qualifiedPlural(item.type) === qualifiedPlural(Definitions)) {
    const type = await typeOf(evidence, item.object.metadata.name);
    return (type && (await itemsOf(evidence, type, undefined))) ?? [];
  }
  const follow = async (rule: Rule): Promise<(Item[] | undefined)[]> => {
    if ('owned' in rule) return rule.owned ? [await ownedBy(evidence, item)] : [];
    if ('field' in rule) return [await naming(evidence, item, whole, rule)];
    if (!whole) return [];
    if ('name' in rule) {
      const type = await typeOf(evidence, rule.resource);
      return Promise.all(objectsNamedIn([rule], whole).map((id) => itemNamed(evidence, type, id)));
    }
    // The list may be of another cluster, so a live object of the same name proves nothing.
    const { resources } = await evidence.discovery();
    return Promise.all(
      listedAt(whole, rule.listed).map(async ({ group, kind, ...id }) => {
        const type = resources.find((each) => each.kind === kind && groupOf(each.apiVersion) === group);
        return (await itemNamed(evidence, type, id))?.filter(({ object }) => object.metadata.deletionTimestamp);
      }),
    );
  };
  // A rule with tests that cannot be made is left out, so that nothing is blamed on a guess.
  const rules = (entry?.waitsFor ?? []).filter(({ onlyIf }) => onlyIf.length === 0 || (whole && meets(whole, onlyIf)));
  const found = await Promise.all(
    rules.map(async (rule) =>
      (await follow(rule)).flatMap((items) => items ?? []).filter((each) => !rule.onlyDeleting || isDeleting(each)),
    ),
  );
  return uniqueBy(found.flat(), ({ object }) => object.metadata.uid).filter(
    (each) => finalizer !== FOREGROUND || blocks(each, item),
  );
}

/** The objects that the controller needs in order to finish, and that are certainly gone. */
export async function missingNeeds(evidence: Evidence, whole: KubeObject, entry: CatalogueEntry): Promise<ObjectRef[]> {
  const missing = await Promise.all(
    hangsWithout(entry, whole).map(async ({ resource, name, namespace }) => {
      const type = await typeOf(evidence, resource);
      const id = { name, namespace: type?.namespaced ? namespace : undefined };
      return type && (await itemNamed(evidence, type, id))?.length === 0 ? refTo(type, id) : [];
    }),
  );
  return missing.flat();
}
