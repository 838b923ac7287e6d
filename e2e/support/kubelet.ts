import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  apply,
  Child,
  findProgram,
  freePort,
  LOOPBACK,
  patch,
  probe,
  Scratch,
  type ControlPlane,
} from '@tenure/sandbox';
import { BUNDLE, cli, run } from './cli';
import { showOnFailure } from './failure-logs';
import { servePortForwards } from './port-forwards';

const SERVICE_ACCOUNT_MOUNT = new URL('service-account-mount.mjs', import.meta.url).href;

/** NATS listens on its monitoring and leaf node ports on loopback, so its pod does not declare them. */
const UNDECLARED_PORTS = [{ containerPort: 8222 }, { containerPort: 7422 }];

export type Pod = Awaited<ReturnType<Kubelet['start']>>;

/**
 * Runs the pods of a release as processes, from their own arguments, variables, volumes and readiness probes. It
 * changes only what a container would have to itself: each mount becomes a folder, and each address a loopback port.
 */
export class Kubelet {
  private readonly scratch = new Scratch('pods');
  private readonly children: Child[] = [];
  private readonly ports = new Map<string, Promise<number>>();
  private forwards: Awaited<ReturnType<typeof servePortForwards>> | undefined;
  private podsStarted = 0;

  /** `objects` are the release's. With a `cluster`, pods get their own ServiceAccount's token. */
  constructor(
    public objects,
    private readonly cluster?: ControlPlane,
  ) {
    showOnFailure(() => this.children.filter((child) => child.exit?.code !== 0));
  }

  find(kind: string, name: string) {
    const found = this.objects.find((object) => object.kind === kind && object.metadata.name === name);
    if (!found) throw new Error(`there is no ${kind} named ${name}`);
    return found;
  }

  /** Starts all of a pod's containers. Resolves to the first, which stops the others when it is stopped. */
  async start(workload, ordinal = 0) {
    const name = `${workload.metadata.name}-${ordinal}`;
    const { containers, initContainers = [] } = workload.spec.template.spec;
    const pod = { workload, name, dir: this.scratch.path(`${name}-${this.podsStarted++}`) };
    for (const each of initContainers) await (await this.setUp(pod, each)).execute(each.command);
    const [first, ...sidecars] = await Promise.all(containers.map((each) => this.startContainer(pod, each)));
    void first.exited.then(() => Promise.all(sidecars.map((each) => each.stop())));
    return Object.assign(first, { sidecars });
  }

