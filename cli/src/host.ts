import type { Config } from '@tenure/config';
import { kubeconfigLoader } from '@tenure/kube';
import { Health, type Host } from '@tenure/service';
import { ProcessTelemetry, type Log } from '@tenure/telemetry';
import type { ClusterOptions } from './options';
import { registry } from './registry';
import { VERSION } from './version';

/** Throws at once for a kubeconfig that cannot be used, before anything has been started. */
export function createHost(options: ClusterOptions, config: Config, log: Log): Host {
  return {
    registry,
    config,
    loadKubeconfig: kubeconfigLoader(options),
    telemetry: new ProcessTelemetry(log, VERSION),
    health: new Health(log),
    version: VERSION,
  };
}
