import { readRecords, type BusSession } from '@tenure/bus';
import { classify } from '@tenure/errors';
import { objectRefSchema } from '@tenure/findings';
import { currentTraceId, flushLog, type Log } from '@tenure/telemetry';
import * as z from 'zod';

const auditSchema = z.object({
  version: z.literal(1),
  /** Shared by a repair's `intended` record and its outcome. */
  id: z.string(),
  time: z.string(),
  service: z.string(),
  outcome: z.enum(['intended', 'applied', 'conflict', 'gone', 'held', 'failed', 'unknown', 'left']),
  reason: z.string(),
  object: objectRefSchema,
  message: z.string(),
  /** The change in words. */
  summary: z.string().optional(),
  /** The namespaces that the change is about, other than its object's own. */
  namespaces: z.array(z.string()).optional(),
  /** The Tenant of the repair's finding. Only the record of an outcome has it. */
  tenant: z.string().optional(),
  evidence: z.record(z.string(), z.unknown()).optional(),
  change: z.record(z.string(), z.unknown()).optional(),
  /** The version of the object on which the change was decided. */
  resourceVersion: z.string().optional(),
  remedy: z.string().optional(),
  traceId: z.string().optional(),
});

export type AuditRecord = z.infer<typeof auditSchema>;
export type AuditEntry = Omit<AuditRecord, 'version' | 'time' | 'service' | 'traceId'>;

const LOG_MESSAGES = {
  intended: 'repair intended',
  conflict: 'repair overtaken',
  gone: 'repair no longer needed',
  held: 'repair held back',
  failed: 'repair failed',
  unknown: 'repair outcome unknown',
  left: 'external resource left',
};

/** Writes to the log, which is the lasting record, and to the bounded audit stream when there is a bus. */
export class Audit {
  constructor(
    private readonly service: string,
    private readonly log: Log,
    private readonly session?: BusSession,
  ) {}

  async record(entry: AuditEntry): Promise<void> {
    const { message, id, outcome, ...fields } = entry;
    const level = ['failed', 'unknown', 'left'].includes(outcome) ? 'warn' : 'info';
    if (outcome === 'applied') this.log.info({ audit: id, outcome, ...fields }, message);
    else this.log[level]({ audit: id, outcome, ...fields, message }, LOG_MESSAGES[outcome]);
    // No change is made until its intent is in the log.
    if (outcome === 'intended') await flushLog(this.log);

    const { session, service } = this;
    const record: AuditRecord = {
      version: 1,
      time: new Date().toISOString(),
      service,
      traceId: currentTraceId(),
      ...entry,
    };
    const publish = (value: AuditRecord) =>
      session?.publish(`${session.prefix}.audit.${service}`, JSON.stringify(value));
    await publish(record)?.catch((error: unknown) => {
      if (classify(error).reason !== 'MessageTooLarge') throw error;
      return publish({ ...record, evidence: undefined, change: { omitted: 'too large for NATS; see the log' } });
    });
  }
}

export const readAudit = (session: BusSession): Promise<{ records: AuditRecord[]; unreadable: number }> =>
  readRecords(session, 'audit', auditSchema);
