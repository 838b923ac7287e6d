import type { V1ConfigMap } from '@kubernetes/client-node';
import type { Context } from '@tenure/controller';
import { known, lookUp, type Lookup } from '@tenure/errors';
import type { ClusterSecret } from '@tenure/events';
import type { Severity } from '@tenure/findings';
import { resource, type KubeReader, type OptionalRights } from '@tenure/kube';
import { credentialKey, type ClusterRights } from './access';

const CONFIG_MAPS = resource('v1', 'ConfigMap', 'configmaps', 'namespaced');
const FAILS = 'next full sync of this cluster fails because of that, and then none of its Applications deploys.';

/** What an entry that Argo CD cannot use does to the rest of the cluster. */
export interface Impact {
  /** Set when the sync is not expected to fail, so that nobody is paged. */
  severity?: Severity;
  consequence: string;
  /** Why the impact could not be judged with certainty. */
  unknown: string[];
}

/** The value of `resource.respectRBAC` for the Argo CD in `namespace`. */
async function readRespectRbac(api: KubeReader, rights: OptionalRights, namespace: string): Promise<string> {
  const id = { namespace, name: 'argocd-cm' };
  await rights.require(api, 'get', CONFIG_MAPS, id);
  return known(await lookUp(api.get<V1ConfigMap>(CONFIG_MAPS, id)))?.data?.['resource.respectRBAC'] ?? '';
}

/**
 * A sync fails when a list of some kind in some listed namespace is refused. With `resource.respectRBAC: normal`, Argo
 * CD skips such a kind. With `strict`, it first asks whether it may list the kind, and fails if so: 3.4 asks in the
 * first listed namespace, and 3.5 in each.
 */
export function impactOf(rights: Lookup<ClusterRights>, respectRbac: Lookup<string>, firstIsUsable: boolean): Impact {
  const reach = rights.state === 'found' ? rights.value : undefined;
  const setting = respectRbac.state === 'found' ? respectRbac.value : undefined;
  if (reach === 'all')
    return {
      severity: 'info',
      consequence: 'Argo CD has cluster-wide rights, so it goes on syncing the other namespaces.',
      unknown: [],
    };
  if (setting === 'normal')
    return {
      severity: 'warning',
      consequence:
        'Argo CD goes on syncing the other namespaces, provided that its controller has started since resource.respectRBAC was set to normal. Argo CD stops tracking each kind that it may not list.',
      unknown: [],
    };

  const unless: string[] = [];
  const unknown = [rights, respectRbac].flatMap((each) => (each.state === 'unknown' ? [each.error.message] : []));
  if (reach === undefined) unless.push('Argo CD has cluster-wide rights');
  if (reach === 'some') {
    unless.push("Argo CD's cluster-wide rights cover every kind that it watches");
    unknown.push('Argo CD may list some kinds across the cluster, and Tenure cannot tell whether it watches others');
  }
  if (setting === undefined) unless.push('resource.respectRBAC is normal');
  if (setting === 'strict' && !firstIsUsable) {
    unless.push('Argo CD is older than 3.5');
    unknown.push(
      "resource.respectRBAC is strict and Argo CD cannot use the first namespace in the list, so the result depends on Argo CD's version",
    );
  }
  return {
    ...(reach === 'some' && { severity: 'warning' }),
    consequence: unless.length > 0 ? `Unless ${unless.join(', or ')}, Argo CD's ${FAILS}` : `Argo CD's ${FAILS}`,
    unknown,
  };
}

export interface ImpactSources {
  context: Context;
  destination: { clusterRights(): Promise<ClusterRights> };
  rights: OptionalRights;
  /** Only findings depend on the impact, so its reads may be this old. */
  maxAgeMs: number;
}

/** Reads Argo CD's rights and settings, and judges what an unusable entry in this Secret's list does. Never throws. */
export async function readImpact(
  secret: ClusterSecret,
  firstIsUsable: boolean,
  { context, destination, rights, maxAgeMs }: ImpactSources,
): Promise<Impact> {
  const { namespace = '' } = secret;
  const shared = <T>(key: string, read: () => Promise<T>) => lookUp(context.lists.once(key, maxAgeMs, read));
  const [clusterRights, respectRbac] = await Promise.all([
    shared(`Argo CD's rights ${credentialKey(secret)}`, () => destination.clusterRights()),
    shared(`respectRBAC ${namespace}`, () => readRespectRbac(context.api, rights, namespace)),
  ]);
  return impactOf(clusterRights, respectRbac, firstIsUsable);
}
