import { lookUp } from '@tenure/errors';
import { describeRef, objectId, refTo, type ObjectRef } from '@tenure/findings';
import { groupOf, qualifiedPlural, type KubeObject, type ObjectId } from '@tenure/kube';
import { deletingCase } from '../../catalogue/deleting';
import { meets, textsAt } from '../../catalogue/fields';
import { listedAt } from '../../catalogue/named-objects';
import type { CatalogueEntry } from '../../catalogue/schema';
import type { EveryKind } from '../../read/every-kind';
import { groupBy } from '../../read/group-by';
import { isDeleting, refOf, type Item } from '../../read/item';
import type { Deployer, Hold } from '../facts';
import { isCustom, keeperOf, refIn } from '../marks';
import { BLIND_SPOTS } from '../blind-spots';
import type { Gatherer } from './gatherer';
import { fromFluxId, usualInventory } from './usual-inventory';

type Deploys = NonNullable<CatalogueEntry['deploys']>;

/** What a deployer itself lists as deployed. Gives nothing if that does not tell. */
export function listedByDeployer(object: KubeObject, { listed, fluxIds, emptyWhen }: Deploys): ObjectRef[] | undefined {
  const refs = [
    ...(listed ? listedAt(object, listed) : []).map(({ group, kind, namespace, name }) =>
      refIn(group, kind, namespace, name),
    ),
    ...(fluxIds ? textsAt(object, fluxIds) : []).map(fromFluxId),
  ];
  if (refs.length === 0) return emptyWhen && meets(object, emptyWhen) ? [] : undefined;
  return refs.every((each) => each !== undefined) ? refs : undefined;
}

const meetsAny = (object: KubeObject, cases: Deploys['restoresWhen']): boolean =>
  cases.some((when) => meets(object, when));

const hasLabelsOf = ({ object: { metadata } }: Item, deployer: ObjectId, { labels }: Deploys): boolean =>
  labels !== undefined &&
  metadata.labels?.[labels.name] === deployer.name &&
  metadata.labels[labels.namespace] === deployer.namespace;

async function deployedBy(gatherer: Gatherer, { object }: Item, deploys: Deploys): Promise<ObjectRef[] | undefined> {
  const { labels } = deploys;
  const listed = listedByDeployer(object, deploys)?.filter(({ kind }) => !deploys.spares.includes(kind));
  if (listed || !labels || meetsAny(object, deploys.otherClusterWhen)) return listed;
  const { items, complete } = await gatherer.labelled(`${labels.namespace}=${gatherer.name}`, undefined);
  const own = items.filter((each) => hasLabelsOf(each, object.metadata, deploys));
  return complete ? own.map(refOf) : undefined;
}

const mayDelete = ({ entry, item }: Hold): boolean =>
  (deletingCase(entry, item.object)?.outcome ?? 'destroys') === 'destroys';

/** The deployers in the namespace, also those with no finalizer, which delete nothing but may put an object back. */
export async function gatherDeployers(gatherer: Gatherer, { items, kinds }: EveryKind): Promise<Deployer[]> {
  const byKind = groupBy(items, ({ type }) => [qualifiedPlural(type)]);
  const deployers = kinds.flatMap((type) => {
    const own = byKind.get(qualifiedPlural(type));
    const usual = own && gatherer.catalogue.entriesOn(type).find(({ deploys }) => deploys);
    return (own ?? []).flatMap((item) => {
      const held = gatherer.holdsOn(item).find(({ entry }) => entry?.deploys);
      const { deploys } = held?.entry ?? usual ?? {};
      const prunes = held !== undefined && mayDelete(held);
      return deploys ? { item, deploys, prunes } : [];
    });
  });
  const catalogued = await Promise.all(
    deployers.map(async ({ item, deploys, prunes }) => ({
      ...{ item, prunes },
      deployed: prunes ? await deployedBy(gatherer, item, deploys) : listedByDeployer(item.object, deploys),
      labelled: deploys.labels ? items.filter((each) => hasLabelsOf(each, item.object.metadata, deploys)) : [],
      otherCluster: meetsAny(item.object, deploys.otherClusterWhen),
      restores: meetsAny(item.object, deploys.restoresWhen) && !isDeleting(item),
    })),
  );
  const served = await gatherer.served();
  const known = new Set(deployers.map(({ item }) => item));
  const recognised = items.flatMap((item) => {
    const deployed =
      isCustom(item.type) && !known.has(item) && gatherer.holdsOn(item).some(mayDelete)
        ? usualInventory(item.object, served)
        : [];
    return deployed.length > 0 ? { item, deployed, prunes: true, otherCluster: false, restores: false } : [];
  });
  return [...catalogued, ...recognised];
}

