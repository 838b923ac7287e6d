import { ensureTimeline, readRecords, type BusSession } from '@tenure/bus';
import { classify, messageOf } from '@tenure/errors';
import type { Log } from '@tenure/telemetry';
import * as z from 'zod';
import { findingId, objectRefSchema, type Cause, type Finding, type ObjectRef } from './finding';

const MOST_CAUSES = 10;

const entrySchema = z.object({
  version: z.literal(1),
  time: z.string(),
  service: z.string(),
  event: z.enum(['opened', 'changed', 'cleared']),
  /** The namespaces for which this happened. */
  namespaces: z.array(z.string()),
  reason: z.string(),
  severity: z.string().optional(),
  object: objectRefSchema,
  message: z.string().optional(),
  causes: z.array(z.object({ reason: z.string(), object: objectRefSchema, message: z.string() })).optional(),
  /** The finding's Tenant. It is stored because the namespace that names it may be gone when this is read. */
  tenant: z.string().optional(),
  /** When the fault began, if the cluster records that. A finding may open much later. */
  began: z.string().optional(),
});

export type TimelineEntry = z.infer<typeof entrySchema>;
type News = Omit<TimelineEntry, 'version' | 'time' | 'service'>;

/** The namespace that an object is in, or is. */
export const homeOf = ({ kind, name, namespace }: ObjectRef): string | undefined =>
  kind === 'Namespace' ? name : namespace;

const namespacesOf = (finding: Finding | undefined): Set<string> =>
  new Set(finding ? [homeOf(finding.object) ?? [], finding.namespaces ?? []].flat() : []);

const ends = (causes: Cause[]): Cause[] => causes.flatMap((each) => (each.causes?.length ? ends(each.causes) : each));

/** The first few ends of a finding's chains of causes, in brief. */
export const rootCauses = ({ causes }: Finding): Pick<Cause, 'reason' | 'object' | 'message'>[] =>
  ends(causes)
    .slice(0, MOST_CAUSES)
    .map(({ reason, object, message }) => ({ reason, object, message }));

/** Whether an open finding now has another severity or other root causes. Other words alone are no change. */
export function hasChanged(before: Finding, after: Finding): boolean {
  const gist = ({ severity, causes }: Finding): string =>
    JSON.stringify([
      severity,
      ...ends(causes)
        .map((each) => `${findingId(each)} ${each.source ?? ''}`)
        .sort(),
    ]);
  return gist(before) !== gist(after);
}

/** A finding may be about many namespaces, such as those in a list, and opens and clears for each by itself. */
export function newsOf(before: Finding | undefined, after: Finding | undefined): News[] {
  const [was, is] = [namespacesOf(before), namespacesOf(after)];
  const news: News[] = [];
  if (after) {
    const { reason, severity, object, message, tenant, began } = after;
    const now = { reason, severity, object, message, causes: rootCauses(after), tenant, began };
    news.push({ event: 'opened', namespaces: [...is].filter((name) => !was.has(name)), ...now });
    if (before && hasChanged(before, after))
      news.push({ event: 'changed', namespaces: [...is].filter((name) => was.has(name)), ...now });
  }
  if (before) {
    const { reason, object, tenant, began } = before;
    const namespaces = [...was].filter((name) => !is.has(name));
    news.push({ event: 'cleared', namespaces, reason, object, tenant, began });
  }
  return news.filter(({ namespaces }) => namespaces.length > 0);
}

/** Stores when findings opened, changed and cleared. The log has the same, so nothing fails if an entry is lost. */
export class Timeline {
  private warned = false;
  private ready: Promise<void> | undefined;

  constructor(
    private readonly session: BusSession,
    private readonly service: string,
    private readonly log?: Log,
  ) {}

  /** Creates the stream if it is missing. Only entries wait for that, so it delays no repair. */
  static open(session: BusSession, service: string, replicas: number, log: Log): Timeline {
    const timeline = new Timeline(session, service, log);
    timeline.ready = ensureTimeline(session, replicas).catch((error: unknown) => {
      if (!classify(error).is('StreamExists')) timeline.warn(error);
    });
    return timeline;
  }

  static read(session: BusSession): Promise<{ records: TimelineEntry[]; unreadable: number }> {
    return readRecords(session, 'timeline', entrySchema);
  }

  /** Never rejects. */
  async record(before: Finding | undefined, after: Finding | undefined): Promise<void> {
    const { session, service } = this;
    const publish = async (news: News): Promise<void> => {
      const entry: TimelineEntry = { version: 1, time: new Date().toISOString(), service, ...news };
      await this.ready;
      await session.client.publish(`${session.prefix}.timeline.${service}`, JSON.stringify(entry));
    };
    await Promise.all(newsOf(before, after).map(publish)).catch((error: unknown) => this.warn(error));
  }

  private warn(error: unknown): void {
    if (!this.warned && !this.session.signal.aborted) this.log?.warn({ why: messageOf(error) }, 'timeline not stored');
    this.warned = true;
  }
}
