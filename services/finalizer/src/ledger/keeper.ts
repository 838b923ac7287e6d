import { Inject, Injectable } from '@nestjs/common';
import { pause } from '@tenure/async';
import type { BusSession, Table } from '@tenure/bus';
import { CONFIG } from '@tenure/config';
import type { Task, TaskParts } from '@tenure/controller';
import { classify } from '@tenure/errors';
import { Holds } from '@tenure/events';
import { describeRef, FindingSet, type Finding, type Unchecked } from '@tenure/findings';
import { keyOf, KubeClient } from '@tenure/kube';
import {
  findingOf,
  gapsIn,
  LEDGER_GAPS_KEY,
  ledgerShards,
  mergePage,
  pageChanges,
  readPage,
  type LedgerEntry,
  type LedgerPage,
} from '@tenure/ledger';
import { Telemetry, type Reading } from '@tenure/telemetry';
import { leftDataRule } from '../left-data-rules';
import type { Config } from '../manifest';
import { KeptMaps } from './kept-maps';
import { Ledger } from './ledger';
import { Roster } from './roster';

/** Changes that come within this time share one write. */
const BATCH_MS = 100;
const RECHECK_MS = 3000;

const unlessConflict = (error: unknown): void => {
  if (classify(error).errorClass !== 'Conflict') throw error;
};

/**
 * Keeps the ledger's two copies equal, and reports its open entries. Every replica does so: a merge has the same result
 * in any order, so they need no leader.
 */
@Injectable()
export class LedgerKeeper implements Task {
  private table: Table<LedgerEntry> | undefined;

  constructor(
    @Inject(CONFIG) private readonly config: Config,
    private readonly client: KubeClient,
    private readonly telemetry: Telemetry,
    private readonly ledger: Ledger,
    private readonly roster: Roster,
  ) {}

  async open(session: BusSession): Promise<void> {
    this.table = await this.ledger.open(session);
  }

  async run(parts: TaskParts): Promise<void> {
    const { config, client, ledger, telemetry } = this;
    const { session, store } = parts;
    const { signal } = session;
    const place = { namespace: config.namespace ?? client.credentials.namespace, prefix: config.bus.prefix };
    let isDirty = true;
    const maps = new KeptMaps(client, place, signal, () => ledger.changed.notify());
    const findings = new FindingSet(store, 'leak', () => this.findings());
    const readings = (): Reading[] =>
      ledger.openEntries().map(({ tenant, state }) => [1, { state, ...(tenant && { tenant }) }]);
    telemetry.metrics.gauge('tenure_leaks_open', readings, signal);
    session.spawn(() => maps.watch(config.watch.relistInterval));
    session.spawn(() => findings.run(signal));
    session.spawn(() => this.roster.run(maps, parts));

    let pages: LedgerPage[] = [];
    const seen = new Map<string, LedgerEntry>();
    while (!signal.aborted) {
      if (isDirty || maps.problems.size > 0) pages = await this.mergeCopies(maps);
      if (this.announce(seen, parts)) findings.notifier.notify();
      await this.reportGaps(pages, maps, parts).catch(unlessConflict);
      isDirty = await ledger.changed.wait(RECHECK_MS, signal);
      await pause(BATCH_MS, signal);
    }
  }

  private async mergeCopies(maps: KeptMaps): Promise<LedgerPage[]> {
    const { table } = this;
    const shards = ledgerShards(maps.place);
    const pages: LedgerPage[] = [];
    if (!table) return pages;
    for (const name of shards.names) {
      const working = table.entries().filter(([id]) => shards.nameFor(id) === name);
      const versions = new Map(working.map(([id]) => [id, table.version(id)]));
      const kept = readPage(maps.get(name));
      const { page, lost } = mergePage(
        kept,
        working.map(([, entry]) => entry),
      );
      const changes = pageChanges(kept, page);
      const isKept = await maps.write(shards, name, changes, true);
      // With no right to the ConfigMaps, the working copy is the only one, and must still stay within its limit.
      const mayDrop = isKept || maps.problems.get('list')?.errorClass === 'Denied';
      for (const entry of mayDrop ? lost : []) this.telemetry.log.error({ entry }, 'ledger entry dropped');
      for (const id of new Set([...versions.keys(), ...page.entries.keys()])) {
        const entry = page.entries.get(id);
        if (JSON.stringify(entry) === JSON.stringify(table.get(id)) || (!entry && !mayDrop)) continue;
        if (versions.has(id) !== (table.get(id) !== undefined)) continue;
        await table.put(id, entry, { version: versions.get(id) ?? table.version(id) }).catch(unlessConflict);
      }
      pages.push(mayDrop ? page : kept);
    }
    return pages;
  }

  /** Wakes Temporal's rules for those of their entries that have changed. Returns whether any entry has. */
  private announce(seen: Map<string, LedgerEntry>, { recheck }: TaskParts): boolean {
    const now = new Map(this.table?.entries());
    const changed = [...now.values()].filter((entry) => seen.get(entry.id) !== entry);
    for (const { object } of changed) {
      const rule = leftDataRule(object);
      if (rule) recheck(rule, keyOf(object));
    }
    const hasChanged = changed.length > 0 || seen.size !== now.size;
    seen.clear();
    for (const [id, entry] of now) seen.set(id, entry);
    return hasChanged;
  }

  /** Temporal's rules report their own entries, because they go on asking the server. */
  private findings(): Finding[] {
    const byObject = new Map<string, [LedgerEntry, ...LedgerEntry[]]>();
    for (const entry of this.ledger.openEntries().filter(({ object }) => !leftDataRule(object)))
      byObject.set(describeRef(entry.object), [entry, ...(byObject.get(describeRef(entry.object)) ?? [])]);
    return [...byObject.values()].map(findingOf);
  }

  private async reportGaps(pages: LedgerPage[], maps: KeptMaps, { cache, store }: TaskParts): Promise<void> {
    const [problem] = maps.problems.values();
    const notKept = problem && {
      what: 'the ledger of leaks',
      why: `its entries are not kept in namespace ${maps.place.namespace}, and are lost if NATS loses its data: ${problem.message}`,
    };
    const unread = (cache.scopes(Holds) ?? []).flatMap(({ resource, namespace, state, why = '' }) =>
      resource && state === 'unavailable'
        ? { what: `leaks of ${resource}${namespace ? ` in ${namespace}` : ''}`, why }
        : [],
    );
    const unchecked: Unchecked[] = [notKept ?? [], gapsIn(pages), this.roster.gaps(), unread].flat();
    const key = LEDGER_GAPS_KEY;
    const wasKept = !store.get(key)?.unchecked.some(({ what }) => what === notKept?.what);
    if (notKept && wasKept) this.telemetry.log.warn({ why: problem.message }, 'ledger entries are not kept');
    await store.put(key, { findings: [], unchecked });
  }
}
