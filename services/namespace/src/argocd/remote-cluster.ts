import type { Context } from '@tenure/controller';
import { clusterRights, hasAccess, type ClusterRights } from '@tenure/deletion';
import { classify, known, lookUp, TenureError } from '@tenure/errors';
import {
  clusterConfig,
  ClusterSecrets,
  isClusterSecret,
  Namespaces,
  type ClusterSecret,
  type RawSecret,
} from '@tenure/events';
import { KubeClient, KubeConfig, KubeReader } from '@tenure/kube';
import { healthOf, type Destination, type HealthQuery, type NamespaceHealth } from './namespace-health';
import type { TimedChecks } from './timed-checks';

const TIMEOUT_MS = 5000;

const unusable = (why: string): TenureError => new TenureError('Denied', 'CredentialUnusable', why);
const isRefusal = (error: unknown): boolean => classify(error).code === 403;

/** Built field by field, so that no plugin or proxy that the Secret names can reach the client. */
export function kubeConfigFor(server: string, raw: RawSecret): KubeConfig {
  const config = clusterConfig(raw);
  if (!config) throw unusable("the Secret's config is not valid");
  if (config.execProviderConfig || config.awsAuthConfig)
    throw unusable('Argo CD gets its credential by running a command, and Tenure never runs one that a Secret names');
  const { insecure, serverName, caData, certData, keyData } = config.tlsClientConfig ?? {};
  const token = config.bearerToken?.trim();
  if (!token && !(certData && keyData))
    throw unusable('the Secret has neither a bearer token nor a client certificate');
  if (!server.startsWith('https://')) throw unusable('Tenure sends a credential only to an https:// server');

  const kubeConfig = new KubeConfig();
  const name = 'remote';
  kubeConfig.loadFromOptions({
    clusters: [{ name, server, caData, tlsServerName: serverName ?? undefined, skipTLSVerify: insecure === true }],
    users: [{ name, token, certData, keyData }],
    contexts: [{ name, cluster: name, user: name }],
    currentContext: name,
  });
  return kubeConfig;
}

/** Another cluster, which is queried with the Secret's credential, as Argo CD does. */
export class RemoteCluster implements Destination {
  private client: KubeClient | undefined;
  private connection: Promise<KubeReader> | undefined;

  constructor(
    private readonly secret: ClusterSecret,
    private readonly context: Context,
    private readonly checks: TimedChecks,
  ) {}

  check(query: HealthQuery): Promise<NamespaceHealth> {
    return this.checks.ask(query.name, query.bypassCache, async () => {
      const api = await (this.connection ??= this.connect());
      return this.probe(api, query).catch((error: unknown) => Promise.reject(this.withoutResponseBody(error)));
    });
  }

  async clusterRights(): Promise<ClusterRights> {
    const api = await (this.connection ??= this.connect());
    return clusterRights({ review: (attributes) => api.accessReview(attributes) }).catch((error: unknown) =>
      Promise.reject(this.withoutResponseBody(error)),
    );
  }

  close(): void {
    this.client?.close();
  }

  private async connect(): Promise<KubeReader> {
    const live = known(await this.context.read<ClusterSecret, RawSecret>(ClusterSecrets, this.secret));
    // The credential is read live. If the server has changed too, it must not be sent to the old one.
    if (!live || !isClusterSecret(live.raw) || live.object.server !== this.secret.server)
      throw new TenureError('Pending', 'SecretChanged', 'the Secret has just changed');
    const kubeConfig = kubeConfigFor(live.object.server, live.raw);
    this.client = new KubeClient(() => kubeConfig, { timeoutMs: TIMEOUT_MS, concurrency: 8, requestsPerSecond: 50 });
    const api = new KubeReader(this.client, this.context.signal);
    // A cluster that is down, or rejects the credential, costs this one request and not one for each namespace.
    await api.path('/api').catch((error: unknown) => {
      if (!isRefusal(error)) throw this.withoutResponseBody(error);
    });
    return api;
  }

  /** An identity with only RoleBindings gets 403 for a deleted namespace too, so only a 404 means missing. */
  private async probe(api: KubeReader, query: HealthQuery): Promise<NamespaceHealth> {
    const lookup = await lookUp(api.get(Namespaces, { name: query.name }).then((raw) => Namespaces.project(raw)));
    const hidden = lookup.state === 'unknown' && isRefusal(lookup.error);
    const health: NamespaceHealth = hidden ? { state: 'open' } : healthOf(known(lookup));
    // The other cluster stamped the deletion by its own clock.
    if (health.since !== undefined) return { ...health, since: health.since - api.now() + this.context.now() };
    if (health.state !== 'open') return health;
    const open = await hasAccess((attributes) => api.accessReview(attributes), query).catch((error: unknown) => {
      if (hidden && isRefusal(error)) return false;
      throw error;
    });
    return open ? health : { ...health, state: 'forbidden' };
  }

  /** Drops the server's own words from an error, because the server was sent the credential and may quote it. */
  private withoutResponseBody(thrown: unknown): TenureError {
    const { errorClass, reason, code, message } = classify(thrown);
    const rejected = code === 401 ? ": it rejects the Secret's credential" : '';
    return new TenureError(errorClass, reason, code ? `${this.secret.server} answered ${code}${rejected}` : message);
  }
}
