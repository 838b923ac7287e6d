import type { Manifest } from '@tenure/sandbox';
import type { Sandbox } from './sandbox';
import { object } from './stuck';

const RBAC = 'rbac.authorization.k8s.io';

/** With no kubelet, a workload is as ready as its status says. */
export function workload(
  namespace: string,
  name: string,
  { kind = 'Deployment', account = undefined, replicas = 1, ready = replicas, labels = {} } = {},
) {
  const pod = { serviceAccountName: account, containers: [{ name: 'main', image: 'sandbox.invalid/main' }] };
  const template = { metadata: { labels: { app: name } }, spec: pod };
  const spec = { replicas, selector: { matchLabels: { app: name } }, template };
  return object('apps/v1', kind, { namespace, name, labels }, { spec, status: { replicas, readyReplicas: ready } });
}

/** A ServiceAccount, and a ClusterRole of the same name that is bound to it. */
export function accountWith(namespace: string, name: string, rules: object[]) {
  const metadata = { name: `${namespace}-${name}` };
  const roleRef = { apiGroup: RBAC, kind: 'ClusterRole', name: metadata.name };
  return [
    object('v1', 'ServiceAccount', { namespace, name }),
    object(`${RBAC}/v1`, 'ClusterRole', metadata, { rules }),
    object(`${RBAC}/v1`, 'ClusterRoleBinding', metadata, {
      roleRef,
      subjects: [{ kind: 'ServiceAccount', namespace, name }],
    }),
  ];
}

export function lease(
  namespace: string,
  name: string,
  holderIdentity: string,
  ageMs: number,
  leaseDurationSeconds = 15,
) {
  const renewTime = new Date(Date.now() - ageMs).toISOString().replace('Z', '000Z');
  return object(
    'coordination.k8s.io/v1',
    'Lease',
    { namespace, name },
    { spec: { holderIdentity, renewTime, leaseDurationSeconds } },
  );
}

/** Makes an object, and deletes it. Its finalizers keep it. */
export async function deleting(sandbox: Sandbox, manifest: Manifest, deleteOptions?: object) {
  const [made] = await sandbox.apply(manifest);
  await sandbox.remove(made, deleteOptions);
  return made;
}
