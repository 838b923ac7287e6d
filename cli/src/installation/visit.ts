import { parseBusAddress, type BusSession } from '@tenure/bus';
import { UsageError } from '@tenure/errors';
import { visitInstallation } from '@tenure/service';
import type { InstallationOptions } from '../options';
import { registry } from '../registry';
import { visitThroughCluster, type Login } from './through-cluster';

const CLUSTER_FLAGS = ['kubeconfig', 'context', 'as', 'installation'] as const;

/** Uses the NATS that was given, or else the kubeconfig. A flag that chooses a cluster overrides `NATS_URL`. */
export function visit<T>(
  options: InstallationOptions,
  login: Login,
  read: (session: BusSession) => Promise<T>,
): Promise<T> {
  const { bus } = registry.loadConfig({ file: options.config, flags: { 'bus.prefix': options.prefix } });
  const clusterFlag = CLUSTER_FLAGS.find((flag) => options[flag] !== undefined);
  if (clusterFlag && options.nats !== undefined) throw new UsageError(`pass either --nats or --${clusterFlag}`);
  const url = options.nats ?? (clusterFlag ? undefined : process.env.NATS_URL || undefined);
  if (url === undefined) return visitThroughCluster(options, login, read);
  return visitInstallation({ ...parseBusAddress(url), domain: bus.domain }, bus.prefix, read);
}
