import { namespace, type Manifest } from '@tenure/sandbox';
import type { Sandbox } from './sandbox';
import { eventually } from './waiting';

export const CLEANUP = 'example.com/cleanup';

export const object = (apiVersion: string, kind: string, metadata: Manifest['metadata'], rest = {}): Manifest => ({
  apiVersion,
  kind,
  metadata,
  ...rest,
});

export const configMap = (namespace: string, name: string, ...finalizers: string[]) =>
  object('v1', 'ConfigMap', { namespace, name, finalizers });

export function pod(
  namespace: string,
  name: string,
  { finalizers = [], claimName = '', grace = 1, node = 'lost' } = {},
) {
  const spec = {
    nodeName: node,
    terminationGracePeriodSeconds: grace,
    containers: [{ name: 'main', image: 'sandbox.invalid/main', env: [{ name: 'PASSWORD', value: 'pod-password' }] }],
    volumes: claimName ? [{ name: 'disk', persistentVolumeClaim: { claimName } }] : [],
  };
  return object('v1', 'Pod', { namespace, name, finalizers }, { spec });
}

export const onlyIn = (name: string) => ({ matchLabels: { 'kubernetes.io/metadata.name': name } });

/** A webhook for one namespace, by default for its ConfigMaps, served by a Service that has nothing behind it. */
export function serviceWebhook(
  within: string,
  operation: string,
  service: { namespace: string; name: string },
  resources = ['configmaps'],
) {
  const webhook = {
    name: `${within}.example.com`,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { service },
    namespaceSelector: onlyIn(within),
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources, operations: [operation] }],
  };
  const metadata = { name: `guard-${within}` };
  return object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', metadata, { webhooks: [webhook] });
}

export function apiService(group: string, service: { namespace: string; name: string }) {
  const spec = {
    group,
    version: 'v1',
    groupPriorityMinimum: 50,
    versionPriority: 5,
    insecureSkipTLSVerify: true,
    service,
  };
  return object('apiregistration.k8s.io/v1', 'APIService', { name: `v1.${group}` }, { spec });
}

export function binding(name: string, role: string, subjects: object[], within?: string) {
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role };
  const kind = within ? 'RoleBinding' : 'ClusterRoleBinding';
  return object('rbac.authorization.k8s.io/v1', kind, { name, namespace: within }, { roleRef, subjects });
}

export const createNamespaces = (sandbox: Sandbox, ...names: string[]) =>
  Promise.all(names.map((name) => sandbox.apply(namespace(name))));

export const deleteNamespaces = (sandbox: Sandbox, ...names: string[]) =>
  Promise.all(names.map((name) => sandbox.remove(namespace(name))));

/** Waits until the namespace controller has written conditions, and they match. */
export const conditionsSay = (sandbox: Sandbox, name: string, pattern = /./) =>
  eventually(
    async () => expect(JSON.stringify((await sandbox.read(namespace(name))).status.conditions) ?? '').toMatch(pattern),
    { timeout: 60_000 },
  );

export const untilGone = (sandbox: Sandbox, name: string) =>
  eventually(async () => !(await sandbox.read(namespace(name))), { timeout: 60_000 });

/** Any change to a namespace makes its controller try again in 5 s, which spares a test the back-off. */
export async function goesAtNextTry(sandbox: Sandbox, name: string) {
  await sandbox.kubectl(['annotate', `namespace/${name}`, '--overwrite', `example.com/poked=${Date.now()}`]);
  await untilGone(sandbox, name);
}

/** Runs a command with `-o json`. Every Terminating namespace counts as stuck, unless `env` says otherwise. */
export async function report(sandbox: Sandbox, args: string[], env = {}) {
  const { code, stdout, stderr } = await sandbox.cli([...args, '-o', 'json'], {
    env: { TENURE_STUCK_AFTER: '0', ...env },
  });
  if (!stdout) throw new Error(`tenure ${args.join(' ')} ended with ${code}: ${stderr}`);
  return { code, stdout, stderr, ...JSON.parse(stdout) };
}

/** A finding or a cause as `Reason Kind name`. */
export const label = ({ reason, object }) => `${reason} ${object.kind} ${object.name}`;

export const causesOf = ({ findings }, name: string) =>
  findings.find(({ reason, object }) => reason === 'NamespaceStuck' && object.name === name)?.causes;
