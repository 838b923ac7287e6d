import { randomUUID } from 'node:crypto';
import { classify, TenureError } from '@tenure/errors';
import { describeRef, type Finding } from '@tenure/findings';
import type { KubeClient, KubeObject } from '@tenure/kube';
import type { Telemetry } from '@tenure/telemetry';
import type { Audit } from './audit';
import type { ClusterEvents } from './cluster-events';
import { guardedWrite } from './guarded-write';
import { Withheld, type Guards } from './guards';
import { OutcomeUnknown } from './lost-reply';
import type { Pause } from './pause';
import {
  describeLeftBehind,
  describeChange,
  LEFT_BEHIND,
  targetOf,
  type LeftBehind,
  type Repair,
  type Reservation,
  type ServerEffect,
} from './repair';

export interface RepairerParts {
  client: KubeClient;
  audit: Audit;
  guards: Guards;
  telemetry: Telemetry;
  events?: ClusterEvents | undefined;
  /** A command that a person runs has none. */
  pause?: Pause;
  /** Gives the Tenant for the audit record. It must not ask the API server. */
  tenantOf?: (finding: Finding) => Promise<string | undefined>;
  signal: AbortSignal;
}

export type RepairResult =
  | { outcome: 'applied'; written: KubeObject | undefined }
  | { outcome: 'conflict' | 'gone' | 'held' | 'failed' | 'unknown'; error: TenureError; intentId?: string | undefined };

const UNKNOWN = 'OutcomeUnknown';

/** How an attempt ended, as the next attempt's `failedAs`. */
export const endedAs = ({ outcome, error }: { outcome: string; error: TenureError }): string =>
  outcome === 'unknown' ? UNKNOWN : error.reason;

export interface Attempt {
  /** When the inspection that returned the repair began, by `performance.now()`. */
  decidedAt: number;
  /** Why this very change failed last time. The same failure is not recorded again. */
  failedAs?: string | undefined;
  /** The id of the `intended` record of that earlier attempt. A retry continues that record. */
  intentId?: string | undefined;
  /** The whole target, if it was read live. */
  before?: KubeObject | undefined;
}

function resultOf(repair: Repair, error: TenureError, server: string | undefined): RepairResult {
  if (error instanceof OutcomeUnknown || server === 'unknown') return { outcome: 'unknown', error };
  if (error instanceof Withheld) return { outcome: 'held', error };
  if (error.reason === 'NamespaceMissing' && repair.change.verb !== 'create') {
    // The object outlived a namespace that was forced away. It is not gone, and no write can reach it.
    return { outcome: 'failed', error: new TenureError('Terminal', error.reason, error.message, { cause: error }) };
  }
  return {
    outcome: error.errorClass === 'Gone' ? 'gone' : error.errorClass === 'Conflict' ? 'conflict' : 'failed',
    error,
  };
}

/** Makes one repair: guards, the record of intent, the external step, the write, and the record of what came of it. */
export class Repairer {
  constructor(private readonly parts: RepairerParts) {}

