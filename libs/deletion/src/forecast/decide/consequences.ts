// What a deletion destroys, and what it leaves behind.
import type { Identity } from '@tenure/events';
import { kubectl, next, objectId, refTo, uniqueBy, type NextStep } from '@tenure/findings';
import { command, sentences, someOf } from '@tenure/text';
import { deletingCase, mayGuard, namesAt } from '../../catalogue/deleting';
import { describeReferences, RETAINED_VOLUMES, type Referrer } from '../../causes/referrers';
import { groupBy } from '../../read/group-by';
import { describeItem, isOneOf, refOf, type Item } from '../../read/item';
import { BLIND_SPOTS } from '../blind-spots';
import type { Hold, NamespaceFacts, StoredVolume } from '../facts';
import { isHelmRecord } from '../marks';
import type { Consequence, Risk } from '../types';

export interface Consequences {
  destroys: Consequence[];
  leaves: Consequence[];
}

const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
const lookAt = ({ type, object }: Item): string => kubectl('describe', type, object.metadata);

/** What the controllers of one object's finalizers do when it is deleted. */
function ofHolds(item: Item, holds: Hold[]): Consequences {
  const judged = holds.map(({ finalizer, entry }) => {
    const known = deletingCase(entry, item.object);
    const names = someOf(namesAt(known?.identity ?? entry?.forcing.identity ?? [], item.object));
    const keeper = entry?.controller.name ?? `the controller of ${finalizer}`;
    const words = known ? capitalized(known.effect) : `May delete what ${keeper} keeps for it`;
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
    steps: [referrer.removal(object, [name])(`Keep ${name} while this is needed. Only if ${name} is going for good`)],
  };
}

export const volumesOf = ({ volumes, namespace }: NamespaceFacts): StoredVolume[] =>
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

/** Helm's record of a release goes with the namespace, and nothing then removes the release's objects elsewhere. */
function helmLeftovers({ helmObjects, namespace }: NamespaceFacts): Consequence[] {
  const { name } = namespace.metadata;
  const byRelease = groupBy(helmObjects, ({ release }) => [release]);
  return helmObjects.map(({ release, item }) => {
    const definitions = (byRelease.get(release) ?? [])
      .map((each) => each.item)
      .filter(({ type }) => ['CustomResourceDefinition', 'Namespace'].includes(type.kind));
    const step =
      definitions.length > 0
        ? next.reads(
            `Uninstalling the release would also delete ${someOf(definitions.map(describeItem), 3)}, with every object of those kinds or in those namespaces. See what the release holds.`,
            command('helm', 'get', 'manifest', release, '-n', name),
          )
        : next.destroys(
            "Unless others rely on the release's objects, uninstall the release first.",
            command('helm', 'uninstall', release, '-n', name),
          );
    const message = `This object belongs to Helm release ${release}, whose record is deleted with the namespace. The object stays, and Helm then refuses to install the chart in another namespace.`;
    return { object: refOf(item), message, steps: [step], certain: true };
  });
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

export function consequencesOf(facts: NamespaceFacts): Consequences {
  const { name } = facts.namespace.metadata;
  const holds = groupBy([...facts.holds, ...facts.continuations.flatMap((each) => each.holds)], ({ item }) => [item]);
  const parts = [...[...holds].map(([item, own]) => ofHolds(item, own)), ofVolumes(facts)];
  const pruned = new Set(
    facts.deployers.flatMap(({ prunes, otherCluster, deployed = [] }) =>
      prunes && !otherCluster ? deployed.map(objectId) : [],
    ),
  );
  const dangling = facts.referrers
    .filter(({ referrer }) => !referrer.served)
    .map(({ referrer, object }) => ({ ...referrerRisk(referrer, object, name), certain: true }));
  return {
    destroys: parts.flatMap(({ destroys }) => destroys),
    leaves: [
      ...parts.flatMap(({ leaves }) => leaves),
      ...helmLeftovers(facts),
      ...unsearchedReleases(facts),
      ...dangling,
    ].filter(({ object }) => object.namespace === name || !pruned.has(objectId(object))),
  };
}
