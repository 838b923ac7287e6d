import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import {
  Child,
  eventually,
  freePort,
  LOOPBACK,
  namespace,
  probe,
  resourceOf,
  showOnFailure,
  temporalCluster,
  type Manifest,
  type Sandbox,
} from '../../support';
import { helm } from '../../support/helm';

const HOME = 'temporal-system';
/** The operator has no flag for this, and listens on every interface. */
const WEBHOOK_PORT = 9443;
/** Every TemporalCluster of the tests has this name, and is in one of these namespaces. All lead to the one dev server. */
export const CLUSTER = 'prod';
export const CLUSTER_HOMES = ['workflows', 'doomed'];

const chart = () => process.env.TENURE_TEST_TEMPORAL_OPERATOR_CHART!;

const documentsIn = (text: string): Manifest[] =>
  parseAllDocuments(text)
    .map((document) => document.toJS())
    .filter(Boolean);

/** Give these to `useSandbox`. */
export const temporalOperatorCrds = () =>
  readdirSync(join(chart(), 'crds')).flatMap((file) => documentsIn(readFileSync(join(chart(), 'crds', file), 'utf8')));

export const temporalOperatorChart = async () =>
  documentsIn((await helm(['template', 'operator', chart(), '--namespace', HOME])).stdout).map((object) => ({
    ...object,
    metadata: { ...object.metadata, namespace: HOME },
  }));

/** Installs the chart's account, roles and webhooks, and gives the account's name. */
async function install(sandbox: Sandbox) {
  const objects: Manifest[] = await temporalOperatorChart();
  const caBundle = Buffer.from(sandbox.cluster.tls.ca).toString('base64');
  await sandbox.apply(namespace(HOME));
  for (const object of objects.filter(({ kind }) => /ServiceAccount|Role|WebhookConfiguration/.test(kind))) {
    for (const webhook of (object.webhooks ?? []) as { clientConfig }[])
      webhook.clientConfig = {
        url: `https://${LOOPBACK}:${WEBHOOK_PORT}${webhook.clientConfig.service.path}`,
        caBundle,
      };
    await sandbox.apply(object);
  }
  return objects.find(({ kind }) => kind === 'ServiceAccount')!.metadata.name;
}

/**
 * Runs the real temporal-operator with its chart's webhooks, beside the sandbox's Temporal server. Without a `kubeconfig`
 * it has its chart's account.
 */
export async function startTemporalOperator(sandbox: Sandbox, kubeconfig?: string) {
  if (Object.values(networkInterfaces()).some((addresses) => addresses?.some(({ internal }) => !internal)))
    throw new Error('temporal-operator starts only in a network namespace with nothing but loopback');
  const { cluster } = sandbox;
  const account = await install(sandbox);
  const dir = cluster.scratch.path('temporal-operator');
  const certificates = join(dir, 'k8s-webhook-server/serving-certs');
  mkdirSync(certificates, { recursive: true });
  writeFileSync(join(certificates, 'tls.crt'), cluster.tls.cert);
  writeFileSync(join(certificates, 'tls.key'), cluster.tls.key);
  const names = CLUSTER_HOMES.map((home) => `${CLUSTER}-frontend.${home}`);
  const hosts = cluster.scratch.write('hosts', `${LOOPBACK} localhost ${names.join(' ')}\n`);
  const probeAddress = `${LOOPBACK}:${await freePort()}`;
  const child = new Child({
    name: 'temporal-operator',
    // It dials a Service's name, so it gets a hosts file in a mount namespace of its own.
    command: 'unshare',
    args: [
      ...['--mount', 'sh', '-c', 'mount --bind "$0" /etc/hosts && exec "$@"', hosts],
      ...[
        process.env.TENURE_TEST_TEMPORAL_OPERATOR!,
        '--metrics-bind-address=0',
        `--health-probe-bind-address=${probeAddress}`,
      ],
    ],
    dir,
    env: { KUBECONFIG: kubeconfig ?? (await cluster.kubeconfigFor({ serviceAccount: account, namespace: HOME })) },
    ready: async () => (await probe(`http://${probeAddress}/readyz`)).status === 200,
  });
  showOnFailure(() => [child]);
  sandbox.defer(() => child.kill());
  return child.start();
}

/** Makes a TemporalCluster, and plays the kubelet for the Jobs and Deployments by which the operator judges it. */
export async function createCluster(sandbox: Sandbox, home: string) {
  const store = (databaseName: string) => ({
    sql: { user: 'temporal', pluginName: 'postgres12', databaseName, connectAddr: `${LOOPBACK}:1` },
    passwordSecretRef: { name: 'database', key: 'password' },
  });
  const spec = {
    version: '1.24.3',
    services: { frontend: { port: sandbox.temporal.port } },
    persistence: { defaultStore: store('temporal'), visibilityStore: store('visibility') },
  };
  await sandbox.apply(namespace(home));
  const [cluster] = await eventually(() => sandbox.apply(temporalCluster(home, CLUSTER, { spec })));
  const all = async (apiVersion: string, kind: string) =>
    (await sandbox.client.list(await resourceOf(sandbox.client, { apiVersion, kind }), { namespace: home })).map(
      (object) => ({ ...object, apiVersion, kind }),
    );

  /** Resolves once the operator has set the cluster's condition to match. */
  const setReady = (ready: boolean) =>
    eventually(
      async () => {
        for (const job of await all('batch/v1', 'Job')) await sandbox.setStatus(job, { succeeded: 1 });
        for (const deployment of await all('apps/v1', 'Deployment')) {
          const up = Number(ready);
          await sandbox.setStatus(deployment, {
            ...{ observedGeneration: deployment.metadata.generation, replicas: 1, updatedReplicas: 1 },
            ...{ readyReplicas: up, availableReplicas: up },
            conditions: [
              { type: 'Progressing', status: 'True', reason: 'NewReplicaSetAvailable' },
              { type: 'Available', status: ready ? 'True' : 'False' },
            ],
          });
        }
        const { conditions } = (await sandbox.read(cluster)).status;
        expect(conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: ready ? 'True' : 'False' }));
      },
      { timeout: 120_000, interval: 200 },
    );
  await setReady(true);
  return { object: cluster, setReady };
}
