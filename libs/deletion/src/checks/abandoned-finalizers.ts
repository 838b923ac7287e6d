import type { Check, Context } from '@tenure/controller';
import { Definitions, Namespaces } from '@tenure/events';
import { detail, fact, next, uniqueBy, type Finding, type Unchecked } from '@tenure/findings';
import { keyOf, qualifiedPlural, type Resource } from '@tenure/kube';
import { command, counted, someOf } from '@tenure/text';
import { Catalogue } from '../catalogue/catalogue';
import { effectsOf, mayDestroy } from '../catalogue/cost';
import { objectsWhere } from '../read/deleting';
import type { Evidence } from '../read/evidence';
import { groupBy } from '../read/group-by';
import { describeItem, isDeleting, refOf, type Item } from '../read/item';
import { finding, type DeletionConfig } from '../settings';
import { tenantOf } from './claim-matching';
import { searchControllers, thirdPartyHolds, type Searched } from './hold-search';
import { SearchEvidence } from './search-evidence';

const MOST_NAMED = 5;

/** The controllers of `holds` are all Gone, or all Unknown. */
function abandoned({ item: first, controller: { state } }: Searched, holds: Searched[]): Finding {
  const isGone = state === 'Gone';
  const items = [...new Set(holds.map(({ item }) => item))];
  const names = items.map(({ object }) => keyOf(object.metadata));
  const namespaces = [...new Set(items.flatMap(({ object }) => object.metadata.namespace ?? []))];
  const distinct = uniqueBy(holds, ({ finalizer }) => finalizer);
  const finalizers = someOf(distinct.map(({ finalizer }) => finalizer));
  const scope = namespaces.length > 1 ? ['-A'] : namespaces.flatMap((name) => ['-n', name]);
  const force = distinct.some(({ entry }) => mayDestroy(entry, { state: 'Gone' })) ? next.destroys : next.leaves;
  const forcing = new Set(distinct.map(({ entry }) => effectsOf(entry, { state: 'Gone' })));
  const subject =
    items.length > 1 ? `${counted(items.length, `${first.type.kind} object`)} have` : `${describeItem(first)} has`;
  return finding('FinalizerAbandoned', refOf(first), {
    severity: isGone ? undefined : 'info',
    title: `${subject} a finalizer whose controller ${isGone ? 'is gone' : 'was not found'}`,
    state: isGone ? `has ${finalizers}` : `has ${finalizers}, whose controller is unknown`,
    namespaces,
    evidence: [
      fact('finalizer', `The finalizer is ${finalizers}.`),
      items.length > 1 && fact('objects', `It is on ${someOf(names, MOST_NAMED)}.`),
      items.length > MOST_NAMED && detail('all', `It is on ${someOf(names, 200)}.`),
      ...uniqueBy(distinct, ({ controller }) => controller.evidence).map(({ controller }) =>
        fact('controller', controller.evidence),
      ),
      fact(
        'effect',
        `Nothing is stuck yet. But ${isGone ? '' : 'if the controller was removed, '}deleting such an object will hang, and so will deleting its ${namespaces.length > 0 ? 'namespace or its ' : ''}CRD, if it has one.`,
      ),
      ...(isGone ? [...forcing].map((each) => fact('forcing', each)) : []),
    ],
    steps: [
      next.reads(
        'See the objects of this kind, with their finalizers.',
        command(
          ...['kubectl', 'get', qualifiedPlural(first.type), ...scope, '-o'],
          'custom-columns=NAMESPACE:.metadata.namespace,NAME:.metadata.name,FINALIZERS:.metadata.finalizers',
        ),
      ),
      next.repairs(
        `${isGone ? 'Install the controller' : 'Find out whether the controller still runs. If it was removed, install it'} again, so that it can clean up when an object is deleted. Once it runs, it acts on these objects again.`,
      ),
      force(
        'If the controller will not come back, keep each object until you have dealt with what it stands for, because it may be the only record of that. Once you delete it, "tenure explain" on it shows how to remove the finalizer, and at what cost.',
      ),
    ],
  });
}

