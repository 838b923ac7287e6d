/** One way to get a program. `path` is where the program lies in what is unpacked. */
export type Source = { path: string; package: string; version: string } & (
  | { route: 'conda' }
  /** `suite` takes the package from that release of Debian, whichever this machine runs. */
  | { route: 'debian'; suite?: string }
  | { route: 'release'; url: string; checksums: string }
);

const ARCH = process.arch === 'x64' ? 'amd64' : process.arch;
const KUBERNETES = '1.34.3';

const conda = (program: string, name: string, version: string): Source => ({
  route: 'conda',
  package: name,
  version,
  path: `bin/${program}`,
});

/** The distribution pins the version. */
const debian = (program: string, name = program): Source => ({
  route: 'debian',
  package: name,
  version: 'debian',
  path: `usr/bin/${program}`,
});

/** `file` is a `.tar.gz` that holds `path`, or the program itself. */
function release(name: string, version: string, base: string, file: string, checksums: string, path = file): Source {
  return { route: 'release', package: name, version, url: `${base}/${file}`, checksums: `${base}/${checksums}`, path };
}

function github(repository: string, version: string, file: string, checksums: string, path?: string): Source {
  const base = `https://github.com/${repository}/releases/download/v${version}`;
  return release(repository.replace('/', '-'), version, base, file, checksums, path);
}

function kubernetes(program: string, condaPackage: string): Source[] {
  const base = `https://dl.k8s.io/release/v${KUBERNETES}/bin/linux/${ARCH}`;
  return [conda(program, condaPackage, KUBERNETES), release(program, KUBERNETES, base, program, `${program}.sha256`)];
}

const cniPlugin = (plugin: string): Source[] => [
  { ...debian(plugin, 'containernetworking-plugins'), path: `usr/lib/cni/${plugin}` },
];

function prometheus(program: string): Source {
  const folder = `prometheus-2.42.0.linux-${ARCH}`;
  return github('prometheus/prometheus', '2.42.0', `${folder}.tar.gz`, 'sha256sums.txt', `${folder}/${program}`);
}

function natsRelease(version: string): Source {
  const folder = `nats-server-v${version}-linux-${ARCH}`;
  return github('nats-io/nats-server', version, `${folder}.tar.gz`, 'SHA256SUMS', `${folder}/nats-server`);
}

const ETCD = `etcd-v3.5.21-linux-${ARCH}`;
const HELM = `helm-v4.2.0-linux-${ARCH}.tar.gz`;
const COMPOSE = `docker-compose-linux-${process.arch === 'x64' ? 'x86_64' : 'aarch64'}`;

/** Each program's sources, in the order in which they are tried. */
export const PROGRAMS = {
  etcd: [
    conda('etcd', 'etcd', '3.4.16'),
    debian('etcd', 'etcd-server'),
    github('etcd-io/etcd', '3.5.21', `${ETCD}.tar.gz`, 'SHA256SUMS', `${ETCD}/etcd`),
  ],
  'kube-apiserver': kubernetes('kube-apiserver', 'kubernetes-server'),
  'kube-controller-manager': kubernetes('kube-controller-manager', 'kubernetes-server'),
  'kube-scheduler': kubernetes('kube-scheduler', 'kubernetes-server'),
  'kube-proxy': kubernetes('kube-proxy', 'kubernetes-server'),
  kubelet: kubernetes('kubelet', 'kubernetes-server'),
  kubectl: kubernetes('kubectl', 'kubernetes-client'),
  'nats-server': [{ ...debian('nats-server'), path: 'usr/sbin/nats-server' }, natsRelease('2.10.27')],
  // Replicated streams need 2.10, and Debian 12 has 2.9. Debian 13's package runs on 12 too.
  'nats-server-2.10': [
    { route: 'debian', package: 'nats-server', suite: 'trixie', version: 'trixie', path: 'usr/sbin/nats-server' },
    natsRelease('2.10.27'),
  ],
  // The version that the chart ships.
  'nats-server-2.15': [
    { route: 'debian', package: 'nats-server', suite: 'forky', version: 'forky', path: 'usr/sbin/nats-server' },
    natsRelease('2.15.1'),
  ],
  temporal: [
    conda('temporal', 'temporalio-cli', '1.7.0'),
    github('temporalio/cli', '1.7.0', `temporal_cli_1.7.0_linux_${ARCH}.tar.gz`, 'checksums.txt', 'temporal'),
  ],
  helm: [
    conda('helm', 'kubernetes-helm', '4.2.0'),
    release('helm', '4.2.0', 'https://get.helm.sh', HELM, `${HELM}.sha256sum`, `linux-${ARCH}/helm`),
  ],
  'jaeger-all-in-one': [conda('jaeger-all-in-one', 'jaeger-all-in-one', '1.31.0')],
  prometheus: [debian('prometheus'), prometheus('prometheus')],
  // Debian 13 gives promtool a package of its own.
  promtool: [debian('promtool', 'prometheus'), debian('promtool'), prometheus('promtool')],
  'docker-compose': [
    conda('docker-compose', 'docker-compose', '5.5.1'),
    github('docker/compose', '5.5.1', COMPOSE, `${COMPOSE}.sha256`),
  ],
  k9s: [conda('k9s', 'k9s', '0.50.18')],
  actionlint: [conda('actionlint', 'actionlint', '1.7.12')],
  argocd: [
    conda('argocd', 'argocd-cli', '3.4.3'),
    github('argoproj/argo-cd', '3.4.3', `argocd-linux-${ARCH}`, 'cli_checksums.txt'),
  ],
  // Debian 13 moved busybox into /usr.
  busybox: [{ ...debian('busybox', 'busybox-static'), path: 'bin/busybox' }, debian('busybox', 'busybox-static')],
  'redis-server': [conda('redis-server', 'redis-server', '8.8.0')],
  containerd: [debian('containerd')],
  'containerd-shim-runc-v2': [debian('containerd-shim-runc-v2', 'containerd')],
  ctr: [debian('ctr', 'containerd')],
  runc: [{ ...debian('runc'), path: 'usr/sbin/runc' }],
  'cni-ptp': cniPlugin('ptp'),
  'cni-host-local': cniPlugin('host-local'),
  'cni-loopback': cniPlugin('loopback'),
  coredns: [conda('coredns', 'coredns', '1.8.4')],
} satisfies Record<string, Source[]>;

export type ProgramName = keyof typeof PROGRAMS;

/** The servers that the demo runs. */
export const SERVERS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'nats-server', 'temporal'] as const;

/** The programs that run inside a node's namespaces. */
export const NODE_PROGRAMS = [
  'kubelet',
  'kube-proxy',
  'containerd',
  'containerd-shim-runc-v2',
  'ctr',
  'runc',
  'cni-ptp',
  'cni-host-local',
  'cni-loopback',
] as const;
