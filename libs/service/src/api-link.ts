import { Injectable, type OnApplicationBootstrap, type OnApplicationShutdown } from '@nestjs/common';
import { backoffMs, childController, Notifier, pause } from '@tenure/async';
import type { ClusterIdentity } from '@tenure/bus';
import { classify, lookUp, type ErrorReason } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import { KubeClient } from '@tenure/kube';
import { Service } from './service';

const PROBE_MS = 10_000;
const CUT_OFF = new Set<ErrorReason>(['Unreachable', 'Timeout', 'Unauthorized']);

/** Reports to readiness whether the API server answers. After start-up, it probes only when a request has failed. */
@Injectable()
export class ApiLink implements OnApplicationBootstrap, OnApplicationShutdown {
  private readonly life = childController();
  private readonly requestFailed = new Notifier();
  private identified: Promise<ClusterIdentity> | undefined;

  constructor(
    private readonly service: Service,
    private readonly client: KubeClient,
  ) {}

  onApplicationBootstrap(): void {
    void this.identity().then(() => this.monitor());
  }

  onApplicationShutdown(): void {
    this.life.abort();
  }

  /** Resolves once the API server has answered. */
  identity(): Promise<ClusterIdentity> {
    return (this.identified ??= this.identify());
  }

  private async identify(): Promise<ClusterIdentity> {
    const { signal } = this.life;
    for (let attempt = 1; !signal.aborted; attempt++) {
      const system = await lookUp(
        this.client.get(Namespaces, { name: 'kube-system' }, { signal, timeoutMs: PROBE_MS }),
      );
      if (system.state !== 'unknown' || system.error.is('Forbidden')) {
        this.service.report('api', undefined);
        const { authority } = this.client.credentials;
        return { uid: system.state === 'found' ? system.value.metadata.uid : undefined, authority };
      }
      if (!system.error.is('Cancelled')) this.service.report('api', system.error.message);
      await pause(backoffMs(attempt, system.error, { maxMs: 3000 }), signal);
    }
    return {};
  }

  private async monitor(): Promise<void> {
    const { signal } = this.life;
    this.client.onOutcome = (error) => error && CUT_OFF.has(error.reason) && this.requestFailed.notify();
    for (let failures = 0; await this.requestFailed.wait(Infinity, signal);) {
      const probe = this.client.request('get', {
        action: 'use the API server',
        method: 'GET',
        path: '/version',
        signal,
        timeoutMs: PROBE_MS,
      });
      const error = await probe.then(() => undefined, classify);
      if (signal.aborted) return;
      const down = error !== undefined && CUT_OFF.has(error.reason);
      this.service.report('api', down ? error.message : undefined);
      failures = down ? failures + 1 : 0;
      await pause(backoffMs(failures + 1, undefined, { maxMs: 3000 }), signal);
    }
  }
}
