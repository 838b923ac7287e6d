import { Table, type BusSession } from '@tenure/bus';
import { MODES, type Config } from '@tenure/config';
import { classify } from '@tenure/errors';
import { digestOf } from '@tenure/events';
import { currentTraceId, type Reading, type Telemetry } from '@tenure/telemetry';
import * as z from 'zod';
import { findingId, findingSchema, uncheckedSchema, type Finding, type Report } from './finding';
import { isSilenced, withSeverity } from './silence';
import { hasChanged, rootCauses, Timeline } from './timeline';

const recordSchema = z.object({
  findings: z.array(findingSchema),
  unchecked: z.array(uncheckedSchema),
  /** The Tenant of each finding that has one, by the finding's id. A stored record that lacks this gains it when next put. */
  tenants: z.record(z.string(), z.string()).optional(),
  /** What the reconciler asked to have kept for the key's next inspection. */
  memory: z.unknown().optional(),
  /** Tells every replica's resync to skip the key until that time, unless the replica runs in another mode. */
  wait: z.object({ until: z.number(), mode: z.enum(MODES), parked: z.boolean().optional() }).optional(),
  failing: z
    .object({
      since: z.number(),
      attempts: z.number(),
      /** The repair was refused, or has failed for a while, so its retries have the lowest priority. */
      blocked: z.boolean().optional(),
      /** The reason why each change failed, by its digest, so that trying it again is not recorded again. */
      changes: z.record(z.string(), z.string()),
      /** The id of each such change's `intended` audit record, which its later records share. */
      intents: z.record(z.string(), z.string()).optional(),
    })
    .optional(),
});

/** What is kept about one key between inspections. A healthy key has none. */
export type KeyRecord = z.infer<typeof recordSchema>;

const contentSchema = findingSchema.omit({ since: true, traceId: true });
const content = (each: Finding): unknown => contentSchema.parse(each);

const withTenant = (each: Finding, tenants: KeyRecord['tenants']): Finding => ({
  ...each,
  tenant: tenants?.[findingId(each)],
});

const readingsOf = ({ findings, tenants }: KeyRecord): Reading[] =>
  findings.map((each) => {
    const tenant = tenants?.[findingId(each)];
    return [1, { reason: each.reason, severity: each.severity, ...(tenant && { tenant }) }];
  });

/** One service's open findings, shared by its replicas. */
export class FindingStore {
  /** Called for each finding that this replica opens, or finds to have other causes. */
  onNews: ((finding: Finding) => void) | undefined;
  /** Gives the Tenant of a finding that does not name its own. */
  tenantOf: ((finding: Finding) => Promise<string | undefined>) | undefined;

  private constructor(
    private readonly table: Table<KeyRecord>,
    private readonly timeline: Timeline,
    private readonly config: Config,
    private readonly telemetry: Telemetry,
  ) {}

  static async open(session: BusSession, service: string, config: Config, telemetry: Telemetry): Promise<FindingStore> {
    const table = await Table.open(session, `findings.${service}`, recordSchema);
    const readings = (): Reading[] => table.entries().flatMap(([, record]) => readingsOf(record));
    telemetry.metrics.gauge('tenure_findings_open', readings, session.signal);
    const timeline = Timeline.open(session, service, config.bus.replicas, telemetry.log);
    return new FindingStore(table, timeline, config, telemetry);
  }

  /** The report of each key, or with `only` of that one. */
  static async read(session: BusSession, service: string, only?: string): Promise<Report[]> {
    const table = await Table.open(session, `findings.${service}`, recordSchema, { readOnly: true });
    const records = table.entries().filter(([key]) => (only ?? key) === key);
    return records.map(([, { findings, unchecked, tenants }]) => ({
      findings: findings.map((each) => withTenant(each, tenants)),
      unchecked,
    }));
  }

