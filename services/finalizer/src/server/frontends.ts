import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import { childController, onAbort } from '@tenure/async';
import { CONFIG } from '@tenure/config';
import { OptionalRights, type KubeReader } from '@tenure/kube';
import { Telemetry } from '@tenure/telemetry';
import type { Config } from '../manifest';
import { Bulkhead } from './bulkhead';
import { readCertificate } from './certificate';
import type { TemporalConnection } from './connection';
import { describeFrontend, type Frontend } from './frontend-address';

/** Longer than any call and any backoff, so an outage is remembered for as long as someone waits on it. */
const FORGET_AFTER_MS = 5 * 60_000;
/** One answer about a certificate serves the objects that are tried together. */
const REFUSAL_MS = 1000;

/**
 * The way to every Temporal server. A connection lasts for one visit: deletions are rare, and so none is ever idle,
 * holds an old certificate or sits in gRPC's own backoff when its server is back.
 */
@Injectable()
export class Frontends implements OnModuleDestroy {
  /** Least recently used first. */
  private readonly bulkheads = new Map<string, { bulkhead: Bulkhead; usedAt: number }>();
  private readonly rights = new OptionalRights(REFUSAL_MS);
  private readonly stopping = childController();

  constructor(
    @Inject(CONFIG) private readonly config: Config,
    private readonly telemetry: Telemetry,
  ) {}

  /** Throws `Crowded`, or the frontend's last outage, rather than wait behind calls that get no answer. */
  async visit<T>(
    frontend: Frontend,
    { api, signal }: { api: KubeReader; signal: AbortSignal },
    work: (server: TemporalConnection) => Promise<T>,
  ): Promise<T> {
    const { TemporalConnection } = await import('./connection');
    return this.bulkheadOf(frontend).pass(async () => {
      const certificate = frontend.tls && (await readCertificate(api, this.rights, frontend.tls.secret));
      const visit = childController(this.stopping.signal);
      const release = onAbort(signal, () => visit.abort());
      let server: TemporalConnection | undefined;
      try {
        server = new TemporalConnection(frontend, certificate, this.telemetry.tracing, visit.signal);
        return await work(server);
      } finally {
        release();
        visit.abort();
        await server?.close();
      }
    });
  }

  /** Ends the calls under way, and with them their connections. */
  onModuleDestroy(): void {
    this.stopping.abort();
  }

  private bulkheadOf(frontend: Frontend): Bulkhead {
    const now = performance.now();
    for (const [key, { usedAt }] of this.bulkheads) {
      if (now - usedAt < FORGET_AFTER_MS) break;
      this.bulkheads.delete(key);
    }
    const key = describeFrontend(frontend);
    const bulkhead = this.bulkheads.get(key)?.bulkhead ?? new Bulkhead(Math.ceil(this.config.limits.concurrency / 4));
    this.bulkheads.delete(key);
    this.bulkheads.set(key, { bulkhead, usedAt: now });
    return bulkhead;
  }
}
