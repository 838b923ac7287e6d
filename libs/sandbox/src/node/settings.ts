import type { Machine, NodeNetwork } from './machine';

export const PAUSE_IMAGE = 'localhost/pause:sandbox';

/** The machine may make no cgroup and load no AppArmor profile, so no resource limit is enforced. */
export function containerdFlags(machine: Machine, { podRange }: NodeNetwork): string[] {
  const path = (name: string): string => JSON.stringify(machine.scratch.path(name));
  // Unlike a bridge, `ptp` routes every packet, so a Service's replies are translated without the br_netfilter module.
  const ipam = { type: 'host-local', subnet: podRange, routes: [{ dst: '0.0.0.0/0' }] };
  machine.write('networks/pods.conflist', { cniVersion: '0.4.0', name: 'pods', plugins: [{ type: 'ptp', ipam }] });
  const config = `
version = 2
root = ${path('containerd')}
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${PAUSE_IMAGE}"
disable_apparmor = true
disable_cgroup = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = ${path('cni')}
conf_dir = ${path('networks')}
`;
  return [`--config=${machine.write('containerd.toml', config)}`];
}

export function kubeletFlags(machine: Machine, { host, node }: NodeNetwork, kubeconfig: string): string[] {
  const config = machine.write('kubelet.json', {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    featureGates: { KubeletInUserNamespace: true },
    containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    failSwapOn: false,
    makeIPTablesUtilChains: false,
    // The real machine's free disk and memory must not evict a Pod, or delete an image that cannot be pulled again.
    localStorageCapacityIsolation: false,
    evictionHard: {},
    imageGCHighThresholdPercent: 100,
    clusterDNS: [host],
    clusterDomain: 'cluster.local',
    resolvConf: '',
    volumePluginDir: machine.scratch.path('volume-plugins'),
    // Only the test's own network reaches the kubelet.
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
  });
  return [`--config=${config}`, `--kubeconfig=${kubeconfig}`, `--node-ip=${node}`];
}

export function proxyFlags({ podRange }: NodeNetwork, kubeconfig: string): string[] {
  return [
    `--kubeconfig=${kubeconfig}`,
    '--proxy-mode=nftables',
    `--cluster-cidr=${podRange}`,
    '--feature-gates=KubeletInUserNamespace=true',
    // With these, kube-proxy leaves the kernel's connection tracking as it is.
    '--conntrack-max-per-core=0',
    '--conntrack-tcp-timeout-established=0',
    '--conntrack-tcp-timeout-close-wait=0',
  ];
}

/** CoreDNS answers for the cluster's Services, and forwards nothing. */
export const corefile = ({ host }: NodeNetwork, kubeconfig: string): string => `
cluster.local:53 {
  bind ${host}
  kubernetes {
    kubeconfig ${kubeconfig} sandbox
  }
}
`;
