import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import {
  apply,
  Child,
  freePort,
  LOOPBACK,
  patch,
  probe,
  read,
  type ControlPlane,
  type Manifest,
} from '@tenure/sandbox';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { helm } from './helm';

export const CAPSULE_NAMESPACE = 'capsule-system';
export const CAPSULE_ACCOUNT = 'capsule';
/** The name of both its validating and its mutating webhook configuration. */
export const CAPSULE_WEBHOOKS = 'capsule-dynamic-webhook';

/** The `tenant()` builder makes this user the owner. */
export const OWNER = 'owner';
export const ADMINISTRATOR = 'capsule-administrator';

export const WEBHOOK_CONFIGURATIONS = ['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration'].map(
  (kind) => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind,
    metadata: { name: CAPSULE_WEBHOOKS },
  }),
);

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
async function renderChart(cluster: ControlPlane, webhookPort: number) {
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

/**
 * Installs the real Capsule with its chart's CRDs, account, arguments and webhooks, and does not start it. Its probe
 * listens on port 10080 of every interface, so only one can run, and only where there is nothing but loopback.
 */
export async function installCapsule(cluster: ControlPlane) {
  if (Object.values(networkInterfaces()).some((addresses) => addresses?.some(({ internal }) => !internal)))
    throw new Error(
      'Capsule starts only in a network namespace with nothing but loopback: use `npm run test:operators`',
    );
  const { client } = cluster;
  const [webhookPort, metricsPort] = [await freePort(), await freePort()];
  const { crds, objects } = await renderChart(cluster, webhookPort);
  for (const crd of crds) {
    const standIn = await read(client, crd);
    if (standIn) await patch(client, crd, [{ op: 'replace', path: '/spec', value: crd.spec }]);
  }
  await cluster.installCrds(...crds);

  const deployment = objects.find(({ kind }) => kind === 'Deployment')!;
  await apply(client, { apiVersion: 'v1', kind: 'Namespace', metadata: { name: CAPSULE_NAMESPACE } });
  for (const object of objects) {
    const namespace = ['ServiceAccount', 'Deployment'].includes(object.kind) ? CAPSULE_NAMESPACE : undefined;
    await apply(client, { ...object, metadata: { ...object.metadata, namespace } });
  }

  const dir = cluster.scratch.path('capsule');
  mkdirSync(dir);
  writeFileSync(join(dir, 'tls.crt'), cluster.tls.cert);
  writeFileSync(join(dir, 'tls.key'), cluster.tls.key);
  const { template } = deployment.spec as { template: { spec: { containers: { args: string[] }[] } } };
  const env = {
    KUBECONFIG: await cluster.kubeconfigFor({ serviceAccount: CAPSULE_ACCOUNT, namespace: CAPSULE_NAMESPACE }),
    NAMESPACE: CAPSULE_NAMESPACE,
    SERVICE_ACCOUNT: CAPSULE_ACCOUNT,
  };
  return {
    /** Its `start` resolves once Capsule's webhooks are registered and answer. */
    newProcess: (args: string[] = []) =>
      new Child({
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
          ...args,
        ],
        env,
        ready: () => admits(cluster),
      }),
    metrics: async () => (await probe(`http://${LOOPBACK}:${metricsPort}/metrics`)).body,
  };
}

async function admits({ client }: ControlPlane) {
  for (const configuration of WEBHOOK_CONFIGURATIONS) if (!(await read(client, configuration))) return false;
  await client.request('create', {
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
