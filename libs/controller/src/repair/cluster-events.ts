import { hostname } from 'node:os';
import { RateLimiter } from '@tenure/async';
import { classify } from '@tenure/errors';
import { describeRef, rootCauses, type Finding, type ObjectRef } from '@tenure/findings';
import { resource, type KubeClient } from '@tenure/kube';
import { untraced, type Log } from '@tenure/telemetry';
import { printable } from '@tenure/text';
import { LEFT_BEHIND } from './repair';

const EVENTS = resource('events.k8s.io/v1', 'Event', 'events', 'namespaced');
const NOTE_BYTES = 1000;
const QUIET_AFTER_REFUSAL_MS = 10 * 60_000;

export interface Notice {
  type: 'Normal' | 'Warning';
  action: 'Repair' | 'Report' | 'Release';
  reason: string;
  note: string;
  /** `kubectl describe` shows only the Events that carry the object's UID. */
  object: ObjectRef & { uid?: string | undefined };
}

/** Cuts after a whole sentence where it can, because half of a command could do something else. */
function shortened(note: string): string {
  const start = Buffer.from(note).subarray(0, NOTE_BYTES).toString();
  return start === note ? note : start.slice(0, start.lastIndexOf('. ') + 1) || start;
}

/** Makes one Kubernetes Event. `reporter` is a service or a command. */
export async function recordEvent(
  client: KubeClient,
  reporter: string,
  notice: Notice,
  signal?: AbortSignal,
): Promise<void> {
  const { type, action, reason, note, object } = notice;
  const event = (namespace: string): object => ({
    apiVersion: EVENTS.apiVersion,
    kind: EVENTS.kind,
    metadata: { generateName: 'tenure-', namespace },
    eventTime: new Date().toISOString().replace('Z', '000Z'),
    reportingController: `tenure.dev/${reporter}`,
    reportingInstance: hostname().slice(0, 128),
    regarding: object,
    note: shortened(printable(note)),
    type,
    action,
    reason,
  });
  await client.create(EVENTS, event(object.namespace ?? 'default'), { signal }).catch((error: unknown) => {
    // A Terminating namespace takes no new Events, but `default` takes one about any object.
    if (classify(error).errorClass !== 'Gone') throw error;
    return client.create(EVENTS, event('default'), { signal });
  });
}

/** Kubernetes Events. Nothing waits for them, and those over the rate are dropped: the audit records are complete. */
export class ClusterEvents {
  private readonly rateLimiter = new RateLimiter(1, 25);
  private quietUntil = 0;

  constructor(
    private readonly client: KubeClient,
    private readonly service: string,
    private readonly log: Log,
    private readonly signal: AbortSignal,
  ) {}

  reportFinding(finding: Finding, uid: string | undefined): void {
    const { reason, severity, message, object } = finding;
    const causes = rootCauses(finding).map(
      (each) => `Cause: ${each.reason} on ${describeRef(each.object)}. ${each.message}`,
    );
    // The Event for data that is left is emitted with its audit record.
    if (reason === LEFT_BEHIND) return;
    this.emit({
      type: severity === 'info' ? 'Normal' : 'Warning',
      action: 'Report',
      reason,
      note: [message, ...causes].join(' '),
      object: { ...object, uid },
    });
  }

  emit(notice: Notice): void {
    if (this.rateLimiter.tryTake()) this.emitAlways(notice);
  }

  /** Not rate-limited. It is for news that cannot be worked out from the cluster again if NATS is lost. */
  emitAlways(notice: Notice): void {
    if (Date.now() < this.quietUntil) return;
    untraced(() => setImmediate(() => void this.deliver(notice)));
  }

  private async deliver(notice: Notice): Promise<void> {
    try {
      await recordEvent(this.client, this.service, notice, this.signal);
    } catch (thrown) {
      const error = classify(thrown);
      if (error.reason !== 'Forbidden' || Date.now() < this.quietUntil) return;
      if (this.quietUntil === 0) this.log.warn({ why: error.message }, 'cannot emit Kubernetes Events');
      this.quietUntil = Date.now() + QUIET_AFTER_REFUSAL_MS;
    }
  }
}
