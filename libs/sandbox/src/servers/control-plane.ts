import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { KubeClient, loadKubeconfig, pathOf, resource } from '@tenure/kube';
import {
  Child,
  findPrograms,
  freePort,
  LogFile,
  LOOPBACK,
  probe,
  retryIfPortTaken,
  Scratch,
  type ChildOptions,
  type Progress,
} from '@tenure/programs';
import { CRDS, installCrds } from '../staging/crds';
import type { Manifest } from '../staging/objects';
import {
  ADMIN,
  apiServerFlags,
  auditFlags,
  CONTROLLER_MANAGER,
  controllerManagerFlags,
  etcdFlags,
  type PodNetwork,
} from './kubernetes-flags';

const NAMESPACES = resource('v1', 'Namespace', 'namespaces', 'cluster');
const SERVICE_ACCOUNTS = resource('v1', 'ServiceAccount', 'serviceaccounts', 'namespaced');

export interface ControlPlaneOptions {
  /** Default: the sandbox's own. They are installed before the garbage collector starts, as it takes 30 s to see new ones. */
  crds?: Manifest[] | false;
  /** `false` leaves the controller manager out, so nothing terminates, binds or is collected until it is started. */
  controllers?: boolean;
  /** `'bodies'` also records what each write sent and got back. */
  audit?: boolean | 'bodies';
  apiServerArgs?: string[];
  controllerManagerArgs?: string[];
  /** For all three servers. */
  env?: NodeJS.ProcessEnv;
  /** What the API server serves with, in PEM. Default: an RSA pair that it makes itself. */
  certificate?: { cert: string; key: string };
  /** Set by `startNode`. The API server then listens where Pods can reach it, and every controller runs. */
  network?: PodNetwork;
  progress?: Progress;
}

export type Identity = { token: string } | { tokenFile: string } | { serviceAccount: string; namespace: string };

export interface AuditEvent {
  auditID: string;
  verb: string;
  requestURI: string;
  userAgent?: string;
  user: { username: string; extra?: Record<string, string[]> };
  objectRef?: { apiGroup?: string; resource?: string; subresource?: string; namespace?: string; name?: string };
  responseStatus?: { code: number; message?: string };
  requestObject?: unknown;
  responseObject?: unknown;
  requestReceivedTimestamp: string;
  stageTimestamp: string;
}

type Programs = Record<'etcd' | 'kube-apiserver' | 'kube-controller-manager', string>;

/** etcd, kube-apiserver and kube-controller-manager on loopback. Pods stay Pending, unless `startNode` made it. */
export class ControlPlane {
  readonly url: string;
  readonly etcdUrl: string;
  /** The administrator's token, and the path of a kubeconfig that holds it. */
  readonly token = randomUUID();
  readonly kubeconfig: string;
  readonly etcd: Child;
  readonly apiServer: Child;
  readonly controllerManager: Child;
  /** A folder for the caller's files too, removed by `stop`. */
  readonly scratch = new Scratch('kubernetes');
  private readonly audit = new LogFile(this.scratch.path('audit.jsonl'));
  private readonly certificate = this.scratch.path('apiserver.crt');
  private readonly audited = new Map<string, AuditEvent>();
  private auditRecordsRead = 0;
  private admin: KubeClient | undefined;

  constructor(
    programs: Programs,
    [port, etcdPort, peerPort]: [number, number, number],
    private readonly options: ControlPlaneOptions,
  ) {
    const { scratch } = this;
    const { audit, apiServerArgs = [], controllerManagerArgs = [], env, certificate, network } = options;
    const etcdUrl = (this.etcdUrl = `http://${LOOPBACK}:${etcdPort}`);
    const tokens = { [ADMIN]: this.token, [CONTROLLER_MANAGER]: randomUUID() };
    // Memory is traded for the processor time that Go's collector would take.
    const server = (name: keyof Programs, args: string[], ready: ChildOptions['ready']): Child =>
      new Child({ name, command: programs[name], args, ready, dir: scratch.dir, env: { GOGC: '200', ...env } });
    if (certificate) {
      scratch.write('apiserver.crt', certificate.cert);
      scratch.write('apiserver.key', certificate.key);
    }
    this.url = `https://${network?.host ?? LOOPBACK}:${port}`;
    this.kubeconfig = this.writeKubeconfig({ token: this.token });
    this.etcd = server(
      'etcd',
      etcdFlags(scratch, etcdUrl, `http://${LOOPBACK}:${peerPort}`),
      /ready to serve client requests/,
    );
    this.apiServer = server(
      'kube-apiserver',
      [
        ...apiServerFlags(scratch, port, etcdUrl, tokens, network),
        ...(audit ? auditFlags(scratch, this.audit.path, audit === 'bodies') : []),
        ...apiServerArgs,
      ],
      () => this.isReady(),
    );
    this.controllerManager = server(
      'kube-controller-manager',
      [
        ...controllerManagerFlags(scratch, this.writeKubeconfig({ token: tokens[CONTROLLER_MANAGER] }), network),
        ...controllerManagerArgs,
      ],
      () => this.client.get(SERVICE_ACCOUNTS, { namespace: 'default', name: 'default' }),
    );
  }