  /** Shows the API server a pod that was started, as ready on a node that serves port-forwards. */
  async register({ metadata: { name, namespace }, spec: { template } }) {
    const { client } = this.cluster;
    const node = { apiVersion: 'v1', kind: 'Node', metadata: { name: 'processes' } };
    if (!this.forwards) {
      this.forwards = await servePortForwards(this.cluster, (pod, port) => this.port(pod, port));
      const addresses = [{ type: 'InternalIP', address: LOOPBACK }];
      const status = { addresses, daemonEndpoints: { kubeletEndpoint: { Port: this.forwards.port } } };
      await apply(client, node);
      await patch(client, node, { status }, { subresource: 'status' });
    }
    const [pod] = await apply(client, {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: `${name}-0`, namespace, labels: template.metadata.labels },
      spec: { ...template.spec, nodeName: node.metadata.name },
    });
    const containerStatuses = template.spec.containers.map(({ name, image }) => ({ name, image, ready: true }));
    await patch(client, pod, { status: { phase: 'Running', containerStatuses } }, { subresource: 'status' });
  }

  async stop() {
    this.forwards?.stop();
    await Promise.all(this.children.map((child) => child.kill()));
    await this.scratch.remove();
  }

  /** Makes the container's mounts. A claim's folder outlasts its pod. */
  private async setUp({ workload, name, dir: podDir }, container) {
    const { spec } = workload.spec.template;
    const dir = join(podDir, container.name);
    mkdirSync(dir, { recursive: true });
    const mounts = container.volumeMounts.map((mount) => {
      const volume = spec.volumes.find((each) => each.name === mount.name);
      const claim = volume ? volume.persistentVolumeClaim?.claimName : `${mount.name}-${name}`;
      // A file is rewritten for one container's mounts, so each container needs its own copy.
      const home = volume?.emptyDir ? podDir : dir;
      const folder = claim ? this.scratch.path(`claim-${claim}`) : join(home, `volume-${mount.name}`);
      return { path: mount.mountPath, folder, files: this.filesOf(volume ?? {}) };
    });
    const replacements = [...(await this.addresses(name, spec.containers)), ...mounts.map((m) => [m.path, m.folder])];
    const local = (text: string) => replacements.reduce((result, [from, to]) => result.replaceAll(from, to), text);
    for (const { folder, files } of mounts) writeFiles(folder, files, local);

    /** Runs a command of an Alpine image, whose programs are BusyBox's. Throws if it fails. */
    async function execute(command: string[]) {
      const { code, stdout, stderr } = await run(await findProgram('busybox'), command.map(local));
      if (code !== 0) throw new Error(stderr);
      return stdout;
    }
    return { dir, local, execute };
  }

  private async startContainer(pod, container) {
    const { workload, name } = pod;
    const { spec } = workload.spec.template;
    const { dir, local, execute } = await this.setUp(pod, container);
    const env: Record<string, string> = {};
    for (const {
      name: variable,
      value,
      valueFrom: { secretKeyRef: secret, fieldRef } = {} as never,
    } of container.env) {
      if (secret) env[variable] = this.filesOf({ secret: { secretName: secret.name } })[secret.key];
      else if (fieldRef) env[variable] = { 'metadata.name': name }[fieldRef.fieldPath];
      else env[variable] = local(value).replace(/\$\((\w+)\)/g, (text, other) => env[other] ?? text);
    }
    if (spec.automountServiceAccountToken !== false) Object.assign(env, await this.credentials(workload, dir));

    const { httpGet, exec } = container.readinessProbe ?? {};
    const [{ containerPort }] = container.ports;
    const port = await this.port(name, containerPort);
    const args = container.args.map((arg) => ({ '0.0.0.0': LOOPBACK, [containerPort]: `${port}` })[arg] ?? local(arg));
    const child = new Child({
      name,
      dir,
      env,
      ...(container.image.startsWith('nats:')
        ? { command: await findProgram('nats-server-2.15'), args }
        : { command: process.execPath, args: ['--import', SERVICE_ACCOUNT_MOUNT, BUNDLE, ...args] }),
      readyWithinMs: Number(process.env.TENURE_TEST_WAIT_MS ?? 60_000),
      ready: async () => {
        if (exec) return execute(exec.command).then(() => true);
        if (!httpGet) return true;
        const { status, body } = await probe(`http://${LOOPBACK}:${port}${httpGet.path}`);
        if (status !== 200) throw new Error(body);
        return true;
      },
    });
    this.children.push(child);
    return Object.assign(await child.start(), {
      /** As `kubectl exec POD -- tenure …`. */
      exec: (...command: string[]) => cli(command, { env }),
      execute,
      address: async (of: number) => `${LOOPBACK}:${await this.port(name, of)}`,
    });
  }

  private port(pod: string, port: number) {
    if (!this.ports.has(`${pod}:${port}`)) this.ports.set(`${pod}:${port}`, freePort());
    return this.ports.get(`${pod}:${port}`)!;
  }

  /** The pod's own ports, and those of the pods that each Service selects. */
  private async addresses(pod: string, containers) {
    const ports = [...containers.flatMap((container) => container.ports), ...UNDECLARED_PORTS];
    const routes = [LOOPBACK, '0.0.0.0'].flatMap((host) =>
      ports.map(({ containerPort }) => [host, pod, containerPort]),
    );
    for (const { metadata, spec } of this.objects.filter(({ kind }) => kind === 'Service')) {
      for (const set of this.objects.filter(({ kind }) => kind === 'StatefulSet')) {
        const { labels } = set.spec.template.metadata;
        if (!Object.entries(spec.selector).every(([key, value]) => labels[key] === value)) continue;
        const pods = Array.from({ length: set.spec.replicas }, (_, ordinal) => `${set.metadata.name}-${ordinal}`);
        const [{ port }] = spec.ports;
        if (set.spec.serviceName !== metadata.name) routes.push([`//${metadata.name}`, pods[0], port]);
        else routes.push(...pods.map((each) => [`@${each}.${metadata.name}`, each, port]));
      }
    }
    return Promise.all(
      routes.map(async ([host, target, port]) => [
        `${host}:${port}`,
        `${/^[/@]*/.exec(host)![0]}${LOOPBACK}:${await this.port(target, port)}`,
      ]),
    );
  }

  private filesOf({ configMap, secret }: { configMap?; secret? }): Record<string, string> {
    if (!secret) return configMap ? this.find('ConfigMap', configMap.name).data : {};
    const { data } = this.find('Secret', secret.secretName);
    const items = secret.items ?? Object.keys(data).map((key) => ({ key, path: key }));
    return Object.fromEntries(items.map(({ key, path }) => [path, Buffer.from(data[key], 'base64').toString()]));
  }

  private async credentials({ metadata: { namespace }, spec }, dir: string) {
    const cluster = this.cluster!;
    const token = await cluster.tokenFor(namespace, spec.template.spec.serviceAccountName);
    writeFiles(join(dir, 'account'), { token, namespace, 'ca.crt': cluster.tls.ca });
    const { hostname, port } = new URL(cluster.url);
    return {
      KUBERNETES_SERVICE_HOST: hostname,
      KUBERNETES_SERVICE_PORT: port,
      SERVICE_ACCOUNT_DIR: join(dir, 'account'),
    };
  }
}

function writeFiles(dir: string, files: Record<string, string>, change = (text: string) => text) {
  mkdirSync(dir, { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), change(text));
}
