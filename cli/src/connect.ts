import { Survey, type Focus } from '@tenure/controller';
import { Evidence } from '@tenure/deletion';
import type { Lookup } from '@tenure/errors';
import { KubeClient, kubeconfigLoader, KubeReader } from '@tenure/kube';
import type { Installation } from './installation/find';
import type { ClusterOptions } from './options';
import { registry, type Config } from './registry';
import { VERSION } from './version';

/** Each connection costs a TLS handshake, which takes longer than most lists. */
const CONNECTIONS = 8;

/** The settings that a command has taken from an installation. */
export interface SettingsFrom {
  installation: string;
  keys: string[];
}

/** A command's configuration, and its one client of the cluster. */
export class Connection {
  readonly api: KubeReader;

  constructor(
    readonly client: KubeClient,
    readonly config: Config,
    /** Not set until a command has looked for an installation. */
    readonly installation?: Lookup<Installation>,
    readonly settingsFrom?: SettingsFrom,
  ) {
    this.api = new KubeReader(client);
  }

  /** Begins a new look at the cluster, which shares no answer with an earlier one. */
  survey(focus: Focus): Promise<Survey> {
    return Survey.open(this.client, { registry, config: this.config }, focus);
  }

  /** A new survey's live reads, in one namespace or else across the cluster. */
  async evidence(namespace: string | undefined): Promise<Evidence> {
    return new Evidence((await this.survey({ namespace })).context());
  }
}

/** Throws for a configuration or kubeconfig that cannot be used. It makes no request. */
export function connect(commandName: string, options: ClusterOptions): Connection {
  const config = registry.loadConfig({ file: options.config });
  const client = new KubeClient(kubeconfigLoader(options), {
    userAgent: `tenure/${VERSION} (${commandName})`,
    requestsPerSecond: config.limits.requestsPerSecond,
    concurrency: CONNECTIONS,
  });
  return new Connection(client, config);
}
