import type { V1ClusterRole } from '@kubernetes/client-node';
import { unlisted, type Check } from '@tenure/controller';
import { ClusterRoleBindings, Namespaces, RoleBindings, Tenants } from '@tenure/events';
import { fact, next, present, type Finding, type LabelledFact, type NextStep } from '@tenure/findings';
import { isNamespaceName, pathOf, qualifiedPlural, type KubeObject, type Raw, type Resource } from '@tenure/kube';
import { command, counted, someOf } from '@tenure/text';
import { kubectlWith } from '../causes/removals';
import { selectorOf, selects } from '../causes/webhooks';
import { ROLE_TYPES } from '../controllers/read-grants';
import { Gatherer } from '../forecast/gather/gatherer';
import { HELM_RELEASE } from '../forecast/marks';
import { Catalogue } from '../catalogue/catalogue';
import { objectsWhere } from '../read/deleting';
import { Evidence } from '../read/evidence';
import { groupBy } from '../read/group-by';
import { describeItem, isDeleting, refOf, type Item } from '../read/item';
import { finding } from '../settings';
import { isBinding, isRole, rolesOfTenant, useOf, type RawBinding, type Rights, type Use } from './helm-uses';

const MANAGED_BY = 'app.kubernetes.io/managed-by';
const FLUX_HOME = 'helm.toolkit.fluxcd.io/namespace';
const MOST = { named: 30, deleted: 6 };

const homeOf = ({ metadata }: KubeObject): string => metadata.annotations?.['meta.helm.sh/release-namespace'] ?? '';
const releaseOf = ({ metadata }: KubeObject): string => metadata.annotations?.[HELM_RELEASE] ?? '';

/** A controller may copy Helm's marks to what it makes. An object in the release's own namespace is an OrphanedObject. */
const isOutside = (object: KubeObject): boolean =>
  object.metadata.labels?.[MANAGED_BY] === 'Helm' &&
  releaseOf(object) !== '' &&
  isNamespaceName(homeOf(object)) &&
  object.metadata.namespace !== homeOf(object) &&
  !object.metadata.ownerReferences?.some(({ controller }) => controller);

async function readRights(evidence: Evidence): Promise<Rights | undefined> {
  const read = async <T>(type: Resource, pick: (object: KubeObject) => T[]): Promise<T[] | undefined> => {
    const listed = await evidence.collect('helm', type, {}, pick);
    if ('objects' in listed) return listed.objects;
    evidence.unchecked.push(unlisted(type, undefined, listed.error));
    return undefined;
  };
  const binding = (object: KubeObject): RawBinding[] => [
    { ...(object as RawBinding), metadata: { ...object.metadata, annotations: undefined, managedFields: undefined } },
  ];
  const hasTenants = evidence.context.list(Tenants).length > 0 || evidence.context.gap(Tenants);
  const [wide, narrow, selectors, tenantRoles] = await Promise.all([
    read(ClusterRoleBindings, binding),
    read(RoleBindings, binding),
    read(ROLE_TYPES.ClusterRole, (role) => (role as Raw<V1ClusterRole>).aggregationRule?.clusterRoleSelectors ?? []),
    hasTenants ? read(Tenants, rolesOfTenant) : [],
  ]);
  if (!wide || !narrow || !selectors || !tenantRoles) return undefined;
  return {
    bindings: [...wide, ...narrow],
    tenantRoles,
    isAggregated: (labels) => selectors.some((each) => selects(selectorOf(each), labels)),
  };
}

/** Only the raw form of `kubectl delete` takes preconditions. They make it fail if a release has adopted the object since. */
function deletion(item: Item): NextStep {
  const { metadata } = item.object;
  const preconditions = { uid: metadata.uid, resourceVersion: metadata.resourceVersion };
  return next.destroys(
    `Only if the release will not come back to namespace ${homeOf(item.object)}, delete ${describeItem(item)}.`,
    kubectlWith({ preconditions }, 'delete', '--raw', pathOf(item.type, metadata)),
  );
}

const GROUPS: [Use['state'], string, string][] = [
  ['unused', 'unused', 'No one outside the deleted namespace has rights through these'],
  ['unknown', 'may be used', 'Tenure cannot tell whether anything uses these, so check before you delete one'],
  ['used', 'in use', 'Do not delete these'],
  ['data', 'data', 'Deleting one of these may destroy data, as deleting a CRD deletes all objects of its kind'],
  ['kept', 'kept', 'The chart keeps these on purpose, with helm.sh/resource-policy: keep'],
];

