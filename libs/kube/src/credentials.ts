import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type http from 'node:http';
import { messageOf, TenureError } from '@tenure/errors';
import { createAgent, type Route } from './agent';
import type { KubeConfig } from './kubeconfig';
import type { Cluster, Impersonation, User } from './kubeconfig-file';
import { Plugin } from './plugin';
import { checkAuthProvider } from './plugin-policy';

const REFRESH_MS = 60_000;
const RETRY_MS = 1000;

export interface Access {
  agent: http.Agent;
  headers: http.OutgoingHttpHeaders;
  compress: boolean;
  /** Call it when the API server has answered 401. */
  rejected: () => void;
}

/** What the client authenticates with. */
interface Proof extends Partial<Pick<Route, 'cert' | 'key'>> {
  authorization?: string | undefined;
  expiresAt?: number;
  rejected?: () => void;
}

const digest = (value: unknown): string => createHash('sha256').update(JSON.stringify(value)).digest('hex');

const pem = (file: string | undefined, data: string | undefined): string | undefined =>
  file ? readFileSync(file, 'utf8') : data ? Buffer.from(data, 'base64').toString() : undefined;

function impersonationHeaders({ user, uid, groups, extra = {} }: Impersonation = {}): http.OutgoingHttpHeaders {
  const fields: [string, string | string[] | undefined][] = [
    ['user', user],
    ['uid', uid],
    ['group', groups],
    ...Object.entries(extra).map(([key, values]): [string, string[] | undefined] => [
      `extra-${encodeURIComponent(key)}`,
      values,
    ]),
  ];
  // The API server reads a header as UTF-8, and Node writes one byte for each character.
  const bytes = (value: string): string => Buffer.from(value).toString('latin1');
  return Object.fromEntries(
    fields.flatMap(([name, values]) => (values?.length ? [[`impersonate-${name}`, [values].flat().map(bytes)]] : [])),
  );
}

/** The cluster, as `provideClusterInfo` describes it to a plugin. */
const clusterInfo = (cluster: Cluster, ca: string | undefined): object => ({
  server: cluster.server,
  'tls-server-name': cluster.tlsServerName,
  'insecure-skip-tls-verify': cluster.skipTLSVerify || undefined,
  'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
  'proxy-url': cluster.proxyUrl,
  'disable-compression': cluster.disableCompression,
  config: cluster.pluginData ?? null,
});

/** Holds one keep-alive agent, and reloads the kubeconfig every minute and after a 401, so that rotation works. */
export class Credentials {
  readonly server: URL;
  readonly namespace: string;
  /** The origin of the proxy on the way to the server, if there is one. It holds no password. */
  readonly proxy: string | undefined;
  /** A digest of the certificate authority, when the kubeconfig gives one. It is known from the first call on. */
  authority: string | undefined;
  private config: KubeConfig;
  private current: { access: Promise<Access>; ready?: Access; until: number } | undefined;
  private pool: { agent: http.Agent; route: string } | undefined;

  constructor(private readonly load: () => KubeConfig) {
    this.config = load();
    const { server = '', proxyUrl } = this.config.getCurrentCluster() ?? {};
    this.server = new URL(server);
    this.proxy = proxyUrl && `${new URL(proxyUrl).protocol}//${new URL(proxyUrl).host}`;
    this.namespace = this.config.getContextObject(this.config.getCurrentContext())?.namespace?.trim() || 'default';
  }

  /** The access, if it is there without a wait. */
  ready(): Access | undefined {
    return this.current && Date.now() <= this.current.until ? this.current.ready : undefined;
  }

