// Each Tenant's share of an installation's records, for `history --summary`.
import type { AuditRecord } from '@tenure/controller';
import type { Finding, TimelineEntry } from '@tenure/findings';
import { isOpen, type LedgerEntry } from '@tenure/ledger';
import { byRepair } from './timeline';

const STUCK = 'NamespaceStuck';

/** One time that a namespace would not finish deleting. */
export interface Stall {
  namespace: string;
  /** When its deletion began. An old record lacks that, so then it is when the finding opened. */
  from: string;
  /** It is `unknown` if the finding is no longer open, and the record of its end was lost. */
  state: 'stuck' | 'cleared' | 'unknown';
  /** When it cleared. For `stuck` it is now, and for `unknown` the time of its last record. */
  until: string;
  seconds: number;
}

export interface TenantSummary {
  /** It is `null` for what belongs to no Tenant, and for records that were stored without one. */
  tenant: string | null;
  /** `failed` includes the repairs whose outcome is unknown. */
  repairs: { applied: number; failed: number };
  /** The longest first. */
  stuck: Stall[];
  leaks: { total: number; open: number };
}

export interface Records {
  records: AuditRecord[];
  entries: TimelineEntry[];
  leaks: LedgerEntry[];
  /** The findings that are open now. */
  findings: Finding[];
  now: number;
}

type Episode = Omit<Stall, 'seconds'> & { tenant: string | undefined; began: string | undefined };

/** `began` tells two namespaces of one name apart, and joins the findings of a deletion that stuck twice. */
function continues(episode: Episode, event: TimelineEntry['event'] | 'still open', began: string | undefined): boolean {
  if (episode.began !== undefined && began !== undefined) return episode.began === began;
  return episode.state !== 'cleared' && event !== 'opened';
}

function episodesOf({ entries, findings, now }: Records): Episode[] {
  const open = findings.map((each) => ({ ...each, event: 'still open' as const, time: new Date(now).toISOString() }));
  const latest = new Map<string, Episode>();
  const episodes: Episode[] = [];
  for (const each of [...entries, ...open].filter(({ reason }) => reason === STUCK)) {
    const { event, object, time, began, tenant } = each;
    const state = event === 'cleared' ? 'cleared' : event === 'still open' ? 'stuck' : 'unknown';
    const last = latest.get(object.name);
    if (last && continues(last, event, began)) {
      Object.assign(last, { state, until: time, from: began ?? last.from });
      last.tenant ??= tenant;
      last.began ??= began;
      continue;
    }
    const from = began ?? ('since' in each ? each.since : undefined);
    // Nothing says how long this one lasted: its first record has expired.
    if (from === undefined && event === 'cleared') continue;
    const episode: Episode = { namespace: object.name, from: from ?? time, state, until: time, tenant, began };
    episodes.push(episode);
    latest.set(object.name, episode);
  }
  return episodes;
}

/** What happened from `from` on, by the Tenant's name. A stall that reaches into that time counts in full. */
export function summarize(all: Records, from: number): TenantSummary[] {
  const summaries = new Map<string | null, TenantSummary>();
  const of = (tenant: string | null = null): TenantSummary => {
    const summary = summaries.get(tenant) ?? {
      tenant,
      repairs: { applied: 0, failed: 0 },
      stuck: [],
      leaks: { total: 0, open: 0 },
    };
    summaries.set(tenant, summary);
    return summary;
  };
  const isRecent = (time: string): boolean => Date.parse(time) >= from;

  for (const [first, { outcome, time, tenant } = first] of byRepair(all.records)) {
    if (!isRecent(time)) continue;
    if (outcome === 'applied') of(tenant).repairs.applied++;
    else if (outcome === 'failed' || outcome === 'unknown') of(tenant).repairs.failed++;
  }
  for (const { tenant, namespace, state, from: start, until } of episodesOf(all)) {
    const seconds = Math.max(0, Math.round((Date.parse(until) - Date.parse(start)) / 1000));
    if (isRecent(until)) of(tenant).stuck.push({ namespace, from: start, state, until, seconds });
  }
  for (const entry of all.leaks.filter(({ goneAt }) => isRecent(goneAt))) {
    of(entry.tenant).leaks.total++;
    if (isOpen(entry)) of(entry.tenant).leaks.open++;
  }
  for (const { stuck } of summaries.values()) stuck.sort((a, b) => b.seconds - a.seconds);
  return [...summaries.values()].sort((a, b) =>
    b.tenant === null || (a.tenant !== null && a.tenant < b.tenant) ? -1 : 1,
  );
}
