import { backoffMs, childController, Notifier, pause } from '@tenure/async';
import { classify, isBug, type TenureError } from '@tenure/errors';
import type { Kind } from '@tenure/events';
import { remedyFor } from '@tenure/findings';
import { listAndWatch, type KubeClient, type Resource, type Sink } from '@tenure/kube';
import type { Precondition, Unavailability } from './precondition';

/** A scope that was in sync is reported as unavailable only after a temporary fault has lasted this long. */
const GRACE_MS = 30_000;

export type Watchable = Resource &
  Pick<Kind, 'labelSelector' | 'fieldSelector' | 'pageSize'> & { watchSeconds?: number };

export interface ScopeParts {
  client: KubeClient;
  preconditions: Precondition[];
  sink: () => Sink;
  relistMs: number;
  signal: AbortSignal;
  onChange: () => void;
  onError: (error: TenureError) => void;
}

/** Keeps one scope in sync: one kind, in one namespace or across the cluster. Its failures affect no other scope. */
export class ScopeWatch {
  state: 'starting' | 'synced' | Unavailability = 'starting';
  /** Notify this to list the scope again. */
  readonly relist = new Notifier();
  private readonly wake = new Notifier();
  private round: AbortController | undefined;
  /** How far the latest round of list and watch came. */
  private phase: 'list' | 'watch' = 'list';
  /** The scope is unavailable because the API server fails its watch, although it answers the list. */
  private watchFails = false;
  private failing: { since: number; attempts: number } | undefined;

  constructor(
    readonly kind: Watchable,
    readonly namespace: string | undefined,
    private readonly parts: ScopeParts,
  ) {
    for (const precondition of parts.preconditions) {
      precondition.onChange(() => {
        if (precondition.unavailability) this.round?.abort();
        this.wake.notify();
      });
    }
  }

  async run(): Promise<void> {
    const { preconditions, signal } = this.parts;
    while (!signal.aborted) {
      await this.wake.wait(0);
      const unmet = preconditions
        .map(({ unavailability }) => unavailability)
        .filter((unavailability) => unavailability !== undefined);
      if (unmet.length === 0) {
        await this.sync().catch((error: unknown) => this.recover(classify(error)));
        continue;
      }
      if (unmet[0] !== undefined && unmet[0] !== 'unchecked') this.become(unmet[0]);
      this.failing = undefined;
      await this.wake.wait(Infinity, signal);
    }
  }

  private async sync(): Promise<void> {
    const { kind, namespace } = this;
    const round = (this.round = childController(this.parts.signal));
    this.phase = 'list';
    const sink = this.parts.sink();
    const listed = async (): Promise<void> => {
      await sink.listed();
      this.phase = 'watch';
      // If the watch was failing, a successful list proves no recovery. The new watch must first last for a while.
      if (this.watchFails) recovered = setTimeout(() => this.become('synced'), 2000);
      else this.become('synced');
    };
    let recovered: NodeJS.Timeout | undefined;
    // The jitter keeps fifty scopes from all listing in the same second.
    const relistMs = this.parts.relistMs * (0.9 + Math.random() / 10);
    const startedAt = Date.now();
    try {
      const options = {
        namespace,
        labelSelector: kind.labelSelector,
        fieldSelector: kind.fieldSelector,
        pageSize: kind.pageSize,
        watchSeconds: kind.watchSeconds,
        relistMs,
        relist: this.relist,
        signal: round.signal,
      };
      await listAndWatch(this.parts.client, kind, options, { ...sink, listed });
      this.failing = undefined;
    } finally {
      if (this.state === 'synced' && Date.now() - startedAt > GRACE_MS) this.failing = undefined;
      clearTimeout(recovered);
      round.abort();
    }
  }

  private async recover(error: TenureError): Promise<void> {
    const { preconditions, signal } = this.parts;
    if (error.is('Cancelled')) return pause(100, signal);
    this.parts.onError(error);
    // The fault may affect the whole namespace or the whole kind. If so, one precondition retries for all their scopes.
    if (error.errorClass !== 'Transient')
      await Promise.all(preconditions.map((precondition) => precondition.recheck()));
    if (preconditions.some(({ unavailability }) => unavailability)) return;
    const failing = (this.failing ??= { since: Date.now(), attempts: 0 });
    const temporary =
      !isBug(error) && (error.errorClass === 'Transient' || error.errorClass === 'Pending' || error.is('Unauthorized'));
    if (
      !temporary ||
      Date.now() - failing.since > GRACE_MS ||
      (this.state === 'starting' && (failing.attempts >= 2 || error.is('Timeout')))
    ) {
      this.become({ state: 'unavailable', why: error.message, remedy: remedyFor(error) });
      this.watchFails = this.phase === 'watch' && !error.is('Unreachable');
    }
    const backoff = temporary ? { maxMs: error.is('Unreachable') ? 3000 : 15_000 } : { baseMs: 2000 };
    await this.wake.wait(backoffMs(++failing.attempts, error, backoff), signal);
  }

  private become(state: 'synced' | Unavailability): void {
    this.watchFails = false;
    if (JSON.stringify(state) === JSON.stringify(this.state)) return;
    this.state = state;
    this.parts.onChange();
  }
}
