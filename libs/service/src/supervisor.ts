import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { abortable, backoffMs, childController, pause } from '@tenure/async';
import { bindToCluster, BusSession, endOnPurge, ensureStreams } from '@tenure/bus';
import { CONFIG, type Config } from '@tenure/config';
import { classify, isBug, UsageError, type TenureError, type ErrorReason } from '@tenure/errors';
import { Telemetry } from '@tenure/telemetry';
import { ApiLink } from './api-link';
import { announce } from './presence';
import { CONNECTION, Job, Service, type Connection } from './service';

/** A NATS server that is full or at a limit still accepts connections, so a new session does not prove a recovery. */
const LASTING = new Set<ErrorReason>(['BusFull', 'ConsumerLimit', 'StreamLimit']);
const PROVEN_MS = 5000;

/** Runs the service's job in one bus session after another, from start-up to shutdown. */
@Injectable()
export class Supervisor implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly life = childController();
  private running: Promise<void> | undefined;

  constructor(
    private readonly service: Service,
    private readonly job: Job,
    private readonly api: ApiLink,
    private readonly telemetry: Telemetry,
    @Inject(CONFIG) private readonly config: Config,
    @Inject(CONNECTION) private readonly connection: Connection,
  ) {}

  onApplicationBootstrap(): void {
    this.telemetry.metrics.gauge('tenure_ready', () => [[this.service.whyNotReady() ? 0 : 1]]);
    this.job.start?.();
    this.running = this.supervise().catch((error: unknown) => this.connection.fatal(error as Error));
  }

  /** The first shutdown hook, so the job has ended before its clients are closed. */
  async onModuleDestroy(): Promise<void> {
    this.life.abort();
    await this.running;
  }

  private async supervise(): Promise<void> {
    const { signal } = this.life;
    for (let failures = 1; ; failures++) {
      const startedAt = Date.now();
      // An error's stack keeps its session and cache in memory, so the error must not be a variable of this loop.
      const maxMs = await this.session().then((error) => (signal.aborted ? 0 : this.reportEnd(error)));
      if (signal.aborted) return;
      if (Date.now() - startedAt > 10_000) failures = 1;
      await pause(backoffMs(failures, undefined, { baseMs: 100, maxMs }), signal);
    }
  }

  /** Reports the error that ended a session, and returns the longest wait before the next one. */
  private reportEnd(error: TenureError): number {
    this.telemetry.metrics.count('tenure_errors', { class: error.errorClass, reason: error.reason });
    const limited = LASTING.has(error.reason);
    const bug = isBug(error);
    if (bug) {
      this.telemetry.bug(error);
      this.service.catchingUp(error.message);
    } else {
      this.service.report(limited ? 'busLimit' : 'bus', error.message);
    }
    return limited || bug ? 10_000 : 2000;
  }

  /** Runs one session, and resolves to the error that ended it. */
  private async session(): Promise<TenureError> {
    const { service, config, connection } = this;
    let session: BusSession | undefined;
    try {
      service.catchingUp('connecting');
      const open = (session = await BusSession.open(
        connection.bus,
        config.bus.prefix,
        `tenure-${service.name}`,
        this.life.signal,
      ));
      await ensureStreams(open, config.bus.replicas);
      await endOnPurge(open);
      service.report('bus', undefined);
      await bindToCluster(open, await abortable(this.api.identity(), open.signal));
      service.catchingUp('catching up');
      this.telemetry.metrics.count('tenure_bus_sessions');
      open.spawn(() => announce(open, service, connection.version));
      open.every(PROVEN_MS, () => {
        if (service.caughtUp) service.report('busLimit', undefined);
      });
      await this.job.serve(open);
      return open.failure ?? classify('the session ended');
    } catch (error) {
      if (error instanceof UsageError) throw error;
      return session?.failure ?? classify(error);
    } finally {
      service.catchingUp('connecting');
      await session?.close();
    }
  }
}
