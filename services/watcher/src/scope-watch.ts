import { backoffMs, childController, Notifier, pause } from '@tenure/async';
import { classify, isBug, type TenureError } from '@tenure/errors';
import type { Kind } from '@tenure/events';
import { remedyFor } from '@tenure/findings';
import { listAndWatch, type KubeClient, type Sink } from '@tenure/kube';
import type { Precondition, Unavailability } from './precondition';

/** A scope that was in sync rides out a passing fault this long before it is called unavailable. */
const PATIENCE_MS = 30_000;

export interface ScopeParts {
  client: KubeClient;
  preconditions: Precondition[];
  sink: () => Sink;
  relistMs: number;
  signal: AbortSignal;
  onChange: () => void;
  onError: (error: TenureError) => void;
}

/** Keeps one kind in sync in one namespace, or across the cluster. Whatever goes wrong here stays here. */
export class ScopeWatch {
  state: 'starting' | 'synced' | Unavailability = 'starting';
  /** Ring to have the list taken again. */
  readonly relist = new Notifier();
  private readonly wake = new Notifier();
  private round: AbortController | undefined;
  /** How far the latest round of list and watch came. */
  private phase: 'list' | 'watch' = 'list';
  /** The scope is unavailable because the API server fails its watch, although it answers the list. */
  private watchFails = false;
  private failing: { since: number; attempts: number } | undefined;

  constructor(
    readonly kind: Kind,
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
      const shut = preconditions
        .map(({ unavailability }) => unavailability)
        .filter((unavailability) => unavailability !== undefined);
      if (shut.length === 0) {
        await this.sync().catch((error: unknown) => this.recover(classify(error)));
        continue;
      }
      if (shut[0] !== undefined && shut[0] !== 'unchecked') this.become(shut[0]);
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
      // If it was the watch that was refused, a good list does not show that the scope is well again.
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
        relistMs,
        relist: this.relist,
        signal: round.signal,
      };
      await listAndWatch(this.parts.client, kind, options, { ...sink, listed });
      this.failing = undefined;
    } finally {
      if (this.state === 'synced' && Date.now() - startedAt > PATIENCE_MS) this.failing = undefined;
      clearTimeout(recovered);
      round.abort();
    }
  }

  private async recover(error: TenureError): Promise<void> {
    const { preconditions, signal } = this.parts;
    if (error.reason === 'Cancelled') return pause(100, signal);
    this.parts.onError(error);
    // The fault may be the whole namespace's or the whole kind's. If so, one precondition takes over from all these retries.
    if (error.errorClass !== 'Transient')
      await Promise.all(preconditions.map((precondition) => precondition.recheck()));
    if (preconditions.some(({ unavailability }) => unavailability)) return;
    const failing = (this.failing ??= { since: Date.now(), attempts: 0 });
    const passing =
      !isBug(error) && (error.errorClass === 'Transient' || error.errorClass === 'Pending' || error.is('Unauthorized'));
    if (
      !passing ||
      Date.now() - failing.since > PATIENCE_MS ||
      (this.state === 'starting' && (failing.attempts >= 2 || error.reason === 'Timeout'))
    ) {
      this.become({ state: 'unavailable', why: error.message, remedy: remedyFor(error) });
      this.watchFails = this.phase === 'watch' && !error.is('Unreachable');
    }
    const pace = passing ? { maxMs: error.reason === 'Unreachable' ? 3000 : 15_000 } : { baseMs: 2000 };
    await this.wake.wait(backoffMs(++failing.attempts, error, pace), signal);
  }

  private become(state: 'synced' | Unavailability): void {
    this.watchFails = false;
    if (JSON.stringify(state) === JSON.stringify(this.state)) return;
    this.state = state;
    this.parts.onChange();
  }
}
