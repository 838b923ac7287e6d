// What a deletion destroys, and what it leaves behind.
import type { Identity } from '@tenure/events';
import { kubectl, next, objectId, refTo, uniqueBy, type NextStep } from '@tenure/findings';
import { command, sentences, someOf } from '@tenure/text';
import { deletingCase, mayGuard, namesAt } from '../../catalogue/deleting';
import { describeReferences, RETAINED_VOLUMES, type Referrer } from '../../causes/referrers';
import { removeOwners } from '../../causes/removals';
import { groupBy } from '../../read/group-by';
import { describeItem, finalizersOf, isOneOf, refOf, type Item } from '../../read/item';
import { BLIND_SPOTS } from '../blind-spots';
import type { Hold, NamespaceFacts, StoredVolume } from '../facts';
import { HELM_RELEASE, isContainer, isHelmRecord } from '../marks';
import type { Consequence, Risk } from '../types';

export interface Consequences {
  destroys: Consequence[];
  leaves: Consequence[];
}

const DATA_KINDS = ['persistentvolumeclaims', 'persistentvolumes', 'statefulsets.apps', 'secrets'];

const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
const lookAt = ({ type, object }: Item): string => kubectl('describe', type, object.metadata);

/** What the controllers of one object's finalizers do when it is deleted. */
function ofHolds(item: Item, holds: Hold[]): Consequences {
  const judged = holds.map(({ finalizer, entry }) => {
    const known = deletingCase(entry, item.object);
    const names = someOf(namesAt(known?.identity ?? entry?.forcing.identity ?? [], item.object));
    const keeper = entry?.controller.name ?? `the controller of ${finalizer}`;
    const words = known ? capitalized(known.effect) : `May delete what ${keeper} manages for this object`;
    const outcome = known?.outcome ?? (mayGuard(entry) ? 'destroys' : 'nothing');
    return { outcome, certain: known !== undefined, message: `${words}${names && `: ${names}`}.` };
  });
  const listed = (outcome: string, step: NextStep): Consequence[] =>
    uniqueBy(
      judged.filter((each) => each.outcome === outcome),
      ({ message }) => message,
    ).map(({ message, certain }) => ({ object: refOf(item), message, certain, harmless: true, steps: [step] }));
  return {
    destroys: listed(
      'destroys',
      next.reads('Save what is still wanted before you delete the namespace. Look at the object.', lookAt(item)),
    ),
    leaves: listed(
      'keeps',
      next.reads('Note what stays, so that you can delete it by hand if it is no longer wanted.', lookAt(item)),
    ),
  };
}

/** An object elsewhere that points into the namespace. */
export function referrerRisk(referrer: Referrer, object: Identity, name: string): Risk {
  const references = referrer.references(object).filter(({ namespace }) => namespace === name);
  const evidence = describeReferences(references);
  return {
    object: refTo(referrer.kind, object),
    harmless: referrer.severity === 'info',
    message: sentences(...evidence.map(({ text }) => text)),
    evidence,
    steps: [
      referrer.removal(object, [name])(
        `Keep namespace ${name} while this object is needed. Only if the namespace will not come back`,
      ),
    ],
  };
}

const volumesOf = ({ volumes, namespace }: NamespaceFacts): StoredVolume[] =>
  volumes.filter(({ volume }) => volume.claim?.namespace === namespace.metadata.name);

function ofVolumes(facts: NamespaceFacts): Consequences {
  const { name } = facts.namespace.metadata;
  const own = volumesOf(facts);
  const byClaim = groupBy(own, ({ volume }) => [volume.claim?.name]);
  const destroys = facts.items.flatMap((item): Consequence[] => {
    if (!isOneOf(item, 'persistentvolumeclaims')) return [];
    const { uid, name: claimName } = item.object.metadata;
    const bound = byClaim.get(claimName)?.find(({ volume }) => (volume.claim?.uid ?? uid) === uid)?.volume;
    const isUnread = facts.unchecked.some(({ what }) => what === 'persistentvolumes');
    if (bound ? bound.retained : !isUnread) return [];
    const message = bound
      ? `Deletes volume ${bound.name}, with its data.`
      : 'May delete its volume, with its data, unless the reclaim policy is Retain.';
    const steps = [
      next.reads(
        'Save the data that is still wanted before you delete the namespace. Look at the claim.',
        lookAt(item),
      ),
    ];
    return [{ object: refOf(item), message, steps, certain: !isUnread, harmless: true }];
  });
  const retained = own.filter(({ volume }) => RETAINED_VOLUMES.references(volume).length > 0);
  return {
    destroys,
    leaves: retained.map(({ volume }) => ({ ...referrerRisk(RETAINED_VOLUMES, volume, name), certain: true })),
  };
}

