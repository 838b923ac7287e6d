import { realpathSync } from 'node:fs';
import { isSea } from 'node:sea';
import {
  freePort,
  incidentAddresses,
  LOOPBACK,
  stageIncidents,
  startControlPlane,
  startJaeger,
  startNats,
  startSpanReceiver,
  startTemporal,
  startTenure,
  findPrograms,
  SERVERS,
} from '@tenure/sandbox';
import { stagePreviewNamespace } from './preview-namespace';
import { stageStuckNamespace, STUCK_CLUSTER } from './stuck-namespace';

export type Stage = Awaited<ReturnType<typeof setStage>>;

/** Starts the servers and services. Each is added to `closers` as it starts, so that an interruption can stop it. */
export async function setStage(
  withJaeger: boolean,
  progress: (step: string) => void,
  closers: (() => Promise<unknown>)[],
) {
  const kept = async <T extends { close(): Promise<void> } | { stop(): Promise<void> }>(
    starting: Promise<T>,
  ): Promise<T> => {
    const started = await starting;
    closers.push(() => ('close' in started ? started.close() : started.stop()));
    return started;
  };
  await findPrograms([...SERVERS, ...(withJaeger ? (['jaeger-all-in-one'] as const) : [])], progress);

  progress('Starting etcd, kube-apiserver, kube-controller-manager, NATS and Temporal on loopback');
  const [cluster, nats, temporal, spans, jaeger] = await Promise.all([
    kept(startControlPlane()),
    kept(startNats()),
    kept(startTemporal()),
    kept(startSpanReceiver()),
    withJaeger ? kept(startJaeger()) : undefined,
  ]);

  progress('Starting five services, and staging the incidents');
  const command = isSea() ? process.execPath : realpathSync(process.argv[1] ?? '');
  // Nothing listens on the stuck namespace's Temporal address.
  const addresses = { ...incidentAddresses(temporal), [STUCK_CLUSTER]: `${LOOPBACK}:${await freePort()}` };
  // No Capsule runs here, so Tenure need not wait for it.
  const config = { temporal: { addresses }, tenants: { capsuleGrace: '0s' } };
  const env = { ...spans.env, OTEL_EXPORTER_ZIPKIN_ENDPOINT: jaeger?.zipkinUrl };
  const [tenure, incidents] = await Promise.all([
    kept(startTenure({ command, kubeconfig: cluster.kubeconfig, nats: nats.url, mode: 'enforce', config, env })),
    stageIncidents(cluster.client, temporal),
    stageStuckNamespace(cluster.client),
    stagePreviewNamespace(cluster.client, temporal),
  ]);

  /** The variables that point kubectl and `tenure` at this sandbox. */
  const variables = {
    KUBECONFIG: cluster.kubeconfig,
    NATS_URL: nats.url,
    TENURE_CONFIG: cluster.scratch.write('tenure.yaml', config),
  };
  return { command, variables, tenure, incidents, spans, jaeger, client: cluster.client };
}