const homeOf = (context: Context, { object }: Item) =>
  context.get(Namespaces, { name: object.metadata.namespace ?? '' });

/** What is in a deleted namespace has findings of its own. */
function isLive(context: Context, item: Item): boolean {
  const home = homeOf(context, item);
  const isLeaving = home.state === 'found' ? home.value.deletedAt : home.state === 'absent' && item.type.namespaced;
  return !isDeleting(item) && !isLeaving;
}

async function searchLive(
  evidence: Evidence,
  config: DeletionConfig,
  isOfInterest?: (type: Resource) => boolean,
): Promise<Searched[]> {
  const { context } = evidence;
  const { items } = await objectsWhere(
    evidence,
    context.focus.namespace,
    'held',
    ({ metadata }) => Boolean(metadata.finalizers?.length),
    isOfInterest,
  );
  const live = items.filter((item) => isLive(context, item));
  return searchControllers(evidence, thirdPartyHolds(new Catalogue(config.finalizers), live));
}

/** Tells the kinds that a CRD defines. If the CRDs cannot be listed, no kind passes. */
async function customKinds(evidence: Evidence): Promise<(type: Resource) => boolean> {
  const listed = await evidence.tryList(Definitions, { metadataOnly: true });
  const names = new Set('objects' in listed ? listed.objects.map(({ metadata }) => metadata.name) : []);
  return (type) => names.has(qualifiedPlural(type));
}

/** Searches once for the controllers of the whole cluster's custom objects. Resolves to what it could not read. */
const searchFirst = (context: Context, config: DeletionConfig): Promise<Unchecked[]> =>
  context.lists.once('first search', 0, async () => {
    const evidence = new SearchEvidence(context);
    if (context.policy.listsClusterWide) await searchLive(evidence, config, await customKinds(evidence));
    return evidence.unchecked;
  });

/** Built-in kinds are left out, because a cloud's own controllers hold those from outside the cluster. */
async function unseen(evidence: Evidence, holds: Searched[]): Promise<Searched[]> {
  const unknown = holds.filter(({ controller }) => controller.isUnseen);
  if (unknown.length === 0) return [];
  const isCustom = await customKinds(evidence);
  return unknown.filter(({ item }) => isCustom(item.type));
}

/**
 * Finds live objects whose finalizer's controller is surely gone, or of which there is no sign. There is one finding for
 * each kind and Tenant.
 */
export const abandonedFinalizers =
  (config: DeletionConfig): Check =>
  async (context) => {
    const evidence = new SearchEvidence(context);
    evidence.unchecked.push(...(await searchFirst(context, config)));
    const searched = await searchLive(evidence, config);
    const gone = searched.filter(({ controller }) => controller.state === 'Gone');
    // An object has one finding of a reason.
    const reported = new Set(gone.map(({ item }) => item));
    const others = searched.filter(({ item }) => !reported.has(item));
    const groups = groupBy([...gone, ...(await unseen(evidence, others))], ({ item, controller }) => {
      const home = homeOf(context, item);
      const tenant = home.state === 'found' ? tenantOf(home.value) : undefined;
      return [`${qualifiedPlural(item.type)} ${controller.state} ${tenant}`];
    });
    return {
      findings: [...groups.values()].flatMap((own) => (own[0] ? abandoned(own[0], own) : [])),
      unchecked: evidence.unchecked,
    };
  };

/**
 * Makes checks of the whole cluster wait for the search for the controllers of custom objects. That search lists
 * workloads, roles and Leases whole, and the checks then need not list the metadata of those kinds.
 */
export const afterControllerSearch = (config: DeletionConfig, checks: Check[]): Check[] =>
  checks.map((check) => async (context) => {
    await searchFirst(context, config);
    return check(context);
  });
