import { childController, Notifier, pause } from '@tenure/async';
import { Catalogue, holdsInNamespace, holdsOn, isFollowed, otherControllers } from '@tenure/deletion/holds';
import type { DeletionConfig } from '@tenure/deletion/settings';
import { lookUp, type TenureError } from '@tenure/errors';
import { Definitions, Holds, Namespaces, parseHoldName, type Kind, type Scope } from '@tenure/events';
import {
  discover,
  idOf,
  KubeReader,
  preferredResources,
  qualifiedPlural,
  type KubeClient,
  type Resource,
  type Sink,
} from '@tenure/kube';
import { Precondition } from '../precondition';
import { mayWatch } from '../precondition-checks';
import type { Publisher } from '../publisher';
import type { RulesReviews } from '../rules-reviews';
import { ScopeWatch, type Watchable } from '../scope-watch';
import { HoldSink, type HoldSource } from './hold-sink';

/** Discovery lags behind the event about a CRD, so it is asked again after each of these waits. */
const AFTER_EVENT_MS = [200, 1000, 4000];
const POLL_MS = 30_000;
const COVERAGE_DELAY_MS = 100;
/** With hundreds of kinds, each watch lasts longer, so that about this many are opened each second. */
const WATCHES_PER_SECOND = 3;

export interface HoldWatchParts {
  client: KubeClient;
  config: DeletionConfig;
  publisher: Publisher;
  reviews: RulesReviews;
  signal: AbortSignal;
  /** Whether the stream has every CRD, and so whether an event will tell of a new one. */
  seesDefinitions: () => boolean;
  onChange: () => void;
  onError: (error: TenureError, type: Resource) => void;
}

interface Followed {
  type: Resource;
  scopes: ScopeWatch[];
  stop: () => Promise<void>;
}

/** Watches every kind whose finalizers can leak something, as such kinds come and go, and publishes their holds. */
export class HoldWatch {
  private readonly definitionsChanged = new Notifier();
  private readonly sharedSinks = new Map<Kind, HoldSink>();
  /** Notify this when the state of a shared watch has changed. */
  readonly changed = new Notifier();
  private readonly catalogue: Catalogue;
  private readonly api: KubeReader;
  private readonly followed = new Map<string, Followed>();
  /** The watch of Terminating namespaces, which starts only if some kind cannot be read, or if it has holds to end. */
  private standIn: (Followed & { unread: string }) | undefined;
  private discovery: 'starting' | 'done' | TenureError = 'starting';
  private hasStarted = false;

  constructor(private readonly parts: HoldWatchParts) {
    this.catalogue = new Catalogue(parts.config.finalizers);
    this.api = new KubeReader(parts.client, parts.signal);
  }

  /** True until each kind that was there at the start has been listed, or has failed. */
  get isStarting(): boolean {
    return !this.hasStarted;
  }

  run(): Promise<void>[] {
    return [this.followKinds(), this.publishCoverage()];
  }

  /** Takes the holds of a kind that is watched anyway, such as volumes, from that watch. */
  share(kind: Kind, scopes: ScopeWatch[]): void {
    if (kind.namespaced || kind.labelSelector || kind.fieldSelector || !isFollowed(this.catalogue, kind)) return;
    this.sharedSinks.set(kind, this.sinkOf(this.sourceOf(kind, undefined)));
    this.followed.set(qualifiedPlural(kind), { type: kind, scopes, stop: () => Promise.resolve() });
  }

  /** Wraps the sink of another watch, so that its CRDs, or the objects of a shared kind, also come here. */
  listeningTo(kind: Kind, first: Sink): Sink {
    const rediscover = (): void => this.definitionsChanged.notify();
    const second: Sink | undefined =
      kind === Definitions
        ? { page: () => undefined, listed: rediscover, changed: rediscover }
        : this.sharedSinks.get(kind)?.round();
    if (!second) return first;
    return {
      page: (objects) => Promise.resolve(first.page(objects)).then(() => second.page(objects)),
      listed: () => Promise.resolve(first.listed()).then(() => second.listed()),
      changed: (event) => Promise.resolve(first.changed(event)).then(() => second.changed(event)),
    };
  }

