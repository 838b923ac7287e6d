import { randomUUID } from 'node:crypto';
import { appendFileSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { Child, freePort, LOOPBACK, probe, showOnFailure, type Manifest, type Sandbox } from '../../support';
import { helm } from '../../support/helm';

export const CAPSULE_NAMESPACE = 'capsule-system';
export const CAPSULE_ACCOUNT = 'capsule';
/** The name of both its validating and its mutating webhook configuration. */
export const CAPSULE_WEBHOOKS = 'capsule-dynamic-webhook';

/** The `tenant()` builder makes this user the owner. */
const OWNER = 'owner';
const ADMINISTRATOR = 'capsule-administrator';

function pathFrom(variable: string) {
  const path = process.env[variable];
  if (!path) throw new Error(`${variable} is not set: use \`npm run test:operators\``);
  return path;
}

/** A build from source calls itself "dev" and its chart 0.0.0, so the version is told by a CRD that 0.14 added. */
export const capsuleVersion = () =>
  existsSync(join(pathFrom('TENURE_TEST_CAPSULE_CHART'), 'crds/capsule.clastix.io_globalresourcequotas.yaml'))
    ? '0.14.0'
    : '0.13.9';

const documentsIn = (text: string): Manifest[] =>
  parseAllDocuments(text)
    .map((document) => document.toJS())
    .filter(Boolean);

/** The chart's objects with its defaults, but for the certificate and the webhooks' address. */
async function renderChart({ cluster }: Sandbox, webhookPort: number) {
  const chart = cluster.scratch.path('capsule-chart');
  cpSync(pathFrom('TENURE_TEST_CAPSULE_CHART'), chart, { recursive: true });
  // Helm wants capsule-proxy to be downloaded, although it is off by default.
  const { dependencies, ...description } = parse(readFileSync(join(chart, 'Chart.yaml'), 'utf8'));
  writeFileSync(join(chart, 'Chart.yaml'), stringify(description));
  const caBundle = Buffer.from(cluster.tls.ca).toString('base64');
  const { stdout } = await helm(['template', 'capsule', chart, '--namespace', CAPSULE_NAMESPACE, '--no-hooks'], {
    crds: { install: false },
    certManager: { generateCertificates: false },
    tls: { enableController: false, create: false },
    webhooks: { service: { url: `https://${LOOPBACK}:${webhookPort}`, caBundle } },
    manager: { options: { administrators: [{ kind: 'User', name: ADMINISTRATOR }] } },
  });
  const crds = readdirSync(join(chart, 'crds'))
    .filter((file) => file.endsWith('.yaml'))
    .flatMap((file) => documentsIn(readFileSync(join(chart, 'crds', file), 'utf8')));
  return { crds, objects: documentsIn(stdout).filter(({ kind }) => kind !== 'Secret' && kind !== 'Service') };
}

/** The API server reads its users only when it starts. */
async function addUsers({ cluster }: Sandbox) {
  const [owner, administrator] = [randomUUID(), randomUUID()];
  appendFileSync(
    cluster.scratch.path('tokens.csv'),
    `${owner},${OWNER},${OWNER},projectcapsule.dev\n${administrator},${ADMINISTRATOR},${ADMINISTRATOR},system:masters\n`,
  );
  await cluster.apiServer.restart();
  return {
    owner: await cluster.kubeconfigFor({ token: owner }),
    administrator: await cluster.kubeconfigFor({ token: administrator }),
  };
}

/**
 * Runs the real Capsule with its chart's CRDs, account, arguments and webhooks. It restarts the API server, so call it
 * before anything else is started. Capsule's probe listens on port 10080 of every interface, so only one can run, and
 * only where there is nothing but loopback.
 */
export async function startCapsule(sandbox: Sandbox) {
  if (Object.values(networkInterfaces()).some((addresses) => addresses?.some(({ internal }) => !internal)))
    throw new Error(
      'Capsule starts only in a network namespace with nothing but loopback: use `npm run test:operators`',
    );
  const { cluster } = sandbox;
  const [webhookPort, metricsPort] = [await freePort(), await freePort()];
  const controllersRan = cluster.controllerManager.running;
  // Started again after the CRDs are in, the garbage collector knows of them at once.
  await cluster.controllerManager.kill();
  const [{ crds, objects }, kubeconfigs] = await Promise.all([renderChart(sandbox, webhookPort), addUsers(sandbox)]);
  for (const crd of crds) {
    const standIn = await sandbox.read(crd);
    if (standIn) await sandbox.patch(crd, [{ op: 'replace', path: '/spec', value: crd.spec }]);
  }
  await cluster.installCrds(...crds);
  if (controllersRan) await cluster.controllerManager.start();

  const deployment = objects.find(({ kind }) => kind === 'Deployment')!;
  await sandbox.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: CAPSULE_NAMESPACE } });
  for (const object of objects) {
    const namespace = ['ServiceAccount', 'Deployment'].includes(object.kind) ? CAPSULE_NAMESPACE : undefined;
    await sandbox.apply({ ...object, metadata: { ...object.metadata, namespace } });
  }

  const dir = cluster.scratch.path('capsule');
  mkdirSync(dir);
  writeFileSync(join(dir, 'tls.crt'), cluster.tls.cert);
  writeFileSync(join(dir, 'tls.key'), cluster.tls.key);
  const { template } = deployment.spec as { template: { spec: { containers: { args: string[] }[] } } };
  const child = new Child({
    name: 'capsule',
    command: pathFrom('TENURE_TEST_CAPSULE'),
    dir,
    // Of two values for one flag, the later counts.
    args: [
      ...template.spec.containers[0].args,
      '--enable-leader-election=false',
      `--webhook-port=${webhookPort}`,
      `--webhook-cert-path=${dir}`,
      `--metrics-addr=${LOOPBACK}:${metricsPort}`,
    ],
    env: {
      KUBECONFIG: await cluster.kubeconfigFor({ serviceAccount: CAPSULE_ACCOUNT, namespace: CAPSULE_NAMESPACE }),
      NAMESPACE: CAPSULE_NAMESPACE,
      SERVICE_ACCOUNT: CAPSULE_ACCOUNT,
    },
    ready: () => admits(sandbox),
  });
  showOnFailure(() => [child]);
  sandbox.defer(() => child.kill());
  await child.start();
  return {
    /** `start` resolves once its webhooks are registered and answer. */
    child,
    version: capsuleVersion(),
    /** The kubeconfig of the user `owner`, who has only the rights that Capsule gives. */
    owner: kubeconfigs.owner,
    /** The kubeconfig of a cluster-admin who is also in the CapsuleConfiguration's `administrators`. */
    administrator: kubeconfigs.administrator,
    metrics: async () => (await probe(`http://${LOOPBACK}:${metricsPort}/metrics`)).body,
  };
}

export type Capsule = Awaited<ReturnType<typeof startCapsule>>;

async function admits(sandbox: Sandbox) {
  for (const kind of ['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration']) {
    const configuration = { apiVersion: 'admissionregistration.k8s.io/v1', kind, metadata: { name: CAPSULE_WEBHOOKS } };
    if (!(await sandbox.read(configuration))) return false;
  }
  await sandbox.client.request('create', {
    action: 'try out a Tenant',
    method: 'POST',
    path: '/apis/capsule.clastix.io/v1beta2/tenants?dryRun=All',
    body: {
      apiVersion: 'capsule.clastix.io/v1beta2',
      kind: 'Tenant',
      metadata: { name: 'dry-run' },
      spec: { owners: [{ kind: 'User', name: OWNER }] },
    },
  });
  return true;
}
