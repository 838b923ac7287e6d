// Crossplane's real provider-kubernetes. Its "cloud" is the ConfigMaps of one namespace in the test's own cluster.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { childController, pause } from '@tenure/async';
import { CONFIG_MAPS } from '@tenure/ledger';
import { parse } from 'yaml';
import type { Random } from '../../faults/random';
import {
  Child,
  eventually,
  freePort,
  LOOPBACK,
  namespace,
  probe,
  showOnFailure,
  uniqueName,
  type Manifest,
  type Sandbox,
} from '../../support';
import { accountWith, workload } from '../../support/operators';
import { configMap, object } from '../../support/stuck';
import type { Operator, Thing } from './operator';

const { TENURE_TEST_PROVIDER_KUBERNETES: PROGRAM, TENURE_TEST_PROVIDER_KUBERNETES_CRDS: CRDS } = process.env;
const API = 'kubernetes.m.crossplane.io/v1alpha1';
const [HOME, ACCOUNT, CLOUD] = ['crossplane-system', 'provider-kubernetes-8c2e', 'cloud'];
const [LOCKED, SLOW] = ['test.example/locked', 'test.example/slow'];

export const hasProvider = Boolean(PROGRAM);

/** Only the namespaced kinds, which need no conversion webhook. The provider starts no controller for the others. */
export const providerCrds = (): Manifest[] =>
  (hasProvider ? readdirSync(CRDS) : [])
    .filter((file) => file.startsWith('kubernetes.m.'))
    .map((file) => parse(readFileSync(join(CRDS, file), 'utf8')));

/** The cloud refuses to delete what is locked. */
function lockPolicy() {
  const [apiVersion, metadata] = ['admissionregistration.k8s.io/v1', { name: 'locked' }];
  const matchConstraints = {
    objectSelector: { matchLabels: { [LOCKED]: 'true' } },
    resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['DELETE'] }],
  };
  return [
    object(apiVersion, 'ValidatingAdmissionPolicy', metadata, {
      spec: { matchConstraints, validations: [{ expression: 'false' }] },
    }),
    object(apiVersion, 'ValidatingAdmissionPolicyBinding', metadata, {
      spec: { policyName: 'locked', validationActions: ['Deny'] },
    }),
  ];
}

/** Lets each slow ConfigMap go some seconds after its deletion began. */
async function finishSlowDeletions(sandbox: Sandbox, random: Random, signal: AbortSignal) {
  while ((await pause(1000, signal), !signal.aborted))
    for (const { metadata } of await sandbox.client.list(CONFIG_MAPS, { namespace: CLOUD, labelSelector: SLOW }))
      if (Date.now() > Date.parse(metadata.deletionTimestamp) + random.fork(metadata.name).between(6000, 18_000))
        await sandbox.patch(configMap(CLOUD, metadata.name), { metadata: { finalizers: null } });
}

export async function startProvider(sandbox: Sandbox, random: Random): Promise<Operator> {
  // It has no flag for the addresses of its metrics and its webhook.
  if (Object.values(networkInterfaces()).some((addresses) => addresses?.some(({ internal }) => !internal)))
    throw new Error('provider-kubernetes starts only in a network namespace with nothing but loopback');
  const { cluster } = sandbox;
  const rules = [
    { apiGroups: ['kubernetes.m.crossplane.io'], resources: ['*'], verbs: ['*'] },
    { apiGroups: [''], resources: ['configmaps', 'secrets', 'events'], verbs: ['*'] },
    { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['get', 'list', 'watch'] },
  ];
  await sandbox.apply(namespace(HOME), namespace(CLOUD), ...accountWith(HOME, ACCOUNT, rules), ...lockPolicy());
  const kubeconfig = await cluster.kubeconfigFor({ namespace: HOME, serviceAccount: ACCOUNT });
  // It reads a certificate authority only from the kubeconfig itself.
  const credentials = JSON.parse(readFileSync(kubeconfig, 'utf8'));
  credentials.clusters[0].cluster = { server: cluster.url, 'certificate-authority-data': btoa(cluster.tls.ca) };
  // It counts a configuration's users by name alone, so each has the name of its namespace.
  const configure = (kind: string, home: string) => {
    const secret = { namespace: home, name: 'cloud' };
    const spec = { credentials: { source: 'Secret', secretRef: { ...secret, key: 'kubeconfig' } } };
    return sandbox.apply(
      object('v1', 'Secret', secret, { stringData: { kubeconfig: JSON.stringify(credentials) } }),
      object(API, kind, { namespace: kind === 'ProviderConfig' ? home : undefined, name: home }, { spec }),
    );
  };
  await configure('ClusterProviderConfig', HOME);

  const dir = cluster.scratch.path('provider-kubernetes');
  mkdirSync(dir);
  writeFileSync(join(dir, 'tls.crt'), cluster.tls.cert);
  writeFileSync(join(dir, 'tls.key'), cluster.tls.key);
  const probeAddress = `${LOOPBACK}:${await freePort()}`;
  const child = new Child({
    name: 'provider-kubernetes',
    command: PROGRAM,
    args: [`--health-probe-bind-addr=${probeAddress}`],
    dir,
    env: { KUBECONFIG: kubeconfig, TLS_SERVER_CERTS_DIR: dir },
    ready: async () => (await probe(`http://${probeAddress}/readyz`)).status === 200,
  });
  showOnFailure(() => [child]);
  const life = childController();
  const finishing = finishSlowDeletions(sandbox, random, life.signal);
  sandbox.defer(() => (life.abort(), Promise.all([finishing, child.kill()])));

  const objectOf = ({ namespace, name }: Thing) => object(API, 'Object', { namespace, name });
  return {
    title: 'the real provider-kubernetes',
    finalizer: 'finalizer.managedresource.crossplane.io',
    user: `system:serviceaccount:${HOME}:${ACCOUNT}`,
    async create(thing) {
      const { name, health, retained, ownCredentials } = thing;
      if (ownCredentials) await configure('ProviderConfig', thing.namespace);
      const metadata = {
        ...{ namespace: CLOUD, name },
        ...(health === 'failing' && { labels: { [LOCKED]: 'true' } }),
        ...(health === 'slow' && { labels: { [SLOW]: 'true' }, finalizers: [SLOW] }),
      };
      const spec = {
        managementPolicies: retained ? ['Observe', 'Create', 'Update'] : ['*'],
        providerConfigRef: {
          kind: ownCredentials ? 'ProviderConfig' : 'ClusterProviderConfig',
          name: ownCredentials ? thing.namespace : HOME,
        },
        forProvider: { manifest: object('v1', 'ConfigMap', metadata) },
      };
      await sandbox.apply({ ...objectOf(thing), spec });
      await eventually(async () => expect(await sandbox.read(configMap(CLOUD, name))).toBeDefined());
      return objectOf(thing);
    },
    async isLeft({ name }) {
      const live = await sandbox.read(configMap(CLOUD, name));
      return live !== undefined && !live.metadata.deletionTimestamp;
    },
    async heal(thing) {
      if (thing.health !== 'failing') return;
      await sandbox.patch(configMap(CLOUD, thing.name), { metadata: { labels: { [LOCKED]: null } } });
      // This spares the test the provider's back-off. The object may be gone by now.
      await sandbox
        .patch(objectOf(thing), { metadata: { annotations: { woken: uniqueName() } } })
        .catch(() => undefined);
    },
    async setRunning(running) {
      await (running ? child.start() : child.kill());
      await sandbox.apply(workload(HOME, ACCOUNT, { account: ACCOUNT, ready: Number(running) }));
    },
  };
}
