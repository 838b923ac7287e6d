import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { networkInterfaces } from 'node:os';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { pause } from '@tenure/async';
import { UsageError } from '@tenure/errors';
import {
  Child,
  findPrograms,
  freePort,
  LOOPBACK,
  probe,
  retryIfPortTaken,
  Scratch,
  type Progress,
} from '@tenure/programs';
import { NODE_LINK } from '../node/machine';
import { accessTo, application, argoCdSettings } from '../staging/argocd';
import { clusterSecret, namespace, type Extras } from '../staging/builders';
import { crd } from '../staging/crds';
import { apply, patch, read, type Applied, type Manifest, type Reference } from '../staging/objects';
import type { ControlPlane } from './control-plane';

const HOME = 'argocd';
const ACCOUNT = { namespace: HOME, name: 'argocd-manager' };
const REFRESH = 'argocd.argoproj.io/refresh';
const GREETING = 'greeting';
/** Otherwise Argo CD would also look for the in-cluster address. */
const SETTINGS = { 'cluster.inClusterEnabled': 'false' };

export interface ArgoCdOptions {
  controllerArgs?: string[];
  /** For the controller, such as `ARGOCD_K8S_CLIENT_QPS`. */
  env?: NodeJS.ProcessEnv;
  progress?: Progress;
}

interface ApplicationStatus {
  status?: { sync?: { status?: string }; conditions?: { type: string; message: string }[] };
}

/** Argo CD's application controller, repo server and Redis, with a Git repository that holds a ConfigMap. */
export class ArgoCd {
  /** The namespace of Argo CD's Secrets and Applications. */
  readonly namespace = HOME;
  /** The ServiceAccount whose token Argo CD uses for the cluster. */
  readonly account = ACCOUNT;
  readonly controller: Child;
  readonly repoServer: Child;
  readonly redis: Child;
  private readonly scratch = new Scratch('argocd');
  private readonly repository = new Scratch('git');

  constructor(
    programs: Record<'argocd' | 'redis-server', string>,
    private readonly cluster: ControlPlane,
    [redisPort, repoPort, healthPort, metricsPort]: [number, number, number, number],
    { controllerArgs = [], env }: ArgoCdOptions,
  ) {
    const { dir } = this.scratch;
    const shared = ['--redis', `${LOOPBACK}:${redisPort}`, '--otlp-address='];
    this.redis = new Child({
      name: 'redis-server',
      command: programs['redis-server'],
      args: ['--bind', LOOPBACK, '--port', String(redisPort), '--save', ''],
      dir,
      ready: /Ready to accept connections/,
    });
    this.repoServer = new Child({
      name: 'argocd-repo-server',
      command: programs.argocd,
      args: [
        ...[...shared, '--disable-tls', '--address', LOOPBACK, '--port', String(repoPort)],
        ...['--metrics-address', LOOPBACK, '--metrics-port', String(healthPort)],
      ],
      dir,
      env: {
        ARGOCD_BINARY_NAME: 'argocd-repo-server',
        ARGOCD_GPG_ENABLED: 'false',
        ARGOCD_ASK_PASS_SOCK: this.scratch.path('ask.sock'),
        ...Object.fromEntries(
          ['PLUGINSOCKFILEPATH', 'TLS_DATA_PATH', 'SSH_DATA_PATH'].map((key) => [`ARGOCD_${key}`, dir]),
        ),
      },
      ready: async () => (await probe(`http://${LOOPBACK}:${healthPort}/healthz`)).status === 200,
    });
    this.controller = new Child({
      name: 'argocd-application-controller',
      command: programs.argocd,
      args: [
        ...[...shared, '--kubeconfig', cluster.kubeconfig, '--namespace', HOME],
        ...['--repo-server', `${LOOPBACK}:${repoPort}`, '--repo-server-plaintext'],
        ...['--commit-server', `${LOOPBACK}:1`, '--metrics-port', String(metricsPort)],
        ...controllerArgs,
      ],
      dir,
      env: { ARGOCD_BINARY_NAME: 'argocd-application-controller', ...env },
      ready: () => probe(`http://${LOOPBACK}:${metricsPort}/healthz`),
    });
  }

