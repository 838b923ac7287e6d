import type { V1Lease } from '@kubernetes/client-node';
import { childController, pause } from '@tenure/async';
import { classify, known, lookUp, type TenureError } from '@tenure/errors';
import type { CallOptions, KubeClient } from './client';
import { resource, type ObjectId, type Raw } from './resources';

export const LEASES = resource('coordination.k8s.io/v1', 'Lease', 'leases', 'namespaced');

// A holder gives up 2 s before anyone may take over, and a standby takes over within 12 s.
const DURATION_SECONDS = 10;
const MARGIN_MS = 2000;
const CALL_MS = 3000;
const RENEW_MS = 2000;
const POLL_MS = 1000;
/** While the API server is slow, the deadline of a call and the duration of the Lease grow, up to this many times. */
const MOST_STRETCH = 5;

type Lease = Raw<V1Lease>;

/** The API wants six digits of a second, and `Date` gives three. */
const microTime = (): string => new Date().toISOString().replace('Z', '000Z');

/** One uninterrupted period in which this process holds the Lease. `signal` aborts when it ends. */
export interface Leadership {
  signal: AbortSignal;
  /**
   * Whether the Lease is still held. This reads the clock, so it is correct even in a process that was frozen and whose
   * timers have yet to fire.
   */
  holds(): boolean;
}

/** Leader election. Expiry is judged by how long the Lease has not changed on our own clock, so skew does no harm. */
export class Election {
  private seen: { resourceVersion: string; at: number } | undefined;
  private lease: Lease | undefined;
  /**
   * When the leadership ends, by `performance.now()`. It counts from when the last renewal was sent, which is before
   * any standby could see it.
   */
  private heldUntil = 0;
  private stretch = 1;
  private readonly client: KubeClient;

  constructor(
    client: KubeClient,
    private readonly id: ObjectId,
    private readonly candidate: string,
  ) {
    // A list that hangs or is throttled must not cost the Lease.
    this.client = client.withOwnLimits();
  }

  /**
   * Waits for the Lease, runs `lead` while it is held, and releases it. `onStandby` is called after each failed
   * attempt.
   */
  async serve(
    signal: AbortSignal,
    onStandby: (error?: TenureError) => void,
    lead: (leadership: Leadership) => Promise<void>,
  ): Promise<void> {
    for (;;) {
      const outcome = await this.acquireOrRenew(signal).catch(classify);
      if (outcome === true) break;
      if (signal.aborted) return;
      const error = outcome === false || outcome.errorClass === 'Conflict' ? undefined : outcome;
      onStandby(error);
      await pause(error ? 2 * POLL_MS : POLL_MS, signal);
    }
    const leadership = childController(signal);
    const holds = (): boolean => {
      if (performance.now() > this.heldUntil) leadership.abort();
      return !leadership.signal.aborted;
    };
    const renewing = (async () => {
      for (let wait = RENEW_MS; await pause(wait, leadership.signal), holds();) {
        const startedAt = performance.now();
        const outcome = await this.acquireOrRenew(leadership.signal).catch(classify);
        if (outcome === false) leadership.abort();
        wait = outcome === true ? Math.max(0, startedAt + RENEW_MS - performance.now()) : POLL_MS / 2;
      }
    })();
    try {
      await lead({ signal: leadership.signal, holds });
    } finally {
      leadership.abort();
      await renewing;
      await this.release();
    }
  }

  /**
   * Clears the holder, so that a standby need not wait for the Lease to expire. If this fails, the Lease simply
   * expires.
   */
  private async release(): Promise<void> {
    this.lease = undefined;
    const path = '/spec/holderIdentity';
    const patch = [
      { op: 'test', path, value: this.candidate },
      { op: 'replace', path, value: '' },
    ];
    await this.client.patch(LEASES, this.id, patch, { timeoutMs: 1000 }).catch(() => undefined);
  }

  private async acquireOrRenew(signal: AbortSignal): Promise<boolean> {
    const read = (options: CallOptions): Promise<Lease> => this.client.get<Lease>(LEASES, this.id, options);
    const lease = this.lease ?? known(await lookUp(this.timed(signal, read)));
    if (lease && lease.spec?.holderIdentity !== this.candidate && !this.isFree(lease)) return false;
    const leaseDurationSeconds = Math.round(DURATION_SECONDS * this.stretch);
    const spec = { holderIdentity: this.candidate, leaseDurationSeconds, renewTime: microTime() };
    const heldUntil = performance.now() + leaseDurationSeconds * 1000 - MARGIN_MS;
    // A renewal that shortens the Lease may be stored even if its answer is lost.
    this.heldUntil = Math.min(this.heldUntil, heldUntil);
    this.lease = await this.timed(signal, (options) =>
      lease ? this.write(lease, spec, options) : this.create(spec, options),
    );
    this.heldUntil = heldUntil;
    return true;
  }

  /** Makes one call, and sets the timeout of the next to twice the time that this one took, within limits. */
  private async timed(signal: AbortSignal, call: (options: CallOptions) => Promise<Lease>): Promise<Lease> {
    const startedAt = performance.now();
    try {
      return await call({ signal, timeoutMs: Math.round(CALL_MS * this.stretch) });
    } finally {
      // A call that was cancelled says nothing about the server's speed.
      if (!signal.aborted)
        this.stretch = Math.min(MOST_STRETCH, Math.max(1, (2 * (performance.now() - startedAt)) / CALL_MS));
    }
  }

  /**
   * Creates the Lease by server-side apply, because RBAC can limit that to one name and cannot limit a POST. Each
   * candidate is its own field manager, so the second of two gets a Conflict.
   */
  private create(spec: object, options: CallOptions): Promise<Lease> {
    const { apiVersion, kind } = LEASES;
    const manifest = { apiVersion, kind, metadata: this.id, spec };
    return this.client.apply<Lease>(LEASES, this.id, manifest, { ...options, fieldManager: this.candidate });
  }

  private isFree({ metadata: { resourceVersion }, spec }: Lease): boolean {
    if (this.seen?.resourceVersion !== resourceVersion) this.seen = { resourceVersion, at: performance.now() };
    return (
      !spec?.holderIdentity || performance.now() - this.seen.at > (spec.leaseDurationSeconds ?? DURATION_SECONDS) * 1000
    );
  }

  private write(lease: Lease, spec: object, options: CallOptions): Promise<Lease> {
    // Even if the write fails, the remembered Lease may no longer be the latest.
    this.lease = undefined;
    const metadata = { resourceVersion: lease.metadata.resourceVersion };
    return this.client.patch<Lease>(LEASES, this.id, { metadata, spec }, options);
  }
}
