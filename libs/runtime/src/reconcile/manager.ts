import { Inject, Injectable } from '@nestjs/common';
import { Table, View, type BusSession, type Durable } from '@tenure/bus';
import { pause } from '@tenure/errors';
import type { Kind } from '@tenure/events';
import { KubeClient, KubeReader, qualifiedPlural } from '@tenure/kube';
import { Telemetry, type Reading } from '@tenure/telemetry';
import { CONFIG, type Config } from '../config/schema';
import { malformedFinding } from '../findings/failures';
import { FindingStore } from '../findings/store';
import { FindingSet } from '../findings/whole-set';
import { Job, RECONCILERS, Service } from '../hosting/service';
import { Audit } from '../repair/audit';
import { ClusterEvents } from '../repair/cluster-events';
import { Guards, tallySchema } from '../repair/guards';
import { Repairer } from '../repair/repairer';
import { Controller } from './controller';
import type { Environment } from './reconcile';
import { kindsOf, type Reconciler } from './reconciler';
import { Resync } from './resync';
import { SharedLists } from './shared-lists';
import { SharedReads } from './shared-reads';
import { Source } from './source';

/** Runs a service's controllers over one cache and one source. All that it builds is thrown away with the bus session. */
@Injectable()
export class Manager implements Job {
  constructor(
    private readonly service: Service,
    @Inject(CONFIG) private readonly config: Config,
    @Inject(RECONCILERS) private readonly reconcilers: Reconciler[],
    private readonly client: KubeClient,
    private readonly telemetry: Telemetry,
  ) {}

  async serve(session: BusSession): Promise<void> {
    const { service, telemetry } = this;
    const { signal } = session;
    const view = new View(this.reconcilers.flatMap(kindsOf));
    const environment = await this.environment(session, view);
    const { concurrency } = this.config.limits;
    const onProgress = (): void => source.consumers.forEach(({ room }) => room.ring());
    const controllers = this.reconcilers.map(
      (each) => new Controller(each, { ...environment, session, concurrency, onProgress }),
    );
    const resyncs = new Map<Reconciler, Resync>();
    const malformed = new FindingSet(environment.store, 'malformed', () =>
      view.kinds.flatMap((kind) => [...view.malformed(kind).values()].map(malformedFinding)),
    );
    const source = new Source({
      ...{ session, view, controllers, telemetry },
      onCoverageChange: (kind) =>
        resyncs.forEach(({ bell }, reconciler) => kindsOf(reconciler).includes(kind) && bell.ring()),
      onMalformedChange: () => malformed.bell.ring(),
    });

    try {
      await source.start(service.name, (kinds) =>
        service.catchingUp(`waiting for the watcher to list ${kinds.map(qualifiedPlural).join(', ')}`),
      );
      for (const controller of controllers) {
        const resync = new Resync(controller, [...source.consumers.values()], signal);
        resyncs.set(controller.reconciler, resync);
        session.spawn(() => resync.run());
      }
      session.spawn(() => malformed.run(signal));
      telemetry.metrics.gauge('tenure_consumer_lag', () => Promise.all([...source.consumers].map(lagOf)), signal);
      service.catchingUp(undefined);
      while (!signal.aborted) await pause(2 ** 30, signal);
    } finally {
      for (const controller of controllers) session.spawn(() => controller.stopped());
    }
  }

  private async environment(session: BusSession, view: View): Promise<Environment & { store: FindingStore }> {
    const { config, client, telemetry } = this;
    const { name, mode } = this.service;
    const { signal } = session;
    const api = new KubeReader(client, signal);
    const store = await FindingStore.open(session, name, config, telemetry);
    const counters = await Table.open(session, `guards.${name}`, tallySchema);
    const guards = new Guards(counters, config.limits.externalDeletions, api);
    const events = mode === 'enforce' ? new ClusterEvents(client, name, telemetry.log, signal) : undefined;
    store.onOpened = (finding) => {
      const kind = view.kinds.find((each) => each.kind === finding.object.kind);
      const cached = kind && view.get(kind, finding.object);
      events?.reportFinding(finding, cached?.state === 'found' ? cached.value.uid : undefined);
    };
    const audit = new Audit(name, telemetry.log, session);
    return {
      ...{ store, telemetry, mode },
      readers: { view, api, reads: new SharedReads(api), lists: new SharedLists(api), signal },
      repairer: new Repairer({ client, audit, guards, telemetry, events, signal }),
    };
  }
}

const lagOf = async ([{ kind }, consumer]: [Kind, Durable]): Promise<Reading> => [await consumer.lag(), { kind }];
