import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { childController, onAbort } from '@tenure/async';
import { CONFIG, type Config } from '@tenure/config';
import { classify, TenureError } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import { fact, finding, kubectl, next, refTo, type Finding } from '@tenure/findings';
import { KubeClient } from '@tenure/kube';
import { Service } from '@tenure/service';
import { Telemetry } from '@tenure/telemetry';
import { Withheld } from './guards';
import { PAUSE_ANNOTATION, PauseSwitch, type PauseState } from './pause-switch';

declare module '@tenure/errors' {
  interface ErrorReasons {
    pause: 'RepairsPaused';
  }
}

const RETRY_MS = 1000;

/** Stops a service's repairs while its `PauseSwitch` says so, and reports that. It outlives bus sessions. */
@Injectable()
export class Pause implements OnApplicationShutdown {
  private readonly life = childController();
  private readonly listeners = new Set<() => void>();
  private readonly switch: PauseSwitch;

  constructor(
    private readonly service: Service,
    private readonly client: KubeClient,
    private readonly telemetry: Telemetry,
    @Inject(CONFIG) config: Config,
  ) {
    const namespace = config.namespace ?? client.credentials.namespace;
    this.switch = new PauseSwitch(client, namespace, (now, before) => this.changed(now, before), this.life.signal);
  }

  get stopsRepairs(): boolean {
    return this.switch.stopsRepairs;
  }

  get isKnown(): boolean {
    return this.switch.current !== undefined;
  }

  /** Only a running service calls this, so a command that a person runs is never paused. */
  start(): void {
    const { log, metrics } = this.telemetry;
    log.info({ namespace: this.switch.namespace, annotation: PAUSE_ANNOTATION }, 'watching for a pause');
    metrics.gauge('tenure_paused', () => [[this.switch.current?.state === 'paused' ? 1 : 0]]);
    this.client.beforeRepair = () => this.check();
    void this.switch.run();
  }

  onApplicationShutdown(): void {
    this.life.abort();
  }

  /** Calls `listener` at each change, until `signal` aborts. */
  listen(listener: () => void, signal: AbortSignal): void {
    this.listeners.add(listener);
    onAbort(signal, () => this.listeners.delete(listener));
  }

  /** Throws `Withheld` if no repair may be made. It makes no call. */
  check(): void {
    if (!this.stopsRepairs) return;
    const paused = this.paused();
    const message = `Repairs wait until Tenure can read whether namespace ${this.switch.namespace} is paused.`;
    const held = this.switch.current?.state === 'paused' ? paused : { ...paused, message, remedy: 'Wait.' };
    throw new Withheld('RepairsPaused', held, RETRY_MS);
  }

  /**
   * Like `check`, but it also reads the pause live, for a step that cannot be undone. If that read fails, it throws. Only
   * a service that reports `PauseUnavailable`, and so is known to have no pause, goes on without the read.
   */
  async checkLive(signal: AbortSignal): Promise<void> {
    this.check();
    if (this.switch.current?.state === 'forbidden') return;
    const isPaused = await this.switch.isPausedNow(signal).catch((thrown: unknown) => {
      const { reason, message, retryAfterMs } = classify(thrown);
      const why = `the deletion waits until Tenure can read whether namespace ${this.switch.namespace} is paused: ${message}`;
      throw new TenureError('Transient', reason, why, { cause: thrown, retryAfterMs });
    });
    if (isPaused) throw new Withheld('RepairsPaused', this.paused(), RETRY_MS);
  }

  findings(): Finding[] {
    const { current, namespace: name } = this.switch;
    if (current?.state === 'paused') return [this.paused()];
    if (current?.state !== 'forbidden' || this.service.mode === 'observe') return [];
    return [
      finding('PauseUnavailable', refTo(Namespaces, { name }), {
        title: `Service ${this.service.name} cannot be paused`,
        evidence: [
          fact(
            'why',
            `The service may not watch namespace ${name}, so it goes on repairing whatever ${PAUSE_ANNOTATION} says.`,
          ),
        ],
        steps: [
          next.repairs(
            `Grant each service the right to list and watch namespaces, in a ClusterRole with resourceNames [${name}]. Tenure tries again by itself.`,
          ),
        ],
      }),
    ];
  }

  private paused(): Finding {
    const id = { name: this.switch.namespace };
    return finding('RepairsPaused', refTo(Namespaces, id), {
      title: "All of Tenure's repairs are paused",
      evidence: [
        fact('why', `Namespace ${id.name} is annotated ${PAUSE_ANNOTATION}=true, so no service makes any repair.`),
      ],
      steps: [
        next.repairs(
          'When repairs may go on, remove the annotation.',
          kubectl('annotate', Namespaces, id, `${PAUSE_ANNOTATION}-`),
        ),
      ],
    });
  }

  private changed(now: PauseState, before: PauseState | undefined): void {
    const { service, telemetry } = this;
    const { namespace } = this.switch;
    if (now.state === 'paused') telemetry.log.warn({ namespace }, 'repairs paused');
    if (before?.state === 'paused') telemetry.log.info({ namespace }, 'repairs resumed');
    const waits = now.state === 'unreadable' && service.mode === 'enforce';
    service.report('pause', waits ? `repairs wait, since the pause cannot be read: ${now.error.message}` : undefined);
    service.pause = now.state;
    service.changed.notify();
    for (const listener of this.listeners) listener();
  }
}