/** The live deployers in other namespaces that put back a deleted object. It gives the one that deployed an object. */
async function restorersOutside(gatherer: Gatherer): Promise<(item: Item) => string | undefined> {
  const lists = (await gatherer.served()).map(async (type) => {
    const deploys = gatherer.catalogue.entriesOn(type).find((entry) => entry.deploys?.restoresWhen.length)?.deploys;
    if (!deploys) return [];
    const restoring = (object: KubeObject) =>
      meetsAny(object, deploys.restoresWhen) &&
      !meetsAny(object, deploys.otherClusterWhen) &&
      !object.metadata.deletionTimestamp
        ? [{ ref: refTo(type, object.metadata), deploys, deployed: listedByDeployer(object, deploys) }]
        : [];
    return gatherer.collect('restorers', type, {}, restoring, BLIND_SPOTS.makers);
  });
  const outside = (await Promise.all(lists)).flat().filter(({ ref }) => ref.namespace !== gatherer.name);
  const byListed = groupBy(outside, ({ deployed = [] }) => deployed.map(objectId));
  const unlisting = outside.filter(({ deployed, deploys }) => !deployed && deploys.labels);
  return (item) => {
    const maker =
      byListed.get(objectId(refOf(item)))?.[0] ?? unlisting.find(({ ref, deploys }) => hasLabelsOf(item, ref, deploys));
    return maker && describeRef(maker.ref);
  };
}

/** The object's controlling owner, if that is live and is not in the namespace. One that cannot be read counts. */
async function ownerOutside(gatherer: Gatherer, { object }: Item, { read }: EveryKind): Promise<string | undefined> {
  const owner = object.metadata.ownerReferences?.find(({ controller }) => controller);
  if (!owner) return undefined;
  const type = (await gatherer.served()).find(
    ({ kind, apiVersion }) => kind === owner.kind && groupOf(apiVersion) === groupOf(owner.apiVersion),
  );
  if (!type || read.has(qualifiedPlural(type))) return undefined;
  const id = { name: owner.name, namespace: type.namespaced ? gatherer.name : undefined };
  const { api, lists } = gatherer.evidence.context;
  const isLive = await lists.once(`owner ${owner.uid}`, 0, async () => {
    const live = await lookUp(api.get(type, id, { metadataOnly: true }));
    if (live.state !== 'found') return live.state === 'unknown';
    return live.value.metadata.uid === owner.uid && !live.value.metadata.deletionTimestamp;
  });
  return isLive ? `the controller of ${describeRef(refTo(type, id))}` : undefined;
}

/** What something outside the namespace would make again, if it were deleted while the namespace is live. */
export async function gatherRemakers(gatherer: Gatherer, inventory: EveryKind): Promise<Map<Item, string>> {
  const { items } = inventory;
  const uids = new Set(items.map(({ object }) => object.metadata.uid));
  const restorers = items.some(keeperOf) ? await restorersOutside(gatherer) : undefined;
  const remadeBy = new Map<Item, string>();
  for (const item of items) {
    const isOwnedHere = item.object.metadata.ownerReferences?.every(({ uid }) => uids.has(uid)) ?? true;
    const maker = restorers?.(item) ?? (isOwnedHere ? undefined : await ownerOutside(gatherer, item, inventory));
    if (maker) remadeBy.set(item, maker);
  }
  return remadeBy;
}