  access(): Promise<Access> {
    if (this.current && Date.now() <= this.current.until) return this.current.access;
    if (this.current) this.reload();
    const current: NonNullable<typeof this.current> = {
      until: Infinity,
      access: this.authenticate().then(
        ({ proof, ...access }): Access => {
          const loadedAt = Date.now();
          current.until = Math.max(loadedAt + RETRY_MS, Math.min(loadedAt + REFRESH_MS, proof.expiresAt ?? Infinity));
          const rejected = (): void => {
            proof.rejected?.();
            current.until = loadedAt + RETRY_MS;
          };
          return (current.ready = { ...access, rejected });
        },
        (error: unknown) => {
          current.until = Date.now() + RETRY_MS;
          // A library's parser would quote what a legacy auth-provider printed, which may be the token itself.
          throw this.failure(error instanceof SyntaxError ? 'its plugin did not print JSON' : messageOf(error));
        },
      ),
    };
    this.current = current;
    return current.access;
  }

  failure(why: string): TenureError {
    const [firstLine = ''] = why.trim().split('\n');
    return new TenureError('Denied', 'Unauthorized', `cannot get a credential for ${this.server.origin}: ${firstLine}`);
  }

  close(): void {
    this.pool?.agent.destroy();
  }

  /**
   * Reads the kubeconfig again. It is ignored if it is unreadable, or now names another context or server, whose
   * credential must not be sent to this one.
   */
  private reload(): void {
    const place = (config: KubeConfig): string =>
      JSON.stringify([config.getCurrentContext(), config.getCurrentCluster()?.server]);
    try {
      const fresh = this.load();
      if (place(fresh) === place(this.config)) this.config = fresh;
    } catch {
      // The last good kubeconfig stays in use.
    }
  }

  private async authenticate(): Promise<Omit<Access, 'rejected'> & { proof: Proof }> {
    const cluster: Cluster | null = this.config.getCurrentCluster();
    const user: User = this.config.getCurrentUser() ?? { name: '' };
    if (!cluster) throw new Error('the kubeconfig names no cluster');
    const ca = pem(cluster.caFile, cluster.caData);
    this.authority = ca && digest(ca.trim());
    // As in kubectl, no credential is sent over plain HTTP, such as to `kubectl proxy`.
    const proof = this.server.protocol === 'https:' ? await this.prove(user, clusterInfo(cluster, ca)) : {};
    const route: Route = {
      proxy: cluster.proxyUrl,
      ca,
      cert: proof.cert,
      key: proof.key,
      servername: cluster.tlsServerName,
      rejectUnauthorized: !cluster.skipTLSVerify,
    };
    // The old agent's idle sockets time out by themselves, and its watches end as they normally do.
    if (this.pool?.route !== digest(route))
      this.pool = { agent: createAgent(this.server, route), route: digest(route) };
    const { authorization } = proof;
    return {
      proof,
      agent: this.pool.agent,
      headers: { ...impersonationHeaders(user.impersonation), ...(authorization && { authorization }) },
      compress: !cluster.disableCompression,
    };
  }

  /** In client-go's order: a plugin is run only if the user has no token, password or certificate of its own. */
  private async prove(user: User, cluster: object): Promise<Proof> {
    const certificate = { cert: pem(user.certFile, user.certData), key: pem(user.keyFile, user.keyData) };
    const authorization = await this.authorization(user);
    if (!user.plugin || authorization || certificate.cert) return { ...certificate, authorization };
    const plugin = Plugin.for(user.plugin, cluster);
    const credential = await plugin.credential();
    const { token, ...rest } = credential;
    return { ...rest, authorization: token && `Bearer ${token}`, rejected: () => plugin.reject(credential) };
  }

  private async authorization({
    token,
    tokenFile,
    username,
    password,
    authProvider,
  }: User): Promise<string | undefined> {
    let bearer = token;
    try {
      if (tokenFile) bearer = readFileSync(tokenFile, 'utf8');
    } catch (error) {
      if (!token) throw error;
    }
    if (bearer) return `Bearer ${bearer.trim()}`;
    if (username) return `Basic ${Buffer.from(`${username}:${password ?? ''}`).toString('base64')}`;
    if (!authProvider) return undefined;
    checkAuthProvider(authProvider, process.env);
    // client-node speaks OIDC and the other legacy providers, and reads a pod's own token as one.
    const headers: Record<string, string> = {};
    await this.config.applyToHTTPSOptions({ headers });
    return headers.Authorization?.trim();
  }
}
