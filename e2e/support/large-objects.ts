import { resource, type KubeClient } from '@tenure/kube';
import { apply, namespace, remove } from '@tenure/sandbox';
import pLimit from 'p-limit';
import { cli } from './cli';

const ROLE_BINDINGS = resource('rbac.authorization.k8s.io/v1', 'RoleBinding', 'rolebindings', 'namespaced');
const CONFIG_MAPS = resource('v1', 'ConfigMap', 'configmaps', 'namespaced');

function createAll(count: number, create: (index: number) => Promise<unknown>) {
  const inTurn = pLimit(4);
  return Promise.all(Array.from({ length: count }, (_, index) => inTurn(async () => void (await create(index)))));
}

/** Each binding has 1 MiB of subjects. Bindings alternate between users, which Tenure does not keep, and accounts of another namespace. */
export async function stageLargeBindings(client: KubeClient, home: string, count: number) {
  await apply(client, namespace(home));
  const names = Array.from({ length: 3600 }, (_, index) => String(index).padStart(230, 'a'));
  const subjects = [
    names.map((name) => ({ kind: 'User', name })),
    names.map((name) => ({ kind: 'ServiceAccount', name, namespace: 'default' })),
  ];
  await createAll(count, (index) =>
    client.create(ROLE_BINDINGS, {
      metadata: { namespace: home, name: `large-${index}` },
      roleRef: { kind: 'ClusterRole', name: 'view' },
      subjects: subjects[index % 2],
    }),
  );
}

/** ConfigMaps with 200 KB of annotations in a healthy namespace, and four stuck namespaces elsewhere. */
export async function stageLargeAnnotations(client: KubeClient, home: string, count: number) {
  await apply(client, namespace(home));
  const annotations = { note: 'x'.repeat(200_000) };
  await createAll(count, (index) =>
    client.create(CONFIG_MAPS, { metadata: { namespace: home, name: `large-${index}`, annotations } }),
  );
  const stuck = [1, 2, 3, 4].map((index) => `${home}-stuck-${index}`);
  for (const name of stuck) {
    const [made] = await apply(client, namespace(name));
    await client.create(CONFIG_MAPS, { metadata: { namespace: name, name, finalizers: ['example.com/hold'] } });
    await remove(client, made);
  }
  return stuck;
}

/** Runs `tenure doctor`, and gives its report and the most memory that it held. */
export async function doctorWithPeak(kubeconfig: string) {
  const tell = 'process.on(`exit`,()=>console.error(process.resourceUsage().maxRSS))';
  const env = { KUBECONFIG: kubeconfig, NODE_OPTIONS: `--import=data:text/javascript,${tell}` };
  const { stdout, stderr } = await cli(['doctor', '-o', 'json'], { env, timeout: 300_000 });
  return { report: JSON.parse(stdout), peakMiB: Number(stderr.trim().split('\n').at(-1)) / 1024 };
}
