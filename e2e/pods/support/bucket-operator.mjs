// An operator that runs in a Pod. It makes a bucket in the test's cloud for each Bucket of its namespace, and needs
// its Secret, its role and its own Pod to delete that bucket again.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const FINALIZER = 'storage.example.org/bucket';
const account = (file) => readFileSync(`/var/run/secrets/kubernetes.io/serviceaccount/${file}`, 'utf8');
const namespace = account('namespace');
const buckets = `/apis/storage.example.org/v1/namespaces/${namespace}/buckets`;

async function call(url, options) {
  const response = await fetch(url, { signal: AbortSignal.timeout(5000), ...options });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response.json();
}

const kubernetes = (path, patch) =>
  call(`https://kubernetes.default.svc${path}`, {
    headers: { authorization: `Bearer ${account('token')}`, 'content-type': 'application/merge-patch+json' },
    ...(patch && { method: 'PATCH', body: JSON.stringify(patch) }),
  });

async function cloud(method, name) {
  const { data } = await kubernetes(`/api/v1/namespaces/${namespace}/secrets/cloud-login`);
  await call(`http://cloud.default.svc/${namespace}/${name}`, { method, headers: { authorization: atob(data.key) } });
}

async function reconcile({ metadata: { name, deletionTimestamp }, status }) {
  if (deletionTimestamp) {
    await cloud('DELETE', name);
    await kubernetes(`${buckets}/${name}`, { metadata: { finalizers: null } });
  } else if (!status?.ready) {
    await kubernetes(`${buckets}/${name}`, { metadata: { finalizers: [FINALIZER] } });
    await cloud('PUT', name);
    await kubernetes(`${buckets}/${name}/status`, { status: { ready: true } });
  }
}

process.on('SIGTERM', () => process.exit());
for (;;) {
  await kubernetes(buckets)
    .then(({ items }) => Promise.all(items.map(reconcile)))
    .catch((error) => console.error(error.message, error.cause?.message ?? ''));
  await sleep(500);
}
