import { resource } from '@tenure/kube';
import {
  GO_ENV,
  namespace,
  Sandbox,
  showOnFailure,
  startNode,
  startTemporal,
  testCrds,
  UNTHROTTLED,
  type ClusterNode,
  type NodeOptions,
} from '../../support';

const PODS = resource('v1', 'Pod', 'pods', 'namespaced');

export interface Pod {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace: string;
    uid: string;
    labels: Record<string, string>;
    deletionTimestamp?: string;
  };
  status: {
    podIP: string;
    containerStatuses: { containerID: string; image: string; ready: boolean; restartCount: number }[];
  };
}

/** A sandbox whose Pods run. */
export class NodeSandbox extends Sandbox {
  node!: ClusterNode;

  async boot(options: NodeOptions) {
    this.node = await startNode({ audit: true, env: GO_ENV, apiServerArgs: UNTHROTTLED, crds: testCrds(), ...options });
    this.defer(() => this.node.stop());
    this.cluster = this.node.cluster;
    showOnFailure(() => this.node.servers.filter((server) => !server.running));
  }

  /** Starts Temporal outside the node, behind the Service that temporal-operator would make for workflows/prod. */
  async startTemporal() {
    this.temporal = await startTemporal({ listenEverywhere: true, env: GO_ENV });
    this.defer(() => this.temporal.close());
    await this.apply(namespace('workflows'));
    await this.node.expose({ namespace: 'workflows', name: 'prod-frontend' }, 7233, this.temporal.port);
  }

  /** The Pods that are not being deleted. */
  async pods(namespace: string, labelSelector?: string) {
    const pods = await this.client.list<Pod>(PODS, { namespace, labelSelector });
    return pods.filter(({ metadata }) => !metadata.deletionTimestamp).map((pod) => ({ ...PODS, ...pod }));
  }

  /** What kubectl prints. Throws if it fails. */
  async output(...args: string[]) {
    const { code, stdout, stderr } = await this.kubectl(args);
    if (code !== 0) throw new Error(`kubectl ${args.join(' ')} ended with ${code}: ${stderr}`);
    return stdout;
  }

  /** Wraps a test, so that its failure also shows the Pods, their warnings and the end of their logs. */
  explained = (test: () => Promise<unknown>) => async () => {
    try {
      await test();
    } catch (cause) {
      const lines = `--tail=${process.env.TENURE_TEST_LOG_LINES ?? 15}`;
      const logs = (await this.client.list<Pod>(PODS)).map(({ metadata: { namespace, name } }) => [
        ...['logs', `--namespace=${namespace}`, name, '--all-containers', lines],
      ]);
      let state = this.node.provisioner.failure ?? '';
      for (const args of [['get', 'pods,pvc', '-A'], ['events', '-A', '--types=Warning'], ...logs]) {
        const { stdout, stderr } = await this.kubectl(args);
        state += `\n--- kubectl ${args.join(' ')}\n${stdout}${stderr}`;
      }
      throw new Error(`${cause.message}\n${state}`, { cause });
    }
  };
}

/** Call it at the top of a spec file. The node is there from the first hook or test on. */
export function useNode(options: () => NodeOptions | Promise<NodeOptions> = () => ({})) {
  const sandbox = new NodeSandbox();
  beforeAll(async () => sandbox.boot(await options()), 300_000);
  afterAll(() => sandbox.stop());
  return sandbox;
}
