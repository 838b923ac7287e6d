import type { V1APIGroupList, V1APIResourceList } from '@kubernetes/client-node';
import { TenureError } from '@tenure/errors';
import type { KubeReader } from './reader';
import { apiPath, groupOf, qualifiedPlural, type Resource } from './resources';

export interface Served extends Resource {
  verbs: string[];
  /** Its singular and its short names. */
  aliases: string[];
  /** Such as `all`, or Crossplane's `claim`. */
  categories?: string[] | undefined;
}

export interface Discovery {
  /** Every version of every kind, in the server's order of preference. */
  resources: Served[];
  /** Group versions that are registered and do not answer, so their kinds are unknown. */
  unavailable: string[];
}

interface Aggregated {
  items: {
    metadata: { name?: string };
    versions?: {
      version: string;
      freshness?: string;
      resources?: {
        resource: string;
        responseKind?: { kind: string };
        scope: string;
        singularResource?: string;
        shortNames?: string[];
        categories?: string[];
        verbs?: string[];
      }[];
    }[];
  }[];
}

const AGGREGATED = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList,`)
  .join('');

function fromAggregated({ items }: Aggregated): Discovery[] {
  return items.flatMap(({ metadata, versions = [] }) =>
    versions.map(({ version, freshness, resources = [] }) => {
      const apiVersion = metadata.name ? `${metadata.name}/${version}` : version;
      if (freshness === 'Stale') return { resources: [], unavailable: [apiVersion] };
      return {
        unavailable: [],
        resources: resources.map((each) => ({
          apiVersion,
          kind: each.responseKind?.kind ?? '',
          plural: each.resource,
          namespaced: each.scope === 'Namespaced',
          verbs: each.verbs ?? [],
          categories: each.categories,
          aliases: [each.singularResource ?? '', ...(each.shortNames ?? [])],
        })),
      };
    }),
  );
}

async function askOneVersion(api: KubeReader, apiVersion: string): Promise<Discovery> {
  const list = await api.path<V1APIResourceList>(apiPath(apiVersion)).catch(() => undefined);
  return {
    unavailable: list ? [] : [apiVersion],
    resources: (list?.resources ?? [])
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced, verbs, categories, singularName, shortNames = [] }) => ({
        apiVersion,
        kind,
        plural: name,
        namespaced,
        verbs,
        categories,
        aliases: [singularName, ...shortNames],
      })),
  };
}

/** What the cluster serves. It takes two requests, or before Kubernetes 1.27 one for each group version. */
export async function discover(api: KubeReader, timeoutMs?: number): Promise<Discovery> {
  const ask = async (root: string): Promise<Discovery[]> => {
    const answer = await api.path<Aggregated | V1APIGroupList | { versions?: string[] }>(
      root,
      `${AGGREGATED}application/json`,
      timeoutMs,
    );
    if ('items' in answer) return fromAggregated(answer);
    const versions =
      'groups' in answer
        ? answer.groups.flatMap((group) => group.versions.map(({ groupVersion }) => groupVersion))
        : answer.versions;
    if (!versions)
      throw new TenureError('Terminal', 'BadAnswer', `${api.server.origin} is not a Kubernetes API server`);
    return Promise.all(versions.map((apiVersion) => askOneVersion(api, apiVersion)));
  };
  const parts = (await Promise.all([ask('/api'), ask('/apis')])).flat();
  return {
    resources: parts.flatMap(({ resources }) => resources),
    unavailable: parts.flatMap(({ unavailable }) => unavailable),
  };
}

/** Each kind once, in its preferred version. */
export function preferredResources({ resources }: Discovery): Served[] {
  const preferred = new Map<string, Served>();
  for (const each of resources) if (!preferred.has(qualifiedPlural(each))) preferred.set(qualifiedPlural(each), each);
  return [...preferred.values()];
}

/** Reads a type as kubectl does: a plural, kind, singular or short name, then perhaps `.GROUP` or `.VERSION.GROUP`. */
export function resolveType({ resources }: Discovery, type: string): Served | undefined {
  const [name = '', ...rest] = type.toLowerCase().split('.');
  const qualifier = rest.join('.');
  const candidates = resources.filter(({ apiVersion }) => {
    const group = groupOf(apiVersion);
    const version = apiVersion.slice(apiVersion.indexOf('/') + 1);
    return ['', group, `${version}.${group}`].includes(qualifier) || group.startsWith(`${qualifier}.`);
  });
  return (
    candidates.find(({ plural, kind }) => name === plural || name === kind.toLowerCase()) ??
    candidates.find(({ aliases }) => name !== '' && aliases.includes(name))
  );
}
