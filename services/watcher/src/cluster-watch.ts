import { childController, Notifier, pause } from '@tenure/async';
import { StreamIndex, type BusSession } from '@tenure/bus';
import type { DeletionConfig } from '@tenure/deletion/settings';
import { classify, isBug, type TenureError } from '@tenure/errors';
import { Definitions, Holds, type Kind } from '@tenure/events';
import { FindingSet, type FindingStore } from '@tenure/findings';
import { KubeReader, qualifiedPlural, type KubeClient, type Leadership, type Resource } from '@tenure/kube';
import { filledBy, type WatchedKind } from '@tenure/manifest';
import type { Service } from '@tenure/service';
import type { Reading, Telemetry } from '@tenure/telemetry';
import { HoldWatch } from './holds/hold-watch';
import { Preconditions } from './preconditions';
import { Publisher } from './publisher';
import { RulesReviews } from './rules-reviews';
import { coverageOf, scopeFindings } from './scope-findings';
import { ScopeWatch } from './scope-watch';

/** Messages from another publisher cause at most one list of a scope in this time. */
const CORRECTION_DELAY_MS = 5000;

export interface WatchParts {
  service: Service;
  config: DeletionConfig;
  plan: WatchedKind[];
  client: KubeClient;
  telemetry: Telemetry;
  session: BusSession;
  store: FindingStore;
}

/** All the watches of the active watcher. They last as long as its leadership. */
export class ClusterWatch {
  private readonly plan: WatchedKind[];
  private readonly life: AbortController;
  private readonly scopes = new Map<Kind, ScopeWatch[]>();
  private readonly preconditions: Preconditions;
  private readonly reviews: RulesReviews;
  private readonly changed = new Notifier();
  private readonly intrusion = new Notifier();
  private readonly intruded = new Set<string>();

  constructor(
    private readonly parts: WatchParts,
    private readonly leadership: Leadership,
  ) {
    this.plan = parts.plan.filter(({ kind }) => !kind.derived);
    this.life = childController(leadership.signal);
    const { signal } = this.life;
    const api = new KubeReader(parts.client, signal);
    this.reviews = new RulesReviews(api);
    this.preconditions = new Preconditions({
      api,
      reviews: this.reviews,
      plan: this.plan,
      relistMs: parts.config.watch.relistInterval,
      signal,
      isWatched: (kind) => typeof this.scopes.get(kind)?.[0]?.state !== 'object',
    });
  }

  async run(): Promise<void> {
    const { session, telemetry, store, client, config } = this.parts;
    const { signal } = this.life;
    const onIntrusion = (subject: string): void => {
      this.intruded.add(subject);
      this.intrusion.notify();
    };
    const index = await StreamIndex.open(session, { signal, onIntrusion });
    const publisher = new Publisher(session, index, this.leadership, telemetry);
    const holds = new HoldWatch({
      ...{ client, config, publisher, signal },
      reviews: this.reviews,
      seesDefinitions: () => this.scopes.get(Definitions)?.[0]?.state === 'synced',
      onChange: () => this.changed.notify(),
      onError: (error, type) => this.noteError(error, type),
    });
    for (const watched of this.plan.filter(({ kind }) => !kind.subset)) {
      const scopes = this.scopesOf(watched, publisher, holds);
      holds.share(watched.kind, scopes);
      for (const kind of filledBy(watched.kind, this.plan)) this.scopes.set(kind, scopes);
    }
    const all = [...new Set([...this.scopes.values()].flat())];
    const findings = new FindingSet(store, 'scope', () => (coverageOf(all) ? scopeFindings(all) : undefined));
    telemetry.metrics.gauge(
      'tenure_watch_scopes',
      () =>
        all.map(({ kind, state }): Reading => [
          1,
          { kind: kind.kind, state: typeof state === 'object' ? state.state : state },
        ]),
      signal,
    );

    const tasks = [
      ...this.preconditions.run(),
      ...all.map((scope) => scope.run()),
      ...holds.run(),
      findings.run(signal),
      this.publishCoverage(publisher, findings, holds),
      this.correctIntrusions(publisher, holds),
      this.deleteOldTombstones(index),
    ];
    const fail = (error: unknown): void => {
      if (!signal.aborted) session.doubt(classify(error));
    };
    await Promise.all(tasks.map((task) => task.catch(fail)));
  }

  private scopesOf(watched: WatchedKind, publisher: Publisher, holds: HoldWatch): ScopeWatch[] {
    const { client, config } = this.parts;
    const { kind } = watched;
    return watched.namespaces.map(
      (namespace) =>
        new ScopeWatch(kind, namespace, {
          client,
          preconditions: this.preconditions.before(watched, namespace),
          relistMs: config.watch.relistInterval,
          signal: this.life.signal,
          sink: () => {
            const sink = this.preconditions.listeningTo(kind, publisher.sink(filledBy(kind, this.plan), namespace));
            return holds.listeningTo(kind, sink);
          },
          onChange: () => {
            this.changed.notify();
            holds.changed.notify();
            this.preconditions.recheckWaiting(kind);
          },
          onError: (error) => this.noteError(error, kind, namespace),
        }),
    );
  }

  private noteError(error: TenureError, { kind }: Resource, namespace?: string): void {
    const { telemetry } = this.parts;
    telemetry.metrics.count('tenure_errors', { class: error.errorClass, reason: error.reason });
    if (isBug(error)) telemetry.bug(error, { kind, namespace });
  }

  private async publishCoverage(publisher: Publisher, findings: FindingSet, holds: HoldWatch): Promise<void> {
    const { signal } = this.life;
    for (const { kind, namespaces } of this.plan) await publisher.forgetOutside(kind, namespaces);
    do {
      const starting: string[] = [];
      for (const [kind, scopes] of this.scopes) {
        const coverage = coverageOf(scopes);
        if (coverage) await publisher.coverage(kind, coverage);
        else if (!kind.subset) starting.push(qualifiedPlural(kind));
      }
      if (holds.isStarting) starting.push('the kinds whose finalizers can leak');
      findings.notifier.notify();
      this.parts.service.catchingUp(starting.length > 0 ? `listing ${starting.join(', ')}` : undefined);
    } while (await this.changed.wait(Infinity, signal));
  }

  private async correctIntrusions(publisher: Publisher, holds: HoldWatch): Promise<void> {
    const { signal } = this.life;
    const { session, telemetry } = this.parts;
    while (await this.intrusion.wait(Infinity, signal)) {
      await pause(CORRECTION_DELAY_MS, signal);
      const subjects = [...this.intruded];
      this.intruded.clear();
      if (subjects.length > 0)
        telemetry.log.warn(
          { count: subjects.length, subject: subjects[0] },
          'correcting messages from another publisher',
        );
      if (subjects.some((subject) => session.subjects.kindToken(subject) === Holds.token)) holds.relist();
      for (const { kind, namespaces } of this.plan) {
        const touched = new Set(
          subjects
            .filter((subject) => session.subjects.kindToken(subject) === kind.token)
            .map((subject) => publisher.namespaceOf(kind, subject)),
        );
        if (touched.size === 0) continue;
        await publisher.forgetOutside(kind, namespaces);
        for (const scope of this.scopes.get(kind) ?? [])
          if (scope.namespace === undefined || touched.has(scope.namespace)) scope.relist.notify();
      }
      this.changed.notify();
    }
  }

  private async deleteOldTombstones(index: StreamIndex): Promise<void> {
    const { signal } = this.life;
    const kinds = this.parts.plan.map(({ kind }) => kind);
    while ((await pause(30_000, signal), !signal.aborted)) await index.deleteOldTombstones(kinds);
  }
}