  /** Lists everything again, because another publisher has written holds. */
  relist(): void {
    for (const { relist } of this.scopes()) relist.notify();
    this.definitionsChanged.notify();
  }

  private scopes(): ScopeWatch[] {
    return [...this.followed.values()].flatMap(({ scopes }) => scopes);
  }

  private async followKinds(): Promise<void> {
    const { signal, config, seesDefinitions } = this.parts;
    for (let waits = [...AFTER_EVENT_MS]; !signal.aborted;) {
      await this.discoverKinds();
      const idleMs = this.discovery !== 'done' ? 2000 : seesDefinitions() ? config.watch.relistInterval : POLL_MS;
      if (!(await this.definitionsChanged.wait(waits.shift() ?? idleMs, signal))) continue;
      waits = [...AFTER_EVENT_MS];
      await pause(waits.shift() ?? 0, signal);
    }
  }

  private async discoverKinds(): Promise<void> {
    const discovery = await lookUp(discover(this.api));
    if (discovery.state === 'found') {
      const types = preferredResources(discovery.value).filter(
        (type) => type.verbs.includes('watch') && isFollowed(this.catalogue, type),
      );
      for (const type of types) await this.follow(type, types.length);
      await this.dropOthers(
        new Set(types.map(qualifiedPlural)),
        new Set(discovery.value.resources.map(qualifiedPlural)),
      );
      this.discovery = 'done';
    } else if (discovery.state === 'unknown' && this.discovery !== 'done') this.discovery = discovery.error;
    this.changed.notify();
  }

  private async follow(type: Resource, kinds: number): Promise<void> {
    const earlier = this.followed.get(qualifiedPlural(type));
    if (earlier?.type.apiVersion === type.apiVersion) return;
    await earlier?.stop();
    const { namespaces } = this.parts.config.watch;
    const sources = (type.namespaced && namespaces.length > 0 ? namespaces : [undefined]).map((namespace) =>
      this.sourceOf(type, namespace),
    );
    const watchSeconds = (kinds * sources.length) / WATCHES_PER_SECOND;
    this.followed.set(qualifiedPlural(type), this.start({ ...type, pageSize: 100, watchSeconds }, sources));
  }

  private sourceOf(type: Resource, namespace: string | undefined): HoldSource {
    const { catalogue } = this;
    return {
      type,
      namespace,
      holdsOn: (object, former) => holdsOn(catalogue, type, object, [...(object.metadata.finalizers ?? []), ...former]),
      others: (finalizer, all) => otherControllers(catalogue, type, finalizer, all),
    };
  }

  private sinkOf(source: HoldSource): HoldSink {
    return new HoldSink(source, this.parts.publisher, () => this.api.now());
  }

  private start(type: Watchable, sources: HoldSource[]): Followed {
    const { client, config, onError } = this.parts;
    const life = childController(this.parts.signal);
    const { signal } = life;
    const tasks: Promise<void>[] = [];
    const scopes = sources.map((source) => {
      const sink = this.sinkOf(source);
      const allowed = new Precondition(mayWatch(this.parts.reviews, type, source.namespace), signal);
      const scope = new ScopeWatch(type, source.namespace, {
        ...{ client, signal },
        preconditions: [allowed],
        relistMs: config.watch.relistInterval,
        sink: () => sink.round(),
        onChange: () => this.changed.notify(),
        onError: (error) => {
          if (error.is('KindMissing')) this.definitionsChanged.notify();
          else onError(error, type);
        },
      });
      tasks.push(allowed.run(), scope.run());
      return scope;
    });
    const stop = async (): Promise<void> => {
      life.abort();
      await Promise.all(tasks);
    };
    return { type, scopes, stop };
  }