  apply(repair: Repair, { decidedAt, failedAs, intentId, before }: Attempt): Promise<RepairResult> {
    const { audit, client, guards, pause, signal, telemetry, tenantOf } = this.parts;
    // The write does not wait for this, and a record without a Tenant is better than none.
    const tenant = tenantOf?.(repair.finding).catch(() => undefined);
    const { reason } = repair.finding;
    const object = targetOf(repair);
    const { summary, namespaces = repair.finding.namespaces } = repair;
    const record = { id: intentId ?? randomUUID(), reason, object, summary, namespaces };
    const { evidence, change: write } = repair;
    const intent = {
      evidence,
      change: describeChange(repair),
      resourceVersion: write.verb === 'create' ? undefined : write.object.resourceVersion,
    };

    return telemetry.tracing.span(
      `repair ${reason}`,
      { attributes: { 'tenure.object': describeRef(object) } },
      async (span) => {
        let result: RepairResult;
        let intended = intentId !== undefined;
        let server: string | undefined;
        let lostReply: string | undefined;
        const reserve = (): Promise<Reservation> => this.reserve(repair, (effect) => (server = effect));
        const refuseIfPaused = async (): Promise<void> => pause?.checkLive(signal);
        const onLostReply = ({ message }: TenureError): void => void (lostReply = message);
        try {
          // The client checks the pause again, after every wait and just before each write or deletion leaves.
          pause?.check();
          await guards.checkContest(repair);
          if (!intended)
            await audit.record({ ...record, ...intent, outcome: 'intended', message: repair.finding.message });
          intended = true;
          server = await repair.first?.run({ signal, reserve, refuseIfPaused });
          result = {
            outcome: 'applied',
            written: await guardedWrite(client, write, { signal, decidedAt, before, onLostReply }),
          };
        } catch (error) {
          result = resultOf(repair, classify(error), server);
        }
        span.setAttribute('tenure.outcome', result.outcome);
        telemetry.metrics.count('tenure_repairs', { reason, outcome: result.outcome });
        const outcome = {
          ...record,
          ...(intentId !== undefined && intent),
          outcome: result.outcome,
          tenant: await tenant,
        };
        // A later failure does not settle what an earlier attempt did, so it begins a record of its own.
        if (failedAs === UNKNOWN && result.outcome !== 'applied' && result.outcome !== 'unknown')
          outcome.id = randomUUID();
        if (lostReply) outcome.evidence = { ...outcome.evidence, lostReply };
        if (server) outcome.evidence = { ...outcome.evidence, server };
        if (result.outcome === 'applied')
          await Promise.all([
            audit.record({ ...outcome, message: repair.done }),
            this.afterSuccess(repair, result.written),
          ]);
        else if (server === 'deleted')
          await audit.record({ ...outcome, message: `deleted on the server, but then: ${result.error.message}` });
        else if (endedAs(result) !== failedAs || (intended && intentId === undefined)) {
          const lead = server === 'unknown' ? 'it is unknown whether the server made the deletion: ' : '';
          await audit.record({ ...outcome, message: lead + result.error.message });
        }
        return result.outcome === 'applied' || !intended ? result : { ...result, intentId: outcome.id };
      },
    );
  }

  async recordLeftBehind(leftBehind: LeftBehind[] = []): Promise<void> {
    const { telemetry, audit, events } = this.parts;
    for (const { namespace, ...left } of leftBehind) {
      const { object } = left;
      const namespaces = namespace === undefined || namespace === object.namespace ? undefined : [namespace];
      telemetry.metrics.count('tenure_external_resources_left', { kind: object.kind });
      await audit.record({ id: randomUUID(), outcome: 'left', reason: LEFT_BEHIND, namespaces, ...left });
      events?.emitAlways({
        type: 'Warning',
        action: 'Report',
        reason: LEFT_BEHIND,
        note: describeLeftBehind(left),
        object,
      });
    }
  }

  /** `onEffect` learns what a call did, or may have done, even if the deletion then ends in an error. */
  private async reserve(repair: Repair, onEffect: (effect: ServerEffect) => void): Promise<Reservation> {
    const reservation = await this.parts.guards.reserveDeletion(repair);
    return {
      close(effect) {
        if (effect !== 'nothing') onEffect(effect);
        return reservation.close(effect);
      },
    };
  }

  private async afterSuccess(repair: Repair, written: KubeObject | undefined): Promise<void> {
    const { reason, message } = repair.finding;
    const object = { ...targetOf(repair), uid: written?.metadata.uid };
    this.parts.events?.emit({ type: 'Normal', action: 'Repair', reason, note: `${repair.done}: ${message}`, object });
    await Promise.all([
      repair.leftBehind && this.recordLeftBehind([repair.leftBehind]),
      this.parts.guards.countMade(repair),
    ]);
  }
}
