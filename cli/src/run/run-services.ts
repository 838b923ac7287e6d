import type { INestApplicationContext } from '@nestjs/common';
import { abortable, onAbort } from '@tenure/async';
import { parseBusAddress } from '@tenure/bus';
import { didYouMean, modeOf } from '@tenure/config';
import { UsageError } from '@tenure/errors';
import { createApplication, serveProbes } from '@tenure/service';
import { createLog } from '@tenure/telemetry';
import { interrupted, useOutputAsLog } from '../exit';
import { limitHeapGrowth } from '../heap';
import { createHost } from '../host';
import type { ClusterOptions } from '../options';
import { loadModule, registry } from '../registry';
import { VERSION } from '../version';
import { startPrivateBus, type PrivateBus } from './private-bus';

export interface RunOptions extends ClusterOptions {
  mode?: string;
  nats?: string;
  port?: number;
  host: string;
}

/** The time that the services get to stop. Spans get another 1 s and the log 0.5 s, so the process ends within 5 s. */
const SHUTDOWN_MS = 3000;

function chooseServices(names: string[]): string[] {
  const unknown = names.find((name) => !registry.services.some((service) => service === name));
  if (unknown !== undefined)
    throw new UsageError(`there is no service "${unknown}"; ${didYouMean(unknown, registry.services)}`);
  return registry.services.filter((service) => names.length === 0 || names.includes(service));
}

/** Runs until a signal comes, or a service meets an error that a retry cannot fix. */
export async function runServices(names: string[], options: RunOptions): Promise<void> {
  limitHeapGrowth();
  const services = chooseServices(names);
  const config = registry.loadConfig({ file: options.config, flags: { mode: options.mode } });
  const url = options.nats ?? (process.env.NATS_URL || undefined);
  if (url === undefined && services.length < registry.services.length) {
    throw new UsageError(
      'services in separate processes need a shared NATS server: pass --nats URL or set NATS_URL, or run all five together',
    );
  }
  useOutputAsLog();
  const logBroken = new AbortController();
  const log = createLog(config.log.level, 1, (error) => logBroken.abort(error));
  const host = createHost(options, config, log);
  for (const service of services) host.health.report(service, 'progress', 'starting');

  let privateBus: PrivateBus | undefined;
  const applications: INestApplicationContext[] = [];
  try {
    await new Promise<void>((stop, fatal) => {
      onAbort(logBroken.signal, () => fatal(logBroken.signal.reason as Error));
      void interrupted().then((signal) => {
        log.info({ signal }, 'stopping');
        stop();
      });
      start(fatal).catch(fatal);
    });
  } finally {
    await abortable(
      Promise.allSettled(applications.map((application) => application.close())),
      AbortSignal.timeout(SHUTDOWN_MS),
    ).catch(() => undefined);
    await Promise.allSettled([host.telemetry.shutdown(), privateBus?.close()]);
  }

  async function start(fatal: (error: Error) => void): Promise<void> {
    const probes = options.port === undefined ? undefined : await serveProbes(host, options.host, options.port);
    const bus =
      url === undefined
        ? parseBusAddress((privateBus = await startPrivateBus(host, fatal)).url)
        : { ...parseBusAddress(url), domain: config.bus.domain };
    const connection = { bus, privateBus: url === undefined, version: VERSION, fatal };
    for (const service of services)
      applications.push(await createApplication(service, await loadModule(service), host, connection));
    const address = probes?.address();
    log.info(
      {
        version: VERSION,
        modes: Object.fromEntries(services.map((service) => [service, modeOf(config, service)])),
        cluster: new URL(host.loadKubeconfig().getCurrentCluster()?.server ?? '').origin,
        nats: bus.label,
        port: typeof address === 'object' ? address?.port : undefined,
      },
      'started',
    );
  }
}