  /**
   * Ends the holds of kinds whose CRD has gone, and forgets those that are no longer watched. An API server that has just
   * started may leave a kind out of its discovery, so a kind has gone only if its CRD has too.
   */
  private async dropOthers(wanted: Set<string>, served: Set<string>): Promise<void> {
    const { publisher, seesDefinitions, config } = this.parts;
    const definitions = new Set(publisher.living(Definitions));
    const isGone = (plural: string): boolean => !served.has(plural) && seesDefinitions() && !definitions.has(plural);
    for (const [plural, { stop }] of this.followed) {
      if (wanted.has(plural) || !isGone(plural)) continue;
      await stop();
      this.followed.delete(plural);
    }
    const { namespaces } = config.watch;
    await publisher.each(publisher.living(Holds), async (key) => {
      const { name, namespace } = idOf(key);
      const { resource } = parseHoldName(name);
      const isOutside = namespace !== undefined && namespaces.length > 0 && !namespaces.includes(namespace);
      const isUnwanted = served.has(resource) && !wanted.has(resource) && resource !== Namespaces.plural;
      if (isOutside || isUnwanted) await publisher.forget(Holds, key, 'list');
      else if (isGone(resource)) await publisher.bury(Holds, key);
    });
  }

  /** The first scope is for the holds as a whole. Each other one says whether one kind is up to date. */
  private async publishCoverage(): Promise<void> {
    const { publisher, signal, onChange } = this.parts;
    while (await this.changed.wait(Infinity, signal)) {
      const scopes = this.scopes();
      if (!this.hasStarted && (this.discovery === 'starting' || scopes.some(({ state }) => state === 'starting')))
        continue;
      if (this.discovery === 'done') await this.standInFor(scopes.filter(({ state }) => typeof state === 'object'));
      const undiscovered: Scope[] =
        typeof this.discovery === 'object'
          ? [{ resource: 'any kind', state: 'unavailable', why: this.discovery.message }]
          : [];
      const parts = scopes.flatMap(({ kind, namespace, state }): Scope[] => {
        const resource = qualifiedPlural(kind);
        if (state === 'starting') return [];
        return [
          state === 'synced'
            ? { resource, namespace, state }
            : { resource, namespace, state: state.state, why: state.why },
        ];
      });
      await publisher.coverage(Holds, [{ state: 'synced' }, ...undiscovered, ...parts]);
      const isFirst = !this.hasStarted;
      this.hasStarted = true;
      if (isFirst) onChange();
      await pause(COVERAGE_DELAY_MS, signal);
    }
  }

  /** A Terminating namespace's conditions name the kinds and finalizers that hold it, even if those cannot be read. */
  private async standInFor(unavailable: ScopeWatch[]): Promise<void> {
    const scopes = unavailable.filter(({ kind }) => kind.namespaced);
    const unread = scopes.map(({ kind, namespace }) => `${qualifiedPlural(kind)} ${namespace ?? ''}`).join();
    if (unread === this.standIn?.unread) return;
    await this.standIn?.stop();
    const source: HoldSource = {
      type: Namespaces,
      namespace: undefined,
      holdsOn: (object) => {
        const here = scopes.filter(({ namespace = object.metadata.name }) => namespace === object.metadata.name);
        const types = here.map(({ kind }) => kind);
        return holdsInNamespace(this.catalogue, Namespaces, object, types);
      },
      // Once a kind can be read, its objects' own holds take over, and nothing has ended.
      stillHolding: (object) => {
        const types = [...this.followed.values()].map(({ type }) => type);
        return holdsInNamespace(this.catalogue, Namespaces, object, types).map(({ finalizer }) => finalizer);
      },
      others: () => [],
    };
    const terminating = { ...Namespaces, fieldSelector: 'status.phase=Terminating' };
    const hasHolds = this.parts.publisher
      .living(Holds)
      .some((key) => parseHoldName(idOf(key).name).resource === Namespaces.plural);
    this.standIn = { ...this.start(terminating, scopes.length > 0 || hasHolds ? [source] : []), unread };
  }
}