  async start(): Promise<this> {
    const metadata = (name: string) => ({ namespace: HOME, name, labels: { 'app.kubernetes.io/part-of': 'argocd' } });
    const project = { sourceRepos: ['*'], destinations: [{ server: this.cluster.url, namespace: '*' }] };
    try {
      await this.cluster.installCrds(crd('argoproj.io/v1alpha1', 'AppProject', { statusSubresource: false }));
      await apply(
        this.cluster.client,
        namespace(HOME),
        { apiVersion: 'v1', kind: 'ServiceAccount', metadata: ACCOUNT },
        argoCdSettings(HOME, SETTINGS),
        {
          apiVersion: 'v1',
          kind: 'Secret',
          metadata: metadata('argocd-secret'),
          stringData: { 'server.secretkey': randomUUID() },
        },
        { apiVersion: 'argoproj.io/v1alpha1', kind: 'AppProject', metadata: metadata('default'), spec: project },
      );
      await this.git('init', '--initial-branch=main');
      await this.redis.start();
      await this.repoServer.start();
      await this.controller.start();
      return this;
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  /** Replaces the settings in argocd-cm, and restarts the controller, which reads some of them only once. */
  async configure(settings: Record<string, string>): Promise<void> {
    await this.controller.kill();
    await apply(this.cluster.client, argoCdSettings(HOME, { ...SETTINGS, ...settings }));
    await this.controller.start();
  }

  /** Makes these namespaces, each with the RoleBinding that is all the access Argo CD has. */
  async admit(...names: string[]): Promise<void> {
    await Promise.all(names.map((name) => apply(this.cluster.client, namespace(name), accessTo(name, ACCOUNT))));
  }

  /** Registers the cluster, limited to these namespaces. Returns its Secret. */
  async register(namespaces: string[], extras: Extras = {}): Promise<Applied> {
    const config = {
      bearerToken: await this.cluster.tokenFor(ACCOUNT.namespace, ACCOUNT.name),
      tlsClientConfig: { caData: Buffer.from(this.cluster.tls.ca).toString('base64') },
    };
    const secret = clusterSecret(HOME, 'sandbox', { ...extras, server: this.cluster.url, namespaces, config });
    return (await apply(this.cluster.client, secret))[0];
  }

  /** An Application that syncs the repository into `target` by itself. Commit something first. */
  application(name: string, target: string): Manifest {
    const source = { repoURL: pathToFileURL(this.repository.dir).href, path: '.', targetRevision: 'main' };
    const destination = { server: this.cluster.url, namespace: target };
    return application(HOME, name, { destination, spec: { source, syncPolicy: { automated: { selfHeal: true } } } });
  }

  /** Commits new text for the ConfigMap, and adds `others` to the repository. */
  async commit(text: string, ...others: Manifest[]): Promise<void> {
    const manifest = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: GREETING }, data: { text } };
    for (const each of [manifest, ...others]) this.repository.write(`${each.metadata.name}.json`, each);
    await this.git('add', '.');
    await this.git('-c', 'user.name=sandbox', '-c', 'user.email=sandbox@example.invalid', 'commit', '--message', text);
  }

  /** The text of the ConfigMap that is deployed in `target`. */
  async deployed(target: string): Promise<string | undefined> {
    const id = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: target, name: GREETING } };
    return (await read<{ data: { text: string } }>(this.cluster.client, id))?.data.text;
  }

  async statusOf(app: Reference): Promise<{ sync: string | undefined; error: string | undefined }> {
    const { sync, conditions } = (await read<ApplicationStatus>(this.cluster.client, app))?.status ?? {};
    return { sync: sync?.status, error: conditions?.find(({ type }) => type === 'ComparisonError')?.message };
  }

  /** Makes Argo CD compare Git with the cluster now, as a push webhook would. */
  async refresh(app: Reference): Promise<void> {
    await patch(this.cluster.client, app, { metadata: { annotations: { [REFRESH]: 'normal' } } });
  }

  /** How each full sync of the cluster cache has ended so far. */
  cacheSyncs(): ('synced' | 'failed')[] {
    return this.controller.log.lines().flatMap((line) => {
      if (line.includes('"msg":"Cluster successfully synced"')) return ['synced' as const];
      return line.includes('"msg":"Failed to sync cluster"') ? ['failed' as const] : [];
    });
  }

  /** Triggers the full sync that otherwise comes every 12 hours, and waits for its end. */
  async resync(secret: Reference): Promise<void> {
    // The request's timestamp has whole seconds, and must be later than the last sync.
    await pause(1005 - (Date.now() % 1000));
    const before = this.cacheSyncs().length;
    const now = new Date().toISOString().replace(/\.\d+/, '');
    await patch(this.cluster.client, secret, { metadata: { annotations: { [REFRESH]: now } } });
    await this.controller.until(() => this.cacheSyncs().length > before);
  }

  async stop(): Promise<void> {
    await Promise.all([this.controller, this.repoServer, this.redis].map((server) => server.kill()));
    await Promise.all([this.scratch.remove(), this.repository.remove()]);
  }

  private async git(...args: string[]): Promise<void> {
    const env = { PATH: process.env.PATH, HOME: this.scratch.dir, GIT_CONFIG_NOSYSTEM: '1' };
    await promisify(execFile)('git', args, { cwd: this.repository.dir, env });
  }
}

/**
 * Needs `git` on PATH, and a control plane with the Application CRD. The controller can serve its metrics only on every
 * interface, so this process must have none but loopback and the links to the sandbox's own nodes: see `runIsolated` in
 * tools/steps.mjs.
 */
export async function startArgoCd(cluster: ControlPlane, options: ArgoCdOptions = {}): Promise<ArgoCd> {
  const links = Object.entries(networkInterfaces()).filter(([name]) => !NODE_LINK.test(name));
  if (links.some(([, addresses]) => addresses?.some(({ internal }) => !internal)))
    throw new UsageError(
      'Argo CD starts only in a network namespace that leads nowhere else: use `npm run test:interop` or `test:pods`',
    );
  const programs = await findPrograms(['argocd', 'redis-server'], options.progress);
  return retryIfPortTaken(async () =>
    new ArgoCd(
      programs,
      cluster,
      [await freePort(), await freePort(), await freePort(), await freePort()],
      options,
    ).start(),
  );
}
