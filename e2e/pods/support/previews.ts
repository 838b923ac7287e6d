import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { parseAllDocuments } from 'yaml';
import { closeServer, crd, ROOT, type Manifest } from '../../support';
import { object } from '../../support/stuck';
import type { NodeSandbox } from './node';
import { CURRENT, imageOf } from './release';

const GROUP = 'storage.example.org';
const RBAC = 'rbac.authorization.k8s.io';
/** A real cloud takes a while to delete a bucket. Here the operator must ask this often, each time with its Secret. */
const DELETE_CALLS = 6;

export const BUCKET_CRD = crd(`${GROUP}/v1`, 'Bucket');

export const bucketIn = (namespace: string) =>
  object(`${GROUP}/v1`, 'Bucket', { namespace, name: 'media' }, { spec: { secretRef: { name: 'cloud-login' } } });

/** Starts the cloud of bucket-operator.mjs. Gives the buckets that exist, as `/NAMESPACE/NAME`. */
export async function startCloud(sandbox: NodeSandbox): Promise<Map<string, number>> {
  const callsLeft = new Map<string, number>();
  const cloud = createServer(({ method, url, headers }, response) => {
    if (headers.authorization !== 'sesame') response.statusCode = 401;
    else if (method === 'PUT') callsLeft.set(url, DELETE_CALLS);
    else if (callsLeft.get(url) > 1) {
      callsLeft.set(url, callsLeft.get(url) - 1);
      response.statusCode = 409;
    } else callsLeft.delete(url);
    response.end('{}');
  });
  await once(cloud.listen(0, sandbox.node.network.host), 'listening');
  sandbox.defer(() => closeServer(cloud));
  await sandbox.node.expose({ namespace: 'default', name: 'cloud' }, 80, (cloud.address() as AddressInfo).port);
  return callsLeft;
}

/** A Bucket, the Secret that its clean-up needs, and an operator that serves this namespace alone. */
export function previewIn(namespace: string): Manifest[] {
  const id = { namespace, name: 'bucket-operator' };
  const rules = [
    { apiGroups: [GROUP], resources: ['buckets', 'buckets/status'], verbs: ['get', 'list', 'patch'] },
    { apiGroups: [''], resources: ['secrets'], verbs: ['get'] },
  ];
  const container = {
    name: 'main',
    image: imageOf(CURRENT),
    command: ['node', '/operator/main.mjs'],
    env: [{ name: 'NODE_EXTRA_CA_CERTS', value: '/var/run/secrets/kubernetes.io/serviceaccount/ca.crt' }],
    volumeMounts: [{ name: 'code', mountPath: '/operator' }],
  };
  const volumes = [{ name: 'code', configMap: { name: id.name } }];
  const labels = { app: id.name };
  const template = { metadata: { labels }, spec: { serviceAccountName: id.name, containers: [container], volumes } };
  const code = readFileSync(`${ROOT}e2e/pods/support/bucket-operator.mjs`, 'utf8');
  return [
    object('v1', 'ServiceAccount', id),
    object(`${RBAC}/v1`, 'Role', id, { rules }),
    object(`${RBAC}/v1`, 'RoleBinding', id, {
      roleRef: { apiGroup: RBAC, kind: 'Role', name: id.name },
      subjects: [{ kind: 'ServiceAccount', ...id }],
    }),
    object('v1', 'Secret', { namespace, name: 'cloud-login' }, { data: { key: btoa('sesame') } }),
    object('v1', 'ConfigMap', id, { data: { 'main.mjs': code } }),
    object('apps/v1', 'Deployment', id, { spec: { selector: { matchLabels: labels }, template } }),
    bucketIn(namespace),
  ];
}

/** A recipe of deploy/hooks as it is written, but for its image. */
export const hookFor = (tool: 'argocd' | 'helm'): Manifest[] =>
  ['rights', tool]
    .map((name) =>
      readFileSync(`${ROOT}deploy/hooks/${name}.yaml`, 'utf8').replace(/image: \S+/, `image: ${imageOf(CURRENT)}`),
    )
    .flatMap((text) => parseAllDocuments(text).map((document) => document.toJS()));
