import type { Extras } from './builders';
import type { Manifest } from './objects';

export interface ApplicationOptions extends Extras {
  /** Default: the cluster that Argo CD runs in. */
  destination?: { server?: string; name?: string; namespace?: string };
  /** Gives the Application the ComparisonError that Argo CD would. */
  error?: string;
}

export function application(namespace: string, name: string, options: ApplicationOptions = {}): Manifest {
  const { destination = { server: 'https://kubernetes.default.svc' }, error, labels, annotations, spec } = options;
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata: { namespace, name, labels, annotations },
    spec: { project: 'default', destination, ...spec },
    status: error === undefined ? undefined : { conditions: [{ type: 'ComparisonError', message: error }] },
  };
}

/** Lets a ServiceAccount use the whole cluster, as Argo CD's standard installation does. */
export function clusterWideAccess(account: { namespace: string; name: string }): Manifest {
  const name = `${account.namespace}-${account.name}`;
  return { ...accessTo(account.namespace, account), kind: 'ClusterRoleBinding', metadata: { name } };
}

export function argoCdSettings(namespace: string, data: Record<string, string>): Manifest {
  const labels = { 'app.kubernetes.io/part-of': 'argocd' };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name: 'argocd-cm', labels }, data };
}

/** Lets a ServiceAccount use one namespace, and nothing outside it. */
export function accessTo(
  namespace: string,
  account: { namespace: string; name: string },
  role = 'cluster-admin',
): Manifest {
  const apiGroup = 'rbac.authorization.k8s.io';
  return {
    apiVersion: `${apiGroup}/v1`,
    kind: 'RoleBinding',
    metadata: { namespace, name: `${account.name}-${role}` },
    roleRef: { apiGroup, kind: 'ClusterRole', name: role },
    subjects: [{ kind: 'ServiceAccount', namespace: account.namespace, name: account.name }],
  };
}
