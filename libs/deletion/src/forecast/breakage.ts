// What a namespace's deletion would break for others. Each rule gives one sentence for each thing broken.
import {
  ApiServices,
  ClusterRoleBindings,
  Definitions,
  MutatingWebhooks,
  RoleBindings,
  TEMPORAL_FINALIZER,
  TemporalClusters,
  TemporalNamespaces,
  TemporalSchedules,
  ValidatingWebhooks,
  type Kind,
  type TemporalResource,
} from '@tenure/events';
import { describeRef, refTo, uniqueBy } from '@tenure/findings';
import { groupOf, keyOf, qualifiedPlural, type ObjectId, type Served } from '@tenure/kube';
import { someOf } from '@tenure/text';
import { findController } from '../controllers/search';
import type { Item } from '../read/item';
import type { Catalogue } from '../catalogue/catalogue';
import { textsAt } from '../catalogue/fields';
import { REFERRERS } from '../causes/referrers';
import { deletableKinds, ofKind, thirdPartyFinalizers } from './inventory';
import type { Outside } from './outside';

export interface Subject {
  name: string;
  items: Item[];
  outside: Outside;
  catalogue: Catalogue;
  /** `temporal.addresses`. Two TemporalClusters with one address are one server. */
  addresses: Record<string, string>;
}

async function servedFromIt({ name, items, outside }: Subject): Promise<string[]> {
  // The list of CRDs can be tens of megabytes, and a conversion webhook with no Service is broken already.
  const conversions = ofKind(items, 'services').length > 0 ? [Definitions] : [];
  const kinds: Kind[] = [ValidatingWebhooks, MutatingWebhooks, ApiServices, ...conversions];
  const found = REFERRERS.filter(({ kind }) => kinds.includes(kind)).map(async (referrer) =>
    (await outside.list(referrer.kind)).flatMap((object) =>
      referrer
        .references(object)
        .filter(({ namespace }) => namespace === name)
        .map(({ what, consequence }) => `${describeRef(refTo(referrer.kind, object))}: ${what}. ${consequence}`),
    ),
  );
  return (await Promise.all(found)).flat();
}

const parentOf = ({ parent, namespace }: TemporalResource): ObjectId => ({
  name: parent.name,
  namespace: parent.namespace ?? namespace,
});

async function temporalUsers({ name, items, outside, addresses }: Subject): Promise<string[]> {
  const own = ofKind(items, ...[TemporalClusters, TemporalNamespaces, TemporalSchedules].map(qualifiedPlural));
  if (own.length === 0) return [];
  const [namespaces, schedules] = await Promise.all([
    outside.list(TemporalNamespaces),
    outside.list(TemporalSchedules),
  ]);
  const byKey = new Map(namespaces.map((each) => [keyOf(each), each]));
  const placeOfNamespace = (each: TemporalResource): string =>
    `${addresses[keyOf(parentOf(each))] ?? keyOf(parentOf(each))} ${each.name}`;
  const placeOfSchedule = (each: TemporalResource): string => {
    const parent = byKey.get(keyOf(parentOf(each)));
    return `${parent ? placeOfNamespace(parent) : keyOf(parentOf(each))} ${each.name}`;
  };
  const links = [
    [TemporalClusters, TemporalNamespaces, namespaces, placeOfNamespace],
    [TemporalNamespaces, TemporalSchedules, schedules, placeOfSchedule],
  ] as const;
  return links.flatMap(([parentKind, kind, objects, placeOf]) => {
    const others = objects.filter(({ namespace }) => namespace !== name);
    const used = ofKind(own, qualifiedPlural(parentKind)).flatMap(({ object: { metadata } }) => {
      const users = others.filter((each) => keyOf(parentOf(each)) === keyOf(metadata)).map(keyOf);
      return users.length > 0 ? `${parentKind.kind} ${metadata.name} is used by ${kind.kind} ${someOf(users)}.` : [];
    });
    const shared = objects
      .filter(({ namespace, finalizers }) => namespace === name && finalizers.includes(TEMPORAL_FINALIZER))
      .flatMap((object) => {
        const twins = others.filter((each) => !each.deletedAt && placeOf(each) === placeOf(object)).map(keyOf);
        return twins.length > 0
          ? `${kind.kind} ${object.name} stands for the same data as ${someOf(twins)}, which temporal-operator would destroy.`
          : [];
      });
    return [...used, ...shared];
  });
}

