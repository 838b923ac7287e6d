import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import { childController, onAbort } from '@tenure/async';
import { CONFIG } from '@tenure/config';
import { OptionalRights, type KubeReader } from '@tenure/kube';
import { Telemetry } from '@tenure/telemetry';
import { LRUCache } from 'lru-cache';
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
 * Connects to Temporal frontends. Deletions are rare, so each visit makes its own connection. No connection is then idle,
 * holds an old certificate, or sits in gRPC's own backoff when its server is back.
 */
@Injectable()
export class Frontends implements OnModuleDestroy {
  private readonly bulkheads = new LRUCache<string, Bulkhead>({ ttl: FORGET_AFTER_MS, ttlAutopurge: true });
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
    const key = describeFrontend(frontend);
    const bulkhead = this.bulkheads.get(key) ?? new Bulkhead(Math.ceil(this.config.limits.concurrency / 4));
    this.bulkheads.set(key, bulkhead);
    return bulkhead;
  }
}
