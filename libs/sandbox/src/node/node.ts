import { readFileSync, rmSync } from 'node:fs';
import { UsageError } from '@tenure/errors';
import { Child, findPrograms, NODE_PROGRAMS, probe, type ChildOptions } from '@tenure/programs';
import { startControlPlane, type ControlPlane, type ControlPlaneOptions } from '../servers/control-plane';
import { apply, read } from '../staging/objects';
import { writeImage, type SmallImage } from './images';
import { Machine, type NodeNetwork } from './machine';
import { Provisioner } from './provisioner';
import { containerdFlags, corefile, kubeletFlags, PAUSE_IMAGE, proxyFlags } from './settings';

/** An image that every node has. */
export const BUSYBOX_IMAGE = 'localhost/busybox:sandbox';

const NODE = { apiVersion: 'v1', kind: 'Node', metadata: { name: 'node' } };

export interface NodeOptions extends Omit<ControlPlaneOptions, 'network' | 'controllers' | 'certificate'> {
  /** Nothing can be pulled, so these are all the images: each the path of an archive, or one to make. */
  images?: (string | SmallImage)[];
}

interface NodeState {
  spec: { taints?: object[] };
  status: { conditions?: { type: string; status: string }[] };
}

/** A cluster whose Pods really run: a control plane, a scheduler and CoreDNS here, and a kubelet on a `Machine`. */
export class ClusterNode {
  cluster!: ControlPlane;
  network!: NodeNetwork;
  provisioner: Provisioner | undefined;
  /** The scheduler, CoreDNS, containerd, the kubelet and kube-proxy. */
  readonly servers: Child[] = [];
  readonly machine = new Machine(NODE.metadata.name);
  private imported = 0;

  async start({ images = [], ...options }: NodeOptions): Promise<this> {
    try {
      this.network = await this.machine.boot();
      const outcomes = await Promise.allSettled([this.startControlPlane(options), this.startRuntime(images)]);
      for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
      await this.join();
      this.provisioner = new Provisioner(this.cluster.client, this.machine);
      await this.provisioner.start();
      return this;
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  async addImage(image: string | SmallImage): Promise<void> {
    const name = `images/${this.imported++}.tar`;
    const archive = typeof image === 'string' ? this.machine.copy(name, image) : this.machine.write(name, '');
    if (typeof image !== 'string') await writeImage(image, archive);
    await this.machine.run('ctr', '--namespace=k8s.io', 'images', 'import', archive);
    rmSync(archive);
  }

  /** Makes a Service whose `port` leads to `target`, a port on which a server of the test listens at `network.host`. */
  async expose(metadata: { namespace: string; name: string }, port: number, target: number): Promise<void> {
    await apply(
      this.cluster.client,
      { apiVersion: 'v1', kind: 'Service', metadata, spec: { ports: [{ port }] } },
      {
        apiVersion: 'discovery.k8s.io/v1',
        kind: 'EndpointSlice',
        metadata: { ...metadata, labels: { 'kubernetes.io/service-name': metadata.name } },
        addressType: 'IPv4',
        endpoints: [{ addresses: [this.network.host] }],
        ports: [{ name: '', port: target }],
      },
    );
  }

  /** Sends SIGKILL to the containers of a Pod, as the kernel does when memory runs out. The kubelet restarts them. */
  async crash(pod: { status: { containerStatuses: { containerID: string }[] } }): Promise<void> {
    for (const { containerID } of pod.status.containerStatuses) {
      const id = containerID.replace('containerd://', '');
      await this.machine.run('ctr', '--namespace=k8s.io', 'tasks', 'kill', '--signal=SIGKILL', id);
    }
  }

  /** The id of each container that has a process, in the form that a Pod's status gives. */
  async runningContainers(): Promise<string[]> {
    const ids = await this.machine.run('ctr', '--namespace=k8s.io', 'tasks', 'list', '--quiet');
    return (ids.match(/\S+/g) ?? []).map((id) => `containerd://${id}`);
  }

  /** Kills every server and Pod, and removes their files. */
  async stop(): Promise<void> {
    await this.provisioner?.stop();
    await Promise.all(this.servers.map((server) => server.kill()));
    await this.machine.stop();
    await (this.cluster as ControlPlane | undefined)?.stop();
  }

  private async startControlPlane(options: ControlPlaneOptions): Promise<void> {
    const { network } = this;
    const programs = await findPrograms(['kube-scheduler', 'coredns'], options.progress);
    const { kubeconfig, scratch } = (this.cluster = await startControlPlane({ ...options, network }));
    const start = (name: keyof typeof programs, args: string[], ready?: ChildOptions['ready']): Promise<Child> => {
      const server = new Child({ name, command: programs[name], args, ready, dir: scratch.dir, env: options.env });
      this.servers.push(server);
      return server.start();
    };
    await start('kube-scheduler', [`--kubeconfig=${kubeconfig}`, '--leader-elect=false', '--secure-port=0']);
    await start('coredns', ['-conf', scratch.write('Corefile', corefile(network, kubeconfig))], /^CoreDNS-/);
  }

  private async startRuntime(images: (string | SmallImage)[]): Promise<void> {
    const { machine } = this;
    for (const [name, path] of Object.entries(await findPrograms(NODE_PROGRAMS)))
      machine.copy(name.startsWith('cni-') ? name.replace('-', '/') : `bin/${name}`, path);
    await machine.run('ctr', '--version').catch((cause: unknown) => {
      const message = `the node cannot run programs in ${machine.scratch.dir}; set TMPDIR to a folder that every user may enter, that allows programs, and that is not under /run, /var/lib or /var/log`;
      throw new UsageError(message, { cause });
    });
    this.servers.push(await machine.start('containerd', containerdFlags(machine, this.network), /successfully booted/));
    await this.addImage({ name: PAUSE_IMAGE, entrypoint: ['sleep', 'inf'] });
    for (const image of [{ name: BUSYBOX_IMAGE }, ...images]) await this.addImage(image);
  }

  private async join(): Promise<void> {
    const { machine, network, cluster } = this;
    const kubeconfig = machine.write('kubeconfig', {
      ...(JSON.parse(readFileSync(cluster.kubeconfig, 'utf8')) as object),
      clusters: [
        { name: 'sandbox', cluster: { server: cluster.url, 'certificate-authority-data': btoa(cluster.tls.ca) } },
      ],
    });
    const takesPods = async (): Promise<boolean> => {
      const node = await read<NodeState>(cluster.client, NODE);
      const ready = node?.status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
      return ready === true && !node?.spec.taints?.length;
    };
    const routes = async (): Promise<boolean> => (await probe(`http://${network.node}:10256/livez`)).status === 200;
    this.servers.push(await machine.start('kubelet', kubeletFlags(machine, network, kubeconfig), takesPods));
    this.servers.push(await machine.start('kube-proxy', proxyFlags(network, kubeconfig), routes));
  }
}

/** Starts a one-node cluster. The caller must be root, in a network namespace that has only loopback. */
export const startNode = (options: NodeOptions = {}): Promise<ClusterNode> => new ClusterNode().start(options);