const CONTROLLER_NAME = /operator|controller|provider/;

/** The objects of one kind outside the namespace. `finalizer` is empty for a custom resource that has none. */
async function usersOfKind({ name, outside, catalogue }: Subject, type: Served) {
  const group = groupOf(type.apiVersion);
  const custom = group.includes('.') && !group.endsWith('.k8s.io');
  const list = (metadataOnly: boolean) =>
    outside.evidence.collect('users', type, { metadataOnly }, (object) => {
      const item = {
        type,
        object: metadataOnly ? { metadata: { ...object.metadata, annotations: undefined } } : object,
      };
      const finalizers = thirdPartyFinalizers(catalogue, item);
      return (finalizers.length === 0 && custom ? [''] : finalizers).map((finalizer) => {
        const entry = catalogue.entryFor(type, finalizer);
        return { item, finalizer, entry };
      });
    });
  let listed = await list(true);
  if ('objects' in listed && listed.objects.some(({ entry }) => entry?.controller.oneFor)) listed = await list(false);
  if ('objects' in listed) return listed.objects.filter(({ item }) => item.object.metadata.namespace !== name);
  if (!listed.error.is('KindMissing'))
    outside.unchecked.push({
      what: `who uses an operator in ${name}`,
      why: `not every kind can be listed (${listed.error.reason})`,
    });
  return [];
}

async function operatorsInUse(subject: Subject): Promise<string[]> {
  const { name, items, outside } = subject;
  const workloads = ofKind(items, 'deployments.apps', 'statefulsets.apps', 'daemonsets.apps', 'pods');
  if (workloads.length === 0) return [];
  const bindings = (await Promise.all([outside.list(ClusterRoleBindings), outside.list(RoleBindings)]))
    .flat()
    .filter(({ guests }) => guests.some(({ namespace }) => namespace === name));
  // Listing every kind across the cluster is slow, so it is done only on a sign that a workload here serves others.
  if (bindings.length === 0 && !workloads.some(({ object }) => CONTROLLER_NAME.test(object.metadata.name))) return [];

  const kinds = await deletableKinds(outside.evidence);
  const users = (await Promise.all(kinds.map((type) => usersOfKind(subject, type)))).flat();
  const bound = new Set(bindings.map(({ namespace }) => namespace));
  // Objects that are alike have one controller, except in a namespace that gives rights of its own to this one.
  const samples = uniqueBy(users, ({ item: { type, object }, finalizer, entry }) => {
    const { namespace } = object.metadata;
    const variety = entry?.controller.oneFor && textsAt(object, entry.controller.oneFor);
    return JSON.stringify([qualifiedPlural(type), finalizer, variety, bound.has(namespace) && namespace]);
  });
  const served = await Promise.all(
    samples.map(async ({ item, finalizer, entry }) => {
      const { workload } = await findController(outside.evidence, item, finalizer, entry);
      return workload?.namespace === name ? [{ operator: describeRef(workload), item }] : [];
    }),
  );
  return uniqueBy(served.flat(), ({ operator }) => operator).map(
    ({ operator, item }) =>
      `${operator} is the controller of objects elsewhere, such as ${describeRef(refTo(item.type, item.object.metadata))}.`,
  );
}

export async function breakage(subject: Subject): Promise<string[]> {
  return (await Promise.all([servedFromIt, temporalUsers, operatorsInUse].map((rule) => rule(subject)))).flat();
}
