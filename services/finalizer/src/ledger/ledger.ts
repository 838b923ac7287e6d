import { Injectable } from '@nestjs/common';
import { Notifier } from '@tenure/async';
import type { BusSession, Table } from '@tenure/bus';
import { closed, entrySchema, isOpen, ledgerTable, type Closing, type LedgerEntry } from '@tenure/ledger';

export type Draft = Omit<LedgerEntry, 'version' | 'recordedAt' | 'updatedAt' | 'closed'>;

/** The ledger's working copy in NATS, as the rules use it. It is empty in a command, which has no session. */
@Injectable()
export class Ledger {
  /** Notified when any replica or command has changed an entry. */
  readonly changed = new Notifier();
  private table: Table<LedgerEntry> | undefined;
  private byClaim: Map<string | undefined, LedgerEntry[]> | undefined;

  async open(session: BusSession): Promise<Table<LedgerEntry>> {
    const table = (this.table = await ledgerTable(session));
    table.onChange = () => {
      this.byClaim = undefined;
      this.changed.notify();
    };
    table.onChange();
    return table;
  }

  get(id: string): LedgerEntry | undefined {
    return this.table?.get(id);
  }

  openEntries(): LedgerEntry[] {
    return (this.table?.entries() ?? []).map(([, entry]) => entry).filter(isOpen);
  }

  /** The open entries with this `claim`. */
  claimedBy(claim: string | undefined): LedgerEntry[] {
    if (claim === undefined) return [];
    if (!this.byClaim) {
      this.byClaim = new Map();
      for (const each of this.openEntries())
        this.byClaim.set(each.claim, [each, ...(this.byClaim.get(each.claim) ?? [])]);
    }
    return this.byClaim.get(claim) ?? [];
  }

  /** Opens an entry, or updates one that is open. Throws a Conflict if another replica has just written it. */
  async record(draft: Draft, now: number): Promise<void> {
    const before = this.get(draft.id);
    if (before && (!isOpen(before) || (before.why === draft.why && before.state === draft.state))) return;
    const at = new Date(now).toISOString();
    await this.put({ version: 1, recordedAt: at, ...before, ...draft, updatedAt: at });
  }

  async close(id: string, how: Closing['how'], now: number): Promise<void> {
    const entry = this.get(id);
    if (entry && isOpen(entry)) await this.put(closed(entry, how, now));
  }

  private async put(entry: LedgerEntry): Promise<void> {
    // The two copies are compared as JSON, and parsing puts the fields in one order.
    await this.table?.put(entry.id, entrySchema.parse(entry), { version: this.table.version(entry.id) });
  }
}
