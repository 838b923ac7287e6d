import { Inject, Injectable } from '@nestjs/common';
import type { BusSession } from '@tenure/bus';
import { CONFIG } from '@tenure/config';
import type { DeletionConfig } from '@tenure/deletion/settings';
import { isBug, type TenureError } from '@tenure/errors';
import { FindingStore } from '@tenure/findings';
import { Election, KubeClient, type Leadership } from '@tenure/kube';
import { Registry } from '@tenure/manifest';
import { CONNECTION, Job, Service, type Connection } from '@tenure/service';
import { Telemetry } from '@tenure/telemetry';
import { ClusterWatch } from './cluster-watch';

/** Watches the cluster while it holds the Lease, and stands by while another does. */
@Injectable()
export class Watcher implements Job {
  constructor(
    private readonly service: Service,
    private readonly registry: Registry,
    private readonly client: KubeClient,
    private readonly telemetry: Telemetry,
    @Inject(CONFIG) private readonly config: DeletionConfig,
    @Inject(CONNECTION) private readonly connection: Connection,
  ) {}

  async serve(session: BusSession): Promise<void> {
    const { service, client, telemetry, config } = this;
    const { signal } = session;
    const store = await FindingStore.open(session, service.name, config, telemetry);
    telemetry.metrics.gauge('tenure_watcher_active', () => [[service.role === 'active' ? 1 : 0]], signal);
    const lead = async (leadership: Leadership): Promise<void> => {
      service.report('lease', undefined);
      service.catchingUp('reading the stream');
      this.become('active');
      try {
        await new ClusterWatch(
          { service, config, plan: this.registry.watchPlan(config), client, telemetry, session, store },
          leadership,
        ).run();
      } catch (error) {
        if (!leadership.signal.aborted) throw error;
      } finally {
        service.role = undefined;
      }
    };
    if (this.connection.privateBus) return lead({ signal, holds: () => !signal.aborted });

    const lease = { namespace: config.namespace ?? client.credentials.namespace, name: `${config.bus.prefix}-watcher` };
    const election = new Election(client, lease, service.instance);
    while (!signal.aborted) await election.serve(signal, (error) => this.standBy(error), lead);
  }

  private standBy(error: TenureError | undefined): void {
    // A bug ends the session, and the supervisor logs its stack.
    if (error && isBug(error)) throw error;
    // `ApiLink` already reports an API server that is unreachable or rejects the credential.
    if (error?.is('Unreachable', 'Unauthorized')) return this.service.catchingUp(error.message);
    const hint = error?.errorClass === 'Transient' ? '' : ' (the "namespace" setting says where the Lease is kept)';
    this.service.report('lease', error && error.message + hint);
    if (error) return;
    this.become('standby');
    this.service.catchingUp(undefined);
  }

  private become(role: 'active' | 'standby'): void {
    if (this.service.role === role) return;
    this.service.role = role;
    this.service.changed.notify();
    this.telemetry.log.info(
      { instance: this.service.instance },
      role === 'active' ? 'watcher active' : 'watcher standing by',
    );
  }
}
