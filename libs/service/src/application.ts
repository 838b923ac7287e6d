import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import {
  Injectable,
  Module,
  type INestApplicationContext,
  type OnApplicationShutdown,
  type Type,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CONFIG, modeOf, type Config } from '@tenure/config';
import { KubeClient, type KubeConfig } from '@tenure/kube';
import { Registry } from '@tenure/manifest';
import { Telemetry, type ProcessTelemetry } from '@tenure/telemetry';
import { ApiLink } from './api-link';
import type { Health } from './health';
import { CONNECTION, Service, type Connection } from './service';
import { Supervisor } from './supervisor';

/** What the services of one process share. */
export interface Host {
  registry: Registry;
  config: Config;
  loadKubeconfig: () => KubeConfig;
  telemetry: ProcessTelemetry;
  health: Health;
  version: string;
}

@Injectable()
class ClientCloser implements OnApplicationShutdown {
  constructor(private readonly client: KubeClient) {}

  onApplicationShutdown(): void {
    this.client.close();
  }
}

@Module({})
class PlatformModule {}

@Module({})
class ApplicationModule {}

/**
 * One service as a NestJS application. Any of its providers can inject `CONFIG`, `Registry`, `Service`, `Telemetry` and
 * `KubeClient`. With a connection it runs until closed. Without one it does nothing, and only provides its `RECONCILERS`.
 */
export async function createApplication(
  name: string,
  module: Type,
  host: Host,
  connection?: Connection,
): Promise<INestApplicationContext> {
  const { config } = host;
  const telemetry = await host.telemetry.forService(name);
  const { requestsPerSecond, concurrency } = config.limits;
  const client = new KubeClient(host.loadKubeconfig, {
    userAgent: `tenure/${host.version} (${name})`,
    requestsPerSecond,
    concurrency: 2 * concurrency,
    // A service must say that its plugin hangs, and not wait in silence.
    credentialTimeoutMs: 15_000,
    telemetry,
  });
  const instance = `${hostname()}-${randomBytes(3).toString('hex')}`;
  const shared = [
    { provide: Registry, useValue: host.registry },
    { provide: CONFIG, useValue: config },
    { provide: CONNECTION, useValue: connection ?? null },
    { provide: Service, useValue: new Service(name, modeOf(config, name), instance, host.health) },
    { provide: Telemetry, useValue: telemetry },
    { provide: KubeClient, useValue: client },
  ];
  const platform = { module: PlatformModule, global: true, providers: [...shared, ClientCloser], exports: shared };
  return NestFactory.createApplicationContext(
    { module: ApplicationModule, imports: [platform, module], providers: connection ? [ApiLink, Supervisor] : [] },
    { logger: false, abortOnError: false },
  );
}
