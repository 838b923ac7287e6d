import { FIRST_ANSWER_MS } from '@tenure/controller';
import { known, lookUp, UsageError } from '@tenure/errors';
import { isNamespaceName, keyOf, resource, type KubeReader, type ObjectId } from '@tenure/kube';

const CLUSTER_ROLES = resource('rbac.authorization.k8s.io/v1', 'ClusterRole', 'clusterroles', 'cluster');
const CONFIG_MAPS = resource('v1', 'ConfigMap', 'configmaps', 'namespaced');

const USUAL = { namespace: 'tenure-system', name: 'tenure' };

/** A release of the chart. Its ConfigMap has the same namespace and name. */
export interface Installation {
  id: ObjectId;
  files: Record<string, string | undefined>;
}

function parseId(text: string): ObjectId {
  const [namespace = '', name = USUAL.name, ...rest] = text.split('/');
  if (rest.length > 0 || !isNamespaceName(namespace) || !/^[a-z0-9][a-z0-9.-]*$/.test(name))
    throw new UsageError(`--installation must be NAMESPACE or NAMESPACE/NAME, such as ${keyOf(USUAL)}`);
  return { namespace, name };
}

/**
 * The chart names each watcher's ClusterRole `NAMESPACE:NAME-watcher`. A search for ConfigMaps would let any tenant
 * pose as an installation. Whoever may not list ClusterRoles gets the place that the docs install to.
 */
async function search(api: KubeReader): Promise<ObjectId[]> {
  const labelSelector = 'app.kubernetes.io/name=tenure,app.kubernetes.io/component=watcher';
  const roles = await lookUp(
    api.list(CLUSTER_ROLES, { labelSelector, metadataOnly: true, timeoutMs: FIRST_ANSWER_MS }),
  );
  if (roles.state === 'unknown' && roles.error.is('Forbidden')) return [USUAL];
  return (known(roles) ?? []).flatMap(({ metadata }) => {
    const [, namespace, name] = /^(.+):(.+)-watcher$/.exec(metadata.name) ?? [];
    return name ? [{ namespace, name }] : [];
  });
}

/** The installation that `--installation` names, or else the cluster's only one, if it has any. */
export async function findInstallation(api: KubeReader, named: string | undefined): Promise<Installation | undefined> {
  if (named === 'none') return undefined;
  const all = named === undefined ? await search(api) : [parseId(named)];
  if (all.length > 1)
    throw new UsageError(
      `this cluster has several installations: pass --installation with one of ${all.map(keyOf).join(', ')}`,
    );
  const [id] = all;
  if (!id) return undefined;
  const map = known(await lookUp(api.get<{ data?: Installation['files'] }>(CONFIG_MAPS, id)));
  if (map?.data?.['tenure.yaml'] !== undefined) return { id, files: map.data };
  if (named !== undefined) throw new UsageError(`there is no installation ${keyOf(id)}`);
  return undefined;
}
