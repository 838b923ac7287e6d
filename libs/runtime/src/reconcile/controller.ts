import { Inject, Injectable } from '@nestjs/common';
import { Table, View, type BusSession } from '@tenure/bus';
import { pause } from '@tenure/errors';
import { KubeClient, KubeReader, qualifiedPlural } from '@tenure/kube';
import { Telemetry, type Reading } from '@tenure/telemetry';
import { CONFIG, type Config } from '../config/schema';
import { malformedFinding } from '../findings/failures';
import type { Finding } from '../findings/finding';
import { FindingStore } from '../findings/store';
import { FindingSet } from '../findings/whole-set';
import { Job, RECONCILERS, Service } from '../hosting/service';
import { Audit } from '../repair/audit';
import { ClusterEvents } from '../repair/cluster-events';
import { Guards, tallySchema } from '../repair/guards';
import { Repairer } from '../repair/repairer';
import { Feed } from './feed';
import { kindsOf, type Reconciler } from './reconciler';
import { SharedLists } from './shared-lists';
import { SharedReads } from './shared-reads';
import { Sweeper } from './sweeper';
import { Worker } from './worker';

/** The job of a service that has reconcilers. All that it builds is thrown away with the session. */
@Injectable()
export class Controller implements Job {
  constructor(
    private readonly service: Service,
    @Inject(CONFIG) private readonly config: Config,
    @Inject(RECONCILERS) private readonly reconcilers: Reconciler[],
    private readonly client: KubeClient,
    private readonly telemetry: Telemetry,
  ) {}

  async serve(session: BusSession): Promise<void> {
    const { service, config, client, telemetry } = this;
    const { signal } = session;
    const view = new View();
    const api = new KubeReader(client, signal);
    const store = await FindingStore.open(session, service.name, config, telemetry);
    const guards = new Guards(
      await Table.open(session, `guards.${service.name}`, tallySchema),
      config.limits.externalDeletions,
      api,
    );
    const events =
      service.mode === 'enforce' ? new ClusterEvents(client, service.name, telemetry.log, signal) : undefined;
    const parts = {
      session,
      store,
      telemetry,
      sources: { view, api, reads: new SharedReads(api), lists: new SharedLists(api), signal },
      repairer: new Repairer({
        client,
        audit: new Audit(service.name, telemetry.log, session),
        guards,
        telemetry,
        events,
        signal,
      }),
      mode: service.mode,
      concurrency: config.limits.concurrency,
      onProgress: () => feed.durables.forEach(({ room }) => room.ring()),
    };
    const workers = this.reconcilers.map((reconciler) => new Worker(reconciler, parts));
    const sweepers = new Map<Worker, Sweeper>();
    const malformed = new FindingSet(store, 'malformed', () =>
      feed.kinds.flatMap((kind) => [...view.malformed(kind).values()].map(malformedFinding)),
    );
    const feed: Feed = new Feed(session, view, workers, {
      coverageChanged: (kind) =>
        sweepers.forEach(({ bell }, { reconciler }) => kindsOf(reconciler).includes(kind) && bell.ring()),
      malformedChanged: () => malformed.bell.ring(),
    });
    store.onOpened = ({ reason, severity, message, object }: Finding) => {
      // This one's Event comes with its audit record.
      if (reason === 'ExternalResourceLeft') return;
      const kind = feed.kinds.find((each) => each.kind === object.kind);
      const seen = kind && view.get(kind, object);
      const uid = seen?.state === 'found' ? seen.value.uid : undefined;
      events?.emit({
        type: severity === 'info' ? 'Normal' : 'Warning',
        action: 'Report',
        reason,
        note: message,
        object: { ...object, uid },
      });
    };

    try {
      await feed.start(service.name, (kinds) =>
        service.catchingUp(`waiting for the watcher to list ${kinds.map(qualifiedPlural).join(', ')}`),
      );
      for (const worker of workers) {
        const sweeper = new Sweeper(worker, [...feed.durables.values()], signal);
        sweepers.set(worker, sweeper);
        session.spawn(() => sweeper.run());
      }
      session.spawn(() => malformed.run(signal));
      const lags = [...feed.durables].map(([kind, durable]) => async (): Promise<Reading> => [
        await durable.lag(),
        { kind: kind.kind },
      ]);
      telemetry.metrics.gauge('tenure_consumer_lag', () => Promise.all(lags.map((read) => read())), signal);
      service.catchingUp(undefined);
      while (!signal.aborted) await pause(2 ** 30, signal);
    } finally {
      for (const worker of workers) session.spawn(() => worker.stopped());
    }
  }
}
