// Which objects a whole object refers to, by convention. The object that it names may be gone, so only the field can say
// what kind that was.
import { uniqueBy } from '@tenure/findings';
import { groupOf, isNamespaceName, keyOf, qualifiedPlural, type ObjectId, type Resource } from '@tenure/kube';
import { hasName } from '../logs/errors';
import { isPod, type Item } from '../read/item';
import { namesOf, OUTPUT, stated, stemOf, type Name } from '../read/names';

export interface Reference {
  type: Resource;
  id: ObjectId;
  /** Where else the object may be. A field `namespace` beside a name may mean something else. */
  alsoIn: string | undefined;
  /** The field that holds it. Not set if only an error names it. */
  field: string | undefined;
  /** Whether one of the controller's errors says that it was not found. */
  blamed: boolean;
}

const MOST_REFERENCES = 20;
const OBJECT_NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;
const IS_REF = /(Refs?|References?)$/;
/** What lies under these fields describes other objects, such as the Pods that the controller makes. */
const OF_OTHERS =
  /\.(\w*[tT]emplates?|values|manifests?|patches|podSpec|inventory|history|conditions|atProvider)(\.|$)|^metadata/;
/** A text under any other field that ends in `Secret`, such as `clientSecret`, may be the credential itself. */
const SECRET_NAME =
  /secret(Name|Ref)s?$|(credentials?|existing|pull|tls|ssl|certs?|certificate|config|users?)Secrets?$/i;
const NOT_FOUND = /not ?found|does ?n[o']t exist|no such|missing|(cannot|could ?n[o']t|failed to|unable to) find/i;
/** The API server's words for a missing object, and those of controller-runtime's cache. */
const API_NOT_FOUND = /([A-Za-z][\w.-]*) \\*"([a-z0-9][-a-z0-9.]*)\\*" not found/g;

function coreKindOf({ key, isMapping }: Name): string | undefined {
  if (isMapping ? /secrets?$/.test(stemOf(key)) : SECRET_NAME.test(key)) return 'Secret';
  if (/configmaps?$/.test(stemOf(key))) return 'ConfigMap';
  if (stemOf(key) === 'serviceaccount') return 'ServiceAccount';
  return /^node(Name|Ref)$/.test(key) ? 'Node' : undefined;
}

/** The only one of these that passes the first test which any passes. Two that fit equally well name no kind. */
function theOnly<T>(all: T[], ...tests: ((each: T) => boolean)[]): T | undefined {
  const passed = tests.map((test) => all.filter(test)).find(({ length }) => length > 0);
  return passed?.length === 1 ? passed[0] : undefined;
}

const isIn = (group: string) => (type: Resource) => groupOf(type.apiVersion) === group;

/** The kind that a field names. A field with no group names a kind of its own object's group, or of one above that. */
function kindNamedBy(name: Name, own: string, kinds: Resource[]): Resource | undefined {
  const isAbove = (type: Resource): boolean => own.endsWith(`.${groupOf(type.apiVersion)}`);
  const [kind, version] = [stated(name, 'kind'), stated(name, 'apiVersion')];
  const group = version === undefined ? (stated(name, 'apiGroup') ?? stated(name, 'group')) : groupOf(version);
  if (kind !== undefined) {
    const namesakes = IS_REF.test(name.key) ? kinds.filter((type) => type.kind === kind) : [];
    return group === undefined
      ? theOnly(namesakes, isIn(own), isAbove, isIn(''), () => true)
      : theOnly(namesakes, isIn(group));
  }
  const core = coreKindOf(name);
  if (core) return kinds.find((type) => type.kind === core && isIn('')(type));
  const stem = stemOf(name.key);
  if (!IS_REF.test(name.key) || stem.length < 4) return undefined;
  const exact = kinds.filter((type) => type.kind.toLowerCase() === stem);
  const ending = kinds.filter((type) => type.kind.toLowerCase().endsWith(stem));
  return theOnly(exact, isIn(own), isAbove) ?? theOnly(ending, isIn(own));
}

function namespaceNamedBy(name: Name): string | undefined {
  const sibling = name.beside[`${name.key.replace(/Name$/, '')}Namespace`] ?? name.beside.namespace;
  return typeof sibling === 'string' && sibling !== '' ? sibling : undefined;
}

/**
 * Whether the controller is likely to need what a field names. An output, an optional source and a pointer back to a
 * claim or an owner, which has a UID, often go first in a healthy deletion.
 */
const isNeeded = (name: Name, type: Resource): boolean =>
  !OUTPUT.test(name.key) &&
  !/^connectionSecret/.test(name.key) &&
  !OF_OTHERS.test(name.field) &&
  name.beside.optional !== true &&
  !(name.isMapping && 'uid' in name.beside) &&
  (type.kind !== 'Node' || name.key === 'nodeName');

/**
 * The objects that `item` needs by convention, and those that `errors` say were not found. `kinds` has each kind that
 * the cluster serves, once.
 */
export function referencesOf(item: Item, kinds: Resource[], errors: string[]): Reference[] {
  const { metadata } = item.object;
  const names = namesOf(item.object).filter(({ value }) => OBJECT_NAME.test(value));
  const complaints = errors.filter((each) => NOT_FOUND.test(each));
  const own = groupOf(item.type.apiVersion);
  const reference = (type: Resource, name: string, named: Name | undefined, blamed: boolean): Reference[] => {
    const namespace = type.namespaced ? ((named && namespaceNamedBy(named)) ?? metadata.namespace) : undefined;
    const isItself = type.kind === item.type.kind && name === metadata.name && namespace === metadata.namespace;
    if (isItself || (type.namespaced && !isNamespaceName(namespace ?? ''))) return [];
    const isLoose =
      named && !named.isMapping && namespace === named.beside.namespace && namespace !== metadata.namespace;
    return [
      { type, id: { name, namespace }, alsoIn: isLoose ? metadata.namespace : undefined, field: named?.field, blamed },
    ];
  };

  const fromErrors = complaints
    .flatMap((each) => [...each.matchAll(API_NOT_FOUND)])
    .flatMap(([, word = '', name = '']) => {
      const spellings = (type: Resource): string[] => [
        ...[qualifiedPlural(type), type.kind.toLowerCase()],
        `${type.kind.toLowerCase()}.${groupOf(type.apiVersion)}`,
      ];
      const fitting = kinds.filter((type) => spellings(type).includes(word.toLowerCase()));
      const type = theOnly(fitting, isIn(''), isIn(own), () => true);
      const namesakes = names.filter(({ value }) => value === name);
      const named = namesakes.find((each) => kindNamedBy(each, own, kinds) === type) ?? namesakes[0];
      // An error does not say in which namespace the controller looked. A name that is made from the object's is beside it.
      const isPlaced = named !== undefined || !type?.namespaced || name.startsWith(`${metadata.name}-`);
      return type && isPlaced ? reference(type, name, named, true) : [];
    });
  const fromFields = names.flatMap((name) => {
    const type = kindNamedBy(name, own, kinds);
    if (!type || !isNeeded(name, type) || (isPod(item.type) && type.kind !== 'Node')) return [];
    const isBlamedBy = (error: string): boolean =>
      hasName(error, name.value) && error.toLowerCase().replace(/[ _-]/g, '').includes(type.kind.toLowerCase());
    return reference(type, name.value, name, complaints.some(isBlamedBy));
  });
  return uniqueBy([...fromErrors, ...fromFields], ({ type, id }) => `${qualifiedPlural(type)} ${keyOf(id)}`).slice(
    0,
    MOST_REFERENCES,
  );
}