/** Whether deleting it may destroy data, or something outside the cluster. */
export const mayHoldData = (item: Item): boolean =>
  isContainer(item) || finalizersOf(item).length > 0 || isOneOf(item, ...DATA_KINDS);

/** `helm uninstall` deletes all of a release at once, so it is advised only if that loses no data and spoils no order. */
function helmStep(release: string, outside: Item[], name: string, isOrdered: boolean): NextStep {
  const helm = (...verb: string[]): string => command('helm', ...verb, release, '-n', name);
  const precious = someOf(outside.filter(mayHoldData).map(describeItem), 3);
  if (!precious && !isOrdered)
    return next.destroys(
      "Unless others rely on the release's objects, uninstall the release first.",
      helm('uninstall'),
    );
  const why = precious
    ? `that would also delete ${precious}, which may hold data or other objects`
    : 'that would delete its objects in the wrong order';
  return next.reads(
    `Do not uninstall Helm release ${release}: ${why}. Save the list of the release's objects now. Once the namespace is gone, delete those that nobody needs.`,
    helm('get', 'manifest'),
  );
}

/** Helm's record of a release goes with the namespace, and nothing then removes the release's objects elsewhere. */
function helmLeftovers({ helmObjects, namespace }: NamespaceFacts, ordered: Item[]): Consequence[] {
  const orderedReleases = new Set(ordered.map(({ object }) => object.metadata.annotations?.[HELM_RELEASE]));
  return [...groupBy(helmObjects, ({ release }) => [release])].flatMap(([release, own]) => {
    const outside = own.map(({ item }) => item);
    const steps = [helmStep(release, outside, namespace.metadata.name, orderedReleases.has(release))];
    const message = `This object belongs to Helm release ${release}, whose record is deleted with the namespace. The object stays, and Helm then refuses to install the chart in another namespace.`;
    return outside.map((item) => ({ object: refOf(item), message, steps, certain: true }));
  });
}

/** An owned Namespace or CRD is a break. */
function ofOwned({ owned, namespace }: NamespaceFacts): Consequence[] {
  return owned
    .filter(({ item }) => !isContainer(item))
    .map(({ item, holds }) => ({
      object: refOf(item),
      message: sentences(
        `Namespace ${namespace.metadata.name} owns this object, so the garbage collector deletes it too.`,
        holds.some(({ entry }) => mayGuard(entry)) &&
          'Its controller may then delete the resources that it manages for the object.',
      ),
      steps: [next.leaves('To keep this object, remove its ownerReference.', removeOwners(item))],
      certain: true,
      harmless: true,
    }));
}

/** The caller may not search the cluster for these releases' objects. */
function unsearchedReleases({ items, blindSpots, namespace }: NamespaceFacts): Consequence[] {
  if (!blindSpots.includes(BLIND_SPOTS.helm)) return [];
  const releaseOf = ({ object }: Item): string => object.metadata.labels?.name ?? '';
  return uniqueBy(items.filter(isHelmRecord), releaseOf).map((item) => ({
    object: refOf(item),
    message: `This Secret is the record of Helm release ${releaseOf(item)}, whose objects outside the namespace may stay.`,
    steps: [
      next.reads(
        'See whether the release has objects outside the namespace.',
        command('helm', 'get', 'manifest', releaseOf(item), '-n', namespace.metadata.name),
      ),
    ],
    certain: false,
    harmless: true,
  }));
}

/** `ordered` are the objects that go before the namespace, and whatever those need. */
export function consequencesOf(facts: NamespaceFacts, ordered: Item[]): Consequences {
  const { name } = facts.namespace.metadata;
  const holds = groupBy([...facts.holds, ...facts.continuations.flatMap((each) => each.holds)], ({ item }) => [item]);
  const parts = [...[...holds].map(([item, own]) => ofHolds(item, own)), ofVolumes(facts)];
  const takenAlong = new Set([
    ...facts.deployers.flatMap(({ prunes, otherCluster, deployed = [] }) =>
      prunes && !otherCluster ? deployed.map(objectId) : [],
    ),
    ...facts.owned.map(({ item }) => objectId(refOf(item))),
  ]);
  const dangling = facts.referrers
    .filter(({ referrer }) => !referrer.served)
    .map(({ referrer, object }) => ({ ...referrerRisk(referrer, object, name), certain: true }));
  return {
    destroys: [...parts.flatMap(({ destroys }) => destroys), ...ofOwned(facts)],
    leaves: [
      ...parts.flatMap(({ leaves }) => leaves),
      ...helmLeftovers(facts, ordered),
      ...unsearchedReleases(facts),
      ...dangling,
    ].filter(({ object }) => object.namespace === name || !takenAlong.has(objectId(object))),
  };
}