function orphanedRelease(first: Item, items: Item[], rights: Rights | undefined): Finding {
  const [release, home] = [releaseOf(first.object), homeOf(first.object)];
  const uses = groupBy(
    items.map((item) => ({ item, ...useOf(item, home, rights) })),
    ({ state }) => [state],
  );
  const unused = (uses.get('unused') ?? [])
    .map(({ item }) => item)
    .sort((a, b) => Number(isBinding(b)) - Number(isBinding(a)));
  const kinds = [...new Set(items.map(({ type }) => qualifiedPlural(type)))];
  const groups = GROUPS.flatMap(([state, label, words]): LabelledFact[] => {
    const names = uses.get(state)?.map(({ item, by }) => `${describeItem(item)}${by ? ` (it ${by})` : ''}`);
    return names ? [fact(label, `${words}: ${someOf(names, MOST.named)}.`)] : [];
  });
  return finding('HelmReleaseOrphaned', refOf(first), {
    severity: uses.get('kept')?.length === items.length ? 'info' : undefined,
    title: `Helm release ${release} left ${counted(items.length, 'object')} behind when namespace ${home} was deleted`,
    state: `of release ${release}`,
    namespaces: [...new Set([home, ...items.flatMap(({ object }) => object.metadata.namespace ?? [])])],
    evidence: [
      fact(
        'why',
        `These objects are marked as those of Helm release ${release} in namespace ${home}, which does not exist. Helm keeps a release's record in its namespace, so "helm uninstall" no longer finds it.`,
      ),
      fact('effect', 'Helm refuses to install objects of the same names under another release name or namespace.'),
      ...groups,
      unused.length > MOST.deleted &&
        fact('more', 'Run this again for the commands that delete the other unused ones.'),
    ],
    steps: [
      next.reads(
        "See Helm's objects of these kinds, with the release of each.",
        command(
          ...['kubectl', 'get', kinds.join(','), '-A', '-l', `${MANAGED_BY}=Helm`, '-o'],
          String.raw`custom-columns=KIND:.kind,NAMESPACE:.metadata.namespace,NAME:.metadata.name,RELEASE:.metadata.annotations.meta\.helm\.sh/release-name,FROM:.metadata.annotations.meta\.helm\.sh/release-namespace`,
        ),
      ),
      next.repairs(
        `To have the release back, install the same chart as ${release} in namespace ${home}. Helm then adopts these objects, and a later "helm uninstall" deletes each one that the chart does not keep.`,
      ),
      ...unused.slice(0, MOST.deleted).map(deletion),
    ],
  });
}

/** A command about one namespace has listed nothing outside it, and does so only if that namespace has gone. */
async function helmObjects(evidence: Evidence): Promise<Item[]> {
  const { context } = evidence;
  const { namespace: name } = context.focus;
  if (name === undefined || context.get(Namespaces, { name }).state !== 'absent')
    return (await objectsWhere(evidence, name, 'helm', isOutside)).items;
  const gatherer = new Gatherer(evidence, new Catalogue(), name);
  const { items } = await gatherer.labelled(`${MANAGED_BY}=Helm`, undefined);
  evidence.unchecked.push(...gatherer.unchecked);
  return items.filter(({ object }) => isOutside(object) && homeOf(object) === name);
}

/** Finds what a Helm release left outside its namespace, once that namespace is known to be gone. */
export const helmLeftovers: Check = async (context) => {
  const evidence = new Evidence(context);
  const stateOf = (name: string) => context.get(Namespaces, { name }).state;
  // Flux keeps a release's record beside its HelmRelease, and the release's own namespace need never have existed.
  const homesOf = ({ object }: Item): string[] => present([homeOf(object), object.metadata.labels?.[FLUX_HOME]]);
  const items = (await helmObjects(evidence)).filter(
    (item) => !isDeleting(item) && homesOf(item).every((name) => stateOf(name) === 'absent'),
  );
  if (items.length === 0) return { unchecked: evidence.unchecked };
  // Namespaces were listed before the objects, so one of these may simply be new.
  const live = await evidence.collect('names', Namespaces, { metadataOnly: true }, ({ metadata }) => [metadata.name]);
  if ('error' in live) return { unchecked: [...evidence.unchecked, unlisted(Namespaces, undefined, live.error)] };
  const existing = new Set(live.objects);
  const lost = items.filter(({ object }) => !existing.has(homeOf(object)));
  const rights = lost.some((item) => isRole(item) || isBinding(item)) ? await readRights(evidence) : undefined;
  const releases = groupBy(lost, ({ object }) => [`${homeOf(object)}/${releaseOf(object)}`]);
  return {
    findings: [...releases.values()].flatMap((own) => (own[0] ? orphanedRelease(own[0], own, rights) : [])),
    unchecked: evidence.unchecked,
  };
};