  /** Closes the `wanted` findings, and resolves to them. A key that has no other finding also loses its memory. */
  static async dismiss(
    session: BusSession,
    service: string,
    wanted: (finding: Finding) => boolean,
  ): Promise<Finding[]> {
    const table = await Table.open(session, `findings.${service}`, recordSchema, { readOnly: true });
    const records = table.entries().filter(([, { findings }]) => findings.some(wanted));
    for (const [key, record] of records) {
      const findings = record.findings.filter((each) => !wanted(each));
      await table.put(key, findings.length > 0 ? { ...record, findings } : undefined);
    }
    const closed = records.flatMap(([, { findings, tenants }]) =>
      findings.filter(wanted).map((each) => withTenant(each, tenants)),
    );
    const timeline = new Timeline(session, service);
    await Promise.all(closed.map((each) => timeline.record(each, undefined)));
    return closed;
  }

  get(key: string): KeyRecord | undefined {
    return this.table.get(key);
  }

  version(key: string): number {
    return this.table.version(key);
  }

  keys(): string[] {
    return this.table.entries().map(([key]) => key);
  }

  /** Whether the stored findings of this key already equal the report. */
  holds(key: string, { findings, unchecked }: Report): boolean {
    const shown = this.asConfigured(findings);
    const stored = this.get(key);
    if (!stored) return shown.length + unchecked.length === 0;
    return digestOf([shown.map(content), unchecked]) === digestOf([stored.findings.map(content), stored.unchecked]);
  }

  /** Writes and logs only what differs. Throws a Conflict if the key is no longer at `version`. */
  async put(key: string, next: KeyRecord, version = this.version(key)): Promise<void> {
    const previous = this.get(key);
    const sameMemory = JSON.stringify(next.memory) === JSON.stringify(previous?.memory);
    const scheduled = next.wait ?? next.failing ?? previous?.wait ?? previous?.failing;
    const lacksTenants = Boolean(previous?.findings.length) && !previous?.tenants;
    if (sameMemory && !scheduled && !lacksTenants && this.holds(key, next)) return;
    const before = new Map(previous?.findings.map((each) => [findingId(each), withTenant(each, previous.tenants)]));
    const findings = this.asConfigured(next.findings).map((each) => {
      const { since = new Date().toISOString(), traceId = currentTraceId() } = before.get(findingId(each)) ?? {};
      return { ...each, since, traceId };
    });
    const empty = findings.length + next.unchecked.length === 0 && !next.wait && !next.failing && !next.memory;
    const tenants = await this.tenantsOf(findings, previous);
    try {
      await this.table.put(key, empty ? undefined : { ...next, findings, tenants }, { version });
    } catch (thrown) {
      const error = classify(thrown);
      if (!error.is('MessageTooLarge')) throw error;
      return this.telemetry.log.error({ key, why: error.message }, 'findings too large to store');
    }
    for (const each of findings) {
      this.announce(before.get(findingId(each)), withTenant(each, tenants));
      before.delete(findingId(each));
    }
    for (const each of before.values()) {
      void this.timeline.record(each, undefined);
      this.telemetry.log.info({ reason: each.reason, object: each.object }, 'finding closed');
    }
  }

  private asConfigured(findings: Finding[]): Finding[] {
    const { silence, severities } = this.config;
    return findings.filter((each) => !isSilenced(each, silence)).map((each) => withSeverity(each, severities));
  }

  /** The Tenant is stored, so that all replicas report the same one, also after its namespace has gone. */
  private async tenantsOf(findings: Finding[], previous: KeyRecord | undefined): Promise<Record<string, string>> {
    const tenants: Record<string, string> = {};
    for (const each of findings) {
      const tenant = each.tenant ?? (await this.tenantOf?.(each)) ?? previous?.tenants?.[findingId(each)];
      if (tenant !== undefined) tenants[findingId(each)] = tenant;
    }
    return tenants;
  }

  private announce(before: Finding | undefined, each: Finding): void {
    void this.timeline.record(before, each);
    if (before && !hasChanged(before, each)) return;
    const { reason, severity, object, message, remedy } = each;
    this.telemetry.log[severity === 'info' ? 'info' : 'warn'](
      { reason, severity, object, message, remedy, ...(each.causes.length > 0 && { causes: rootCauses(each) }) },
      before ? 'finding changed' : 'finding opened',
    );
    this.onNews?.(each);
  }
}
