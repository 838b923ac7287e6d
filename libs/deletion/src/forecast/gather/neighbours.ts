// What lies outside the namespace, and names it or shares something with it.
import {
  ClusterSecrets,
  Definitions,
  meansThisCluster,
  Namespaces,
  soleTenantOwner,
  TemporalClusters,
  TemporalNamespaces,
  TemporalSchedules,
  Tenants,
} from '@tenure/events';
import { OptionalRights, qualifiedPlural, type KubeObject } from '@tenure/kube';
import { clusterRights } from '../../argocd/access';
import { findReviewer } from '../../argocd/controller-account';
import { readImpact } from '../../argocd/impact';
import { ALL_BUT_VOLUMES } from '../../causes/referrers';
import type { RawNamespace } from '../../read/contents';
import { isOneOf, type Item } from '../../read/item';
import type { DeletionConfig } from '../../settings';
import type { NamespaceFacts } from '../facts';
import { BLIND_SPOTS } from '../blind-spots';
import { HELM_RELEASE, isHelmRecord } from '../marks';
import type { Gatherer } from './gatherer';

export async function gatherReferrers(gatherer: Gatherer, items: Item[]): Promise<NamespaceFacts['referrers']> {
  const hasServices = items.some((item) => isOneOf(item, 'services'));
  // The list of CRDs can be tens of megabytes, and a conversion webhook with no Service is broken already.
  const lists = ALL_BUT_VOLUMES.filter(({ kind }) => hasServices || kind !== Definitions).map(async (referrer) => {
    const objects = await gatherer.projected(
      referrer.kind,
      referrer.served && hasServices ? BLIND_SPOTS.served : undefined,
    );
    return objects
      .filter((object) => referrer.references(object).some(({ namespace }) => namespace === gatherer.name))
      .map((object) => ({ referrer, object }));
  });
  return (await Promise.all(lists)).flat();
}

/** Judges each list as the namespace service would after the deletion: by Argo CD's rights and settings. */
export async function gatherArgoLists(
  gatherer: Gatherer,
  { argocd }: DeletionConfig,
): Promise<NamespaceFacts['argoLists']> {
  const { name } = gatherer;
  const { context } = gatherer.evidence;
  const isInstalled = (await gatherer.served()).some((type) => qualifiedPlural(type) === 'applications.argoproj.io');
  const homes = argocd.namespaces.filter((home) => context.get(Namespaces, { name: home }).state !== 'absent');
  const spot = isInstalled ? BLIND_SPOTS.argoLists : undefined;
  const secrets = (await Promise.all(homes.map((home) => gatherer.projected(ClusterSecrets, spot, home))))
    .flat()
    .filter((secret) => secret.namespaces.includes(name) && meansThisCluster(secret, context.api.server));
  const rights = new OptionalRights(1);
  return Promise.all(
    secrets.map(async (secret) => {
      const destination = {
        clusterRights: async () =>
          clusterRights(await findReviewer(context.api, rights, secret, argocd.serviceAccount)),
      };
      const sources = { context, destination, rights, maxAgeMs: 0 };
      return { secret, impact: await readImpact(secret, secret.namespaces[0] !== name, sources) };
    }),
  );
}

export async function gatherTemporal(gatherer: Gatherer, items: Item[]): Promise<NamespaceFacts['temporal']> {
  const kinds = [TemporalClusters, TemporalNamespaces, TemporalSchedules].map(qualifiedPlural);
  if (!items.some((item) => isOneOf(item, ...kinds))) return { namespaces: [], schedules: [], ignoredNamespaces: [] };
  const [namespaces, schedules] = await Promise.all([
    gatherer.projected(TemporalNamespaces, BLIND_SPOTS.temporal),
    gatherer.projected(TemporalSchedules, BLIND_SPOTS.temporal),
  ]);
  const ignored = gatherer.evidence.context.list(Namespaces).filter((each) => each.ignored);
  return { namespaces, schedules, ignoredNamespaces: ignored.map(({ name }) => name) };
}

export async function gatherHelmObjects(gatherer: Gatherer, items: Item[]): Promise<NamespaceFacts['helmObjects']> {
  const releases = new Set(items.filter(isHelmRecord).map(({ object }) => object.metadata.labels?.name));
  if (releases.size === 0) return [];
  const labelled = await gatherer.labelled('app.kubernetes.io/managed-by=Helm', BLIND_SPOTS.helm);
  return labelled.items.flatMap((item) => {
    const { name, namespace, annotations = {}, ownerReferences } = item.object.metadata;
    const { [HELM_RELEASE]: release, 'meta.helm.sh/release-namespace': home } = annotations;
    const goesWithIt = (isOneOf(item, Namespaces.plural) ? name : namespace) === gatherer.name;
    // A controller may copy Helm's marks to what it makes, as a Deployment's does to a ReplicaSet.
    const isCopy = ownerReferences?.some(({ controller }) => controller);
    return release && releases.has(release) && home === gatherer.name && !goesWithIt && !isCopy
      ? { release, item }
      : [];
  });
}

export async function gatherTenancy({ evidence }: Gatherer, live: RawNamespace): Promise<NamespaceFacts['tenancy']> {
  const { context } = evidence;
  const owner = soleTenantOwner(Namespaces.project(live));
  const hasTenants = context.list(Tenants).length > 0;
  if (!owner || context.get(Tenants, owner).state !== 'found') return { hasTenants, tenant: undefined };
  const tenant = await evidence.get<KubeObject & { spec?: { preventDeletion?: boolean } }>(Tenants, owner);
  if (tenant.state !== 'found') return { hasTenants, tenant: undefined };
  return { hasTenants, tenant: { name: owner.name, preventDeletion: tenant.value.spec?.preventDeletion === true } };
}
