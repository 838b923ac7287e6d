import { Inject, Injectable, type ModuleMetadata, type Provider, type Type } from '@nestjs/common';
import { Notifier, pause } from '@tenure/async';
import { Cache, Table, type BusSession, type Durable } from '@tenure/bus';
import { CONFIG, type Config } from '@tenure/config';
import type { Kind } from '@tenure/events';
import { FindingSet, FindingStore, malformedFinding } from '@tenure/findings';
import { KubeClient, KubeReader, qualifiedPlural } from '@tenure/kube';
import { Registry } from '@tenure/manifest';
import { Job, Service } from '@tenure/service';
import { Telemetry, type Reading } from '@tenure/telemetry';
import { Controller } from './controller';
import { SERVICE_POLICY } from './read-policy';
import type { Environment } from './reconcile';
import { kindsOf, type Reconciler } from './reconciler';
import { Audit } from './repair/audit';
import { ClusterEvents } from './repair/cluster-events';
import { Guards, tallySchema } from './repair/guards';
import { Pause } from './repair/pause';
import { Repairer } from './repair/repairer';
import { Resync } from './resync';
import { runScan, type Scan } from './scan';
import { SharedLists } from './shared-lists';
import { SharedReads } from './shared-reads';
import { Source } from './source';
import { taskParts, type Task } from './task';
import { tenantOf } from './tenant-of';

export const RECONCILERS = Symbol('reconcilers');
const SCANS = Symbol('scans');
const TASKS = Symbol('tasks');

/** The metadata of a service's module: `@Module(reconciling([Rules], [TheirDependencies], [Scans], [Tasks]))`. */
export function reconciling(
  reconcilers: Type<Reconciler>[],
  providers: Provider[] = [],
  scans: Type<Scan>[] = [],
  tasks: Type<Task>[] = [],
): ModuleMetadata {
  return {
    providers: [
      ...providers,
      ...reconcilers,
      { provide: RECONCILERS, useFactory: (...instances: Reconciler[]) => instances, inject: reconcilers },
      ...scans,
      { provide: SCANS, useFactory: (...instances: Scan[]) => instances, inject: scans },
      ...tasks,
      { provide: TASKS, useFactory: (...instances: Task[]) => instances, inject: tasks },
      Pause,
      { provide: Job, useClass: Manager },
    ],
    exports: [Job, RECONCILERS],
  };
}

/** Runs a service's controllers over one cache and one source. All that it builds is thrown away with the bus session. */
@Injectable()
export class Manager implements Job {
  constructor(
    private readonly service: Service,
    @Inject(CONFIG) private readonly config: Config,
    @Inject(RECONCILERS) private readonly reconcilers: Reconciler[],
    @Inject(SCANS) private readonly scans: Scan[],
    @Inject(TASKS) private readonly tasks: Task[],
    private readonly registry: Registry,
    private readonly client: KubeClient,
    private readonly telemetry: Telemetry,
    private readonly pause: Pause,
  ) {}

  start(): void {
    this.pause.start();
  }

  async serve(session: BusSession): Promise<void> {
    const { service, telemetry } = this;
    const { signal } = session;
    const cache = new Cache(this.registry.watchPlan(this.config, service.name).map(({ kind }) => kind));
    const undeclared = this.reconcilers.flatMap(kindsOf).find((kind) => !cache.holds(kind));
    if (undeclared)
      throw new TypeError(
        `a reconciler watches ${undeclared.kind}, but its service's manifest does not list that kind`,
      );
    const environment = await this.environment(session, cache);
    for (const task of this.tasks) await task.open?.(session);
    const { concurrency } = this.config.limits;
    const onProgress = (): void => source.consumers.forEach(({ room }) => room.notify());
    const controllers = this.reconcilers.map(
      (each) => new Controller(each, { ...environment, session, concurrency, onProgress }),
    );
    const resyncs = new Map<Reconciler, Resync>();
    const malformed = new FindingSet(environment.store, 'malformed', () =>
      cache.kinds.flatMap((kind) => [...cache.malformed(kind).values()].map(malformedFinding)),
    );
    const paused = new FindingSet(environment.store, 'pause', () => this.pause.findings());
    const pauseRead = new Notifier();
    this.pause.listen(() => {
      for (const { notifier } of [paused, ...resyncs.values()]) notifier.notify();
      pauseRead.notify();
    }, signal);
    const source = new Source({
      ...{ session, cache, controllers, telemetry },
      onCoverageChange: (kind) =>
        resyncs.forEach(({ notifier }, reconciler) => kindsOf(reconciler).includes(kind) && notifier.notify()),
      onMalformedChange: () => malformed.notifier.notify(),
    });

    try {
      // Otherwise the first objects would be reported as in observe mode, a moment before their repair.
      if (!this.pause.isKnown) await pauseRead.wait(Infinity, signal);
      await source.start(service.name, (kinds) =>
        service.catchingUp(`waiting for the watcher to list ${kinds.map(qualifiedPlural).join(', ')}`),
      );
      for (const controller of controllers) {
        const resync = new Resync(controller, [...source.consumers.values()], signal);
        resyncs.set(controller.reconciler, resync);
        session.spawn(() => resync.run());
      }
      for (const findings of [malformed, paused]) session.spawn(() => findings.run(signal));
      for (const scan of this.scans) session.spawn(() => runScan(scan, environment));
      const parts = taskParts({ session, cache, store: environment.store }, controllers, source);
      for (const task of this.tasks) session.spawn(() => task.run(parts));
      telemetry.metrics.gauge('tenure_consumer_lag', () => Promise.all([...source.consumers].map(lagOf)), signal);
      service.catchingUp(undefined);
      while (!signal.aborted) await pause(2 ** 30, signal);
    } finally {
      for (const controller of controllers) session.spawn(() => controller.stopped());
    }
  }

  private async environment(session: BusSession, cache: Cache): Promise<Environment & { store: FindingStore }> {
    const { config, client, telemetry } = this;
    const { name, mode } = this.service;
    const { signal } = session;
    const api = new KubeReader(client, signal);
    const store = await FindingStore.open(session, name, config, telemetry);
    const counters = await Table.open(session, `guards.${name}`, tallySchema);
    const guards = new Guards(counters, config.limits.externalDeletions, api);
    const events = mode === 'enforce' ? new ClusterEvents(client, name, telemetry.log, signal) : undefined;
    store.tenantOf = (finding) => tenantOf(finding, cache, session);
    store.onNews = (finding) => {
      const kind = cache.kinds.find((each) => each.kind === finding.object.kind);
      const cached = kind && cache.get(kind, finding.object);
      events?.reportFinding(finding, cached?.state === 'found' ? cached.value.uid : undefined);
    };
    const audit = new Audit(name, telemetry.log, session);
    return {
      ...{ store, telemetry, mode, pause: this.pause },
      readers: {
        cache,
        api,
        reads: new SharedReads(api),
        lists: new SharedLists(api),
        signal,
        policy: SERVICE_POLICY,
        focus: {},
      },
      repairer: new Repairer({
        client,
        audit,
        guards,
        telemetry,
        events,
        signal,
        pause: this.pause,
        tenantOf: store.tenantOf,
      }),
    };
  }
}

const lagOf = async ([{ kind }, consumer]: [Kind, Durable]): Promise<Reading> => [await consumer.lag(), { kind }];
