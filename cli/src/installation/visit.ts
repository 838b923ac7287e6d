import { boundCluster, parseBusAddress, type BusSession } from '@tenure/bus';
import { UsageError } from '@tenure/errors';
import { visitInstallation } from '@tenure/service';
import type { InstallationOptions } from '../options';
import { registry } from '../registry';
import { visitThroughCluster } from './through-cluster';

const CLUSTER_FLAGS = ['kubeconfig', 'context', 'as', 'installation'] as const;

/** The NATS that the user gave, if any. A flag that chooses a cluster overrides `NATS_URL`. */
export function givenNats(options: InstallationOptions): string | undefined {
  const clusterFlag = CLUSTER_FLAGS.find((flag) => options[flag] !== undefined);
  if (clusterFlag && options.nats !== undefined) throw new UsageError(`pass either --nats or --${clusterFlag}`);
  return options.nats ?? (clusterFlag ? undefined : process.env.NATS_URL || undefined);
}

/** Uses the NATS that was given, or else the kubeconfig. */
export function visit<T>(options: InstallationOptions, read: (session: BusSession) => Promise<T>): Promise<T> {
  const { bus } = registry.loadConfig({ file: options.config, flags: { 'bus.prefix': options.prefix } });
  const url = givenNats(options);
  if (url === undefined) return visitThroughCluster(options, read);
  return visitInstallation({ ...parseBusAddress(url), domain: bus.domain }, bus.prefix, read);
}

/** An installation stores no address, so its cluster is named as the installation identifies it. */
export async function clusterOf(session: BusSession): Promise<string> {
  const identity = await boundCluster(session);
  return identity?.uid ?? identity?.authority ?? 'unknown';
}
