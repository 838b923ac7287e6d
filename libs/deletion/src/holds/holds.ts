import { digestOf, type HoldFields } from '@tenure/events';
import { qualifiedPlural, type KubeObject, type Resource, type Served } from '@tenure/kube';
import type { Catalogue } from '../catalogue/catalogue';
import { possibleEffects } from '../catalogue/cost';
import { deletingCase, isWholeName, namesAt } from '../catalogue/deleting';
import { meets, textsAt } from '../catalogue/fields';
import { isLeak, mayLeak } from '../catalogue/leaks';
import { statusWrittenAt } from '../catalogue/managers';
import { objectsNamedIn } from '../catalogue/named-objects';
import type { CatalogueEntry } from '../catalogue/schema';
import { readConditions, type Condition } from '../causes/conditions';
import { cluesOn } from '../controllers/object-clues';
import { conditionsOf, isFault } from './conditions';

const MOST_CONDITIONS = 12;
/** The names of one hold's things have at most this many characters in all. */
const NAMES_LIMIT = 3000;
/** Where a volume, a snapshot's content, and a resource that Crossplane made for a claim name the namespace that they serve. */
const SERVED_NAMESPACE = [
  'spec.claimRef.namespace',
  'spec.volumeSnapshotRef.namespace',
  'spec.volumeGroupSnapshotRef.namespace',
  'metadata.labels[crossplane.io/claim-namespace]',
];

const heldBy = ({ apiVersion, kind, plural }: Resource, { metadata: { name } }: KubeObject): HoldFields['held'] => ({
  apiVersion,
  kind,
  plural,
  name,
});

/**
 * A name such as `queue orders` means one thing only on one server, so the objects that lead to that server count. A name
 * that is shown only in part may be that of another thing, so it claims nothing.
 */
function claimOf(type: Resource, object: KubeObject, entry: CatalogueEntry, things: string[]): string | undefined {
  if (things.length === 0 || !things.every(isWholeName)) return undefined;
  const servers = entry.needs.filter(({ holdsData }) => holdsData);
  const within = entry.uniqueWithin.map(({ field, when }) => (meets(object, when) ? textsAt(object, field) : []));
  return digestOf([qualifiedPlural(type), things, within, objectsNamedIn(servers, object)]);
}

function withinLimit(names: string[]): string[] {
  let length = 0;
  const shown = names.filter((name) => (length += name.length) <= NAMES_LIMIT);
  return shown.length < names.length ? [...shown, `${names.length - shown.length} more that are not named`] : names;
}

function holdOn(type: Resource, object: KubeObject, finalizer: string, entry: CatalogueEntry): HoldFields {
  const { namespace } = object.metadata;
  const leaks = possibleEffects(entry, { whole: object }).filter(isLeak);
  const identity = leaks.length > 0 ? leaks.flatMap((effect) => effect.identity) : entry.forcing.identity;
  const things = namesAt(identity, object);
  const destroys = (deletingCase(entry, object)?.outcome ?? 'destroys') === 'destroys';
  const conditions = conditionsOf(object);
  return {
    held: heldBy(type, object),
    finalizer,
    serves: namespace === undefined ? SERVED_NAMESPACE.flatMap((field) => textsAt(object, field))[0] : undefined,
    things: withinLimit(things),
    claim: claimOf(type, object, entry, things),
    kept: !destroys || leaks.length === 0 || undefined,
    needs: entry.needs
      .filter((need) => objectsNamedIn([need], object).some((each) => namespace && each.namespace === namespace))
      .map(({ resource, hangs, holdsData }) => ({ resource, hangs, holdsData })),
    conditions: conditions.slice(0, MOST_CONDITIONS),
    fault: conditions.find(isFault),
    actedAt: statusWrittenAt(object),
    clues: cluesOn(type, object, finalizer, entry),
  };
}

/** The holds that these finalizers are on a whole object. A finalizer that cannot leak anything is none. */
export const holdsOn = (catalogue: Catalogue, type: Resource, object: KubeObject, finalizers: string[]): HoldFields[] =>
  finalizers.flatMap((finalizer) => {
    const entry = catalogue.entryFor(type, finalizer);
    return entry && mayLeak(entry) ? [holdOn(type, object, finalizer, entry)] : [];
  });

/** The holds that a Terminating namespace's conditions show on kinds that cannot be read. */
export function holdsInNamespace(
  catalogue: Catalogue,
  type: Resource,
  namespace: KubeObject & { status?: { conditions?: Condition[] } },
  unread: (Resource & Pick<Served, 'categories'>)[],
): HoldFields[] {
  const { remaining, finalizers } = readConditions(namespace.status?.conditions ?? []);
  const present = unread.filter((each) => remaining.has(qualifiedPlural(each)));
  return [...finalizers].flatMap(([finalizer, unreadCount]) => {
    const unreadKinds = present
      .filter((each) =>
        catalogue.entriesOn(each).some((on) => on === catalogue.entryFor(each, finalizer) && mayLeak(on)),
      )
      .map(qualifiedPlural);
    const serves = namespace.metadata.name;
    return unreadKinds.length > 0
      ? [{ held: heldBy(type, namespace), finalizer, unreadKinds, unreadCount, serves, things: [] }]
      : [];
  });
}

/** Those of `finalizers` that are known to belong to another controller than `finalizer` does. */
export function otherControllers(
  catalogue: Catalogue,
  type: Resource,
  finalizer: string,
  finalizers: string[],
): string[] {
  const controllerOf = (name: string): string | undefined => catalogue.entryFor(type, name)?.controller.name;
  return finalizers.filter((each) => ![undefined, controllerOf(finalizer)].includes(controllerOf(each)));
}
