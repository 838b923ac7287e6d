import { generateKeyPairSync } from 'node:crypto';
import { LOOPBACK, type Scratch } from '@tenure/programs';

export const ADMIN = 'admin';
export const CONTROLLER_MANAGER = 'controller-manager';

const CONTROLLERS = [
  'namespace',
  'garbage-collector',
  'resourcequota',
  'persistentvolume-binder',
  'persistentvolume-protection',
  'persistentvolumeclaim-protection',
  'serviceaccount',
  'clusterrole-aggregation',
];

const WITHOUT_PODS = [
  '--endpoint-reconciler-type=none',
  // The API server dials a webhook's Service by its cluster IP, so even those are on loopback.
  '--service-cluster-ip-range=127.77.0.0/16',
  // This plugin would refuse a Pod until its namespace has a default ServiceAccount.
  '--disable-admission-plugins=ServiceAccount',
];

/** The addresses of a cluster whose Pods run. */
export interface PodNetwork {
  /** This side of the link to the node. Pods can reach a server that listens here. */
  host: string;
  serviceRange: string;
}

export function etcdFlags(scratch: Scratch, url: string, peerUrl: string): string[] {
  return [
    `--data-dir=${scratch.path('etcd')}`,
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    '--unsafe-no-fsync',
  ];
}

/** `tokens` maps the names of users, who may all do anything, to their tokens. */
export function apiServerFlags(
  scratch: Scratch,
  port: number,
  etcdUrl: string,
  tokens: Record<string, string>,
  network?: PodNetwork,
): string[] {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const signingKey = scratch.write('signing.key', privateKey.export({ type: 'sec1', format: 'pem' }).toString());
  const users = Object.entries(tokens).map(([user, token]) => `${token},${user},${user},system:masters\n`);
  return [
    `--etcd-servers=${etcdUrl}`,
    `--bind-address=${network?.host ?? LOOPBACK}`,
    `--advertise-address=${network?.host ?? LOOPBACK}`,
    `--secure-port=${port}`,
    `--cert-dir=${scratch.dir}`,
    `--token-auth-file=${scratch.write('tokens.csv', users.join(''))}`,
    '--authorization-mode=RBAC',
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${signingKey}`,
    `--service-account-signing-key-file=${signingKey}`,
    '--profiling=false',
    ...(network
      ? [`--service-cluster-ip-range=${network.serviceRange}`, '--kubelet-preferred-address-types=InternalIP']
      : WITHOUT_PODS),
  ];
}

export function auditFlags(scratch: Scratch, logPath: string, bodies: boolean): string[] {
  const writes = ['create', 'update', 'patch', 'delete', 'deletecollection'];
  const policy = {
    apiVersion: 'audit.k8s.io/v1',
    kind: 'Policy',
    omitStages: ['RequestReceived'],
    rules: [
      { level: 'None', users: ['system:apiserver'] },
      { level: 'None', users: [CONTROLLER_MANAGER], verbs: ['get', 'list', 'watch', 'deletecollection'] },
      ...(bodies ? [{ level: 'RequestResponse', verbs: writes }] : []),
      { level: 'Metadata' },
    ],
  };
  return [
    `--audit-policy-file=${scratch.write('audit-policy.json', policy)}`,
    `--audit-log-path=${logPath}`,
    // The size is in megabytes. It is large because a rotation would hide the start of the log.
    '--audit-log-maxsize=100000',
  ];
}

export function controllerManagerFlags(scratch: Scratch, kubeconfig: string, network?: PodNetwork): string[] {
  return [
    `--kubeconfig=${kubeconfig}`,
    // A cluster that runs Pods keeps the default controllers, and gives each Pod the API server's certificate.
    network
      ? `--root-ca-file=${scratch.path('apiserver.crt')}`
      : `--controllers=${CONTROLLERS.map((name) => `${name}-controller`).join(',')}`,
    '--leader-elect=false',
    '--secure-port=0',
    '--kube-api-qps=1000',
    '--kube-api-burst=2000',
    '--concurrent-namespace-syncs=20',
    // A claim that the binder sees before its volume waits for the binder's next resync.
    '--pvclaimbinder-sync-period=1s',
    `--flex-volume-plugin-dir=${scratch.path('volume-plugins')}`,
  ];
}