  /** The administrator's client. */
  get client(): KubeClient {
    const load = () => loadKubeconfig({ kubeconfig: this.kubeconfig });
    return (this.admin ??= new KubeClient(load, { userAgent: 'sandbox', timeoutMs: 60_000 }));
  }

  /** The API server's certificate for 127.0.0.1, in PEM. A test's webhook or proxy can serve with it too. */
  get tls(): { ca: string; cert: string; key: string } {
    const cert = readFileSync(this.certificate, 'utf8');
    return { ca: cert, cert, key: readFileSync(this.scratch.path('apiserver.key'), 'utf8') };
  }

  async start(): Promise<this> {
    const { crds = CRDS, controllers = true } = this.options;
    try {
      await this.etcd.start();
      await this.apiServer.start();
      if (crds) await this.installCrds(...crds);
      if (controllers) await this.controllerManager.start();
      return this;
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  installCrds(...crds: Manifest[]): Promise<void> {
    return installCrds(this.client, crds);
  }

  /** A token of a ServiceAccount that exists, good for a day. */
  async tokenFor(namespace: string, name: string): Promise<string> {
    const { status } = await this.client.request<{ status: { token: string } }>('create', {
      action: `create a token for ${namespace}/${name}`,
      method: 'POST',
      path: pathOf(SERVICE_ACCOUNTS, { namespace, name }, 'token'),
      body: { spec: { expirationSeconds: 86_400 } },
    });
    return status.token;
  }

  /** The path of a new kubeconfig. `server` is for a proxy in front of the API server. */
  async kubeconfigFor(identity: Identity = { token: this.token }, server = this.url): Promise<string> {
    const user =
      'serviceAccount' in identity
        ? { token: await this.tokenFor(identity.namespace, identity.serviceAccount) }
        : identity;
    return this.writeKubeconfig(user, server);
  }

  /** One event for each request so far, except the API server's own and the controller manager's reads. */
  auditLog(): AuditEvent[] {
    if (!this.options.audit) throw new Error('the control plane was started without `audit`');
    const fresh = this.audit.records().slice(this.auditRecordsRead) as AuditEvent[];
    this.auditRecordsRead += fresh.length;
    // A watch is logged when it starts and again when it ends.
    for (const event of fresh) this.audited.set(event.auditID, event);
    return [...this.audited.values()];
  }

  /** Kills all three servers and removes their files. */
  async stop(): Promise<void> {
    this.admin?.close();
    await Promise.all([this.controllerManager, this.apiServer, this.etcd].map((server) => server.kill()));
    await this.scratch.remove();
  }

  private async isReady(): Promise<boolean> {
    // The certificate is written before the key, so it is complete once the key exists.
    if (!this.tls.key) return false;
    const { body } = await probe(`${this.url}/readyz`, {
      ca: this.tls.ca,
      headers: { authorization: `Bearer ${this.token}` },
    });
    return body === 'ok' && Boolean(await this.client.get<object>(NAMESPACES, { name: 'default' }));
  }

  private writeKubeconfig(user: object, server = this.url): string {
    return this.scratch.write(`kubeconfig-${randomUUID().slice(0, 8)}`, {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'sandbox', cluster: { server, 'certificate-authority': this.certificate } }],
      users: [{ name: 'sandbox', user }],
      contexts: [{ name: 'sandbox', context: { cluster: 'sandbox', user: 'sandbox' } }],
      'current-context': 'sandbox',
    });
  }
}

export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const programs = await findPrograms(['etcd', 'kube-apiserver', 'kube-controller-manager'], options.progress);
  return retryIfPortTaken(async () =>
    new ControlPlane(programs, [await freePort(), await freePort(), await freePort()], options).start(),
  );
}
