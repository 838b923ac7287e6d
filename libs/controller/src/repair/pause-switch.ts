import { backoffMs, childController, pause } from '@tenure/async';
import { classify, TenureError } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import { KubeReader, OptionalRights, type KubeClient, type KubeObject, type WatchEvent } from '@tenure/kube';

export const PAUSE_ANNOTATION = 'tenure.dev/paused';

/** The next watch opens halfway through each one. That leaves no gap, and gets past a connection that has gone silent. */
const RENEW_MS = 15_000;
/** What was last read counts for this long after a watch has broken. */
const TRUSTED_MS = 1000;
/** An API server that has just started may refuse everything, so a right that was held counts as lost only after this. */
const REFUSED_MS = 30_000;
const RETRY_MS = { unreadable: 2000, forbidden: 15_000 };

/** Repairs are made while `running`, and while Tenure lacks the right to read the switch, which is `forbidden`. */
export type PauseState =
  { state: 'running' } | { state: 'paused' } | { state: 'unreadable' | 'forbidden'; error: TenureError };

export const hasPauseAnnotation = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[PAUSE_ANNOTATION]?.trim().toLowerCase() === 'true';

/** Follows the pause annotation of one namespace, with a watch of its own. It needs neither the watcher nor the bus. */
export class PauseSwitch {
  /** Not set until the first try to read it has ended. */
  current: PauseState | undefined;
  private annotated = false;
  /** The resourceVersion up to which `annotated` is known. */
  private version = 0;
  /** When the present run of refusals began. */
  private refusedSince: number | undefined;
  private wasRead = false;
  private doubt: NodeJS.Timeout | undefined;
  private readonly client: KubeClient;
  private readonly rights = new OptionalRights(1);
  private readonly selection;

  constructor(
    client: KubeClient,
    readonly namespace: string,
    private readonly onChange: (now: PauseState, before: PauseState | undefined) => void,
    private readonly signal: AbortSignal,
  ) {
    // The switch must not queue behind the very repairs that it is meant to stop.
    this.client = client.withOwnLimits();
    this.selection = { fieldSelector: `metadata.name=${namespace}`, metadataOnly: true };
  }

  get stopsRepairs(): boolean {
    return this.current?.state !== 'running' && this.current?.state !== 'forbidden';
  }

  /** Asks the API server, and not the watch, which may have gone silent. A pause that this finds stops all repairs. */
  async isPausedNow(signal: AbortSignal): Promise<boolean> {
    for await (const { items, metadata } of this.client.pages(Namespaces, { ...this.selection, signal })) {
      if (!items.some(hasPauseAnnotation)) continue;
      const version = Number(metadata.resourceVersion);
      if (version > this.version) {
        [this.version, this.annotated] = [version, true];
        this.read();
      }
      return true;
    }
    return false;
  }

  async run(): Promise<void> {
    const { signal } = this;
    for (let failures = 1; !signal.aborted; failures++) {
      const startedAt = performance.now();
      const error = await this.follow().catch(classify);
      if (this.signal.aborted) break;
      this.refusedSince = error?.is('Forbidden') ? (this.refusedSince ?? performance.now()) : undefined;
      const refusedMs = this.refusedSince === undefined ? -1 : performance.now() - this.refusedSince;
      const state = refusedMs >= (this.wasRead ? REFUSED_MS : 0) ? 'forbidden' : 'unreadable';
      // After a watch has broken, the timer decides, so that one which is quickly opened again holds nothing up.
      if (error && (!this.doubt || state === 'forbidden')) this.lose(state, error);
      if (performance.now() - startedAt > 5000) failures = 1;
      await pause(backoffMs(failures, error, { baseMs: 100, maxMs: RETRY_MS[state] }), signal);
    }
    this.endDoubt();
  }

  /** Lists, and then keeps a watch open. Resolves, with any error, when a watch ends before the next has opened. */
  private async follow(): Promise<TenureError | undefined> {
    const { client, namespace: name, signal } = this;
    const api = new KubeReader(client, signal);
    for (const verb of ['list', 'watch']) await this.rights.require(api, verb, Namespaces, { name });
    for await (const { items, metadata } of api.pages(Namespaces, this.selection)) {
      this.version = Number(metadata.resourceVersion);
      this.annotated = items.some(hasPauseAnnotation);
      if (this.annotated) this.read();
    }

    const round = childController(signal);
    let newestOpen = 0;
    let failure: TenureError | undefined;
    for (let number = 1; !round.signal.aborted; number++) {
      const opened = (): void => {
        newestOpen = Math.max(newestOpen, number);
        this.read();
      };
      void this.watch(opened, round.signal).then((error) => {
        if (round.signal.aborted || newestOpen > number) return;
        failure = error;
        round.abort();
      });
      await pause(RENEW_MS, round.signal);
    }
    if (newestOpen > 0) this.beginDoubt(failure);
    return failure;
  }

  /** A watch runs to its end even when the next has opened, because its last bookmark keeps `version` from expiring. */
  private watch(opened: () => void, signal: AbortSignal): Promise<TenureError | undefined> {
    const client = this.client.withOwnLimits();
    const report = client.onOutcome;
    client.onOutcome = (error) => (error ? report?.(error) : opened());
    const options = {
      ...this.selection,
      resourceVersion: String(this.version),
      seconds: (2 * RENEW_MS) / 1000,
      signal,
    };
    const deliver = ({ type, object }: WatchEvent): void => {
      const version = Number(object.metadata.resourceVersion);
      // Both open watches deliver each change, and one that lags must not undo what the other has said since.
      if (signal.aborted || version <= this.version) return;
      this.version = version;
      if (type === 'BOOKMARK') return;
      this.annotated = type !== 'DELETED' && hasPauseAnnotation(object);
      this.read();
    };
    return client.watch(Namespaces, options, deliver).then(() => undefined, classify);
  }

  private read(): void {
    [this.wasRead, this.refusedSince] = [true, undefined];
    this.endDoubt();
    this.become({ state: this.annotated ? 'paused' : 'running' });
  }

  /** Only a read ends a pause, so neither an outage nor the loss of a right does. */
  private lose(state: 'unreadable' | 'forbidden', error: TenureError): void {
    this.endDoubt();
    this.become(this.current?.state === 'paused' ? this.current : { state, error });
  }

  private beginDoubt(failure: TenureError | undefined): void {
    const error = failure ?? new TenureError('Transient', 'Timeout', `the watch on namespace ${this.namespace} ended`);
    this.doubt ??= setTimeout(() => this.lose('unreadable', error), TRUSTED_MS);
  }

  private endDoubt(): void {
    clearTimeout(this.doubt);
    this.doubt = undefined;
  }

  private become(now: PauseState): void {
    const before = this.current;
    this.current = now;
    if (now.state !== before?.state) this.onChange(now, before);
  }
}
