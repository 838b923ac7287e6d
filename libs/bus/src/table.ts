import { classify } from '@tenure/errors';
import { decodeToken, encodeToken } from '@tenure/events';
import * as z from 'zod';
import { Follower } from './follower';
import { readOnce, type Stored } from './read-once';
import type { BusSession } from './session';

const KEEP_REMOVED_MS = 60_000;
const UPDATE_ATTEMPTS = 50;

const stored = z.object({ version: z.literal(1), expiresAt: z.number().optional(), value: z.unknown().optional() });

interface Row<T> {
  sequence: number;
  value: T | undefined;
  /** When the row expires or was removed, on the NATS server's clock. NATS' own expiry is not exact enough. */
  expiresAt: number;
}

/** Small shared values that are changed by compare-and-set. */
export interface Counters<T> {
  get(key: string): T | undefined;
  /** `change` may be called more than once, and may throw to leave the value as it is. */
  update(key: string, ttlMs: number, change: (value: T | undefined) => T): Promise<void>;
}

const encode = (value: unknown, expiresAt?: number): string => JSON.stringify({ version: 1, expiresAt, value });

/**
 * Keyed values in the state stream, mirrored in memory. This is not a KV bucket, because a bucket's delete markers
 * stay for ever unless purged.
 */
export class Table<T> implements Counters<T> {
  /** Called after any row has changed, whoever changed it. */
  onChange: (() => void) | undefined;
  private readonly rows = new Map<string, Row<T>>();
  private readonly root: string;

  private constructor(
    private readonly session: BusSession,
    name: string,
    private readonly schema: z.ZodType<T>,
  ) {
    this.root = `${session.prefix}.state.${name}.`;
  }

  /** `name` may have dots. A reader that passes `readOnly` sees no later change, and deletes no old rows. */
  static async open<T>(
    session: BusSession,
    name: string,
    schema: z.ZodType<T>,
    { readOnly = false } = {},
  ): Promise<Table<T>> {
    const table = new Table(session, name, schema);
    const receive = (message: Stored): void => table.receive(message);
    if (readOnly) await readOnce(session, 'state', `${table.root}>`, receive);
    else await Follower.start(session, 'state', `${table.root}>`, receive);
    if (!readOnly) session.every(KEEP_REMOVED_MS / 2, () => table.deleteOldRows());
    return table;
  }

  get(key: string): T | undefined {
    const row = this.rows.get(key);
    return row && row.expiresAt > this.session.now() ? row.value : undefined;
  }

  /** What `put` must be given to replace the row as it is now. */
  version(key: string): number {
    return this.rows.get(key)?.sequence ?? 0;
  }

  entries(): [string, T][] {
    return [...this.rows.keys()].flatMap((key): [string, T][] => {
      const value = this.get(key);
      return value === undefined ? [] : [[key, value]];
    });
  }

  /** `undefined` removes the value. If the row is not at `version`, this reads it again and throws a Conflict. */
  async put(
    key: string,
    value: T | undefined,
    { version, ttlMs }: { version?: number; ttlMs?: number } = {},
  ): Promise<void> {
    const subject = this.root + encodeToken(key);
    const expiresAt = ttlMs === undefined ? undefined : this.session.now() + ttlMs;
    try {
      const sequence = await this.session.publish(subject, encode(value, expiresAt), {
        'Nats-Expected-Last-Subject-Sequence': version?.toString(),
      });
      this.keep(key, sequence, value, expiresAt);
    } catch (error) {
      if (classify(error).errorClass === 'Conflict') {
        const known = this.rows.get(key);
        const message = await this.session.lastMessage('state', subject);
        if (message) this.receive(message);
        else if (this.rows.get(key) === known) this.rows.delete(key);
      }
      throw error;
    }
  }

  async update(key: string, ttlMs: number, change: (value: T | undefined) => T): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        await this.put(key, change(this.get(key)), { version: this.version(key), ttlMs });
        return;
      } catch (error) {
        if (classify(error).errorClass !== 'Conflict' || attempt === UPDATE_ATTEMPTS) throw error;
      }
    }
  }

  /** Removes a value while the session closes. */
  abandon(key: string): void {
    this.session.farewell(this.root + encodeToken(key), encode(undefined));
  }

  private receive({ subject, seq, data }: Stored): void {
    const key = decodeToken(subject.slice(this.root.length));
    if (seq <= this.version(key)) return;
    try {
      const { value, expiresAt } = stored.parse(JSON.parse(Buffer.from(data).toString()));
      this.keep(key, seq, this.schema.parse(value), expiresAt);
    } catch {
      // The row was removed, or is unreadable. Either counts as no value, and its owner derives it again from the
      // cluster.
      this.keep(key, seq, undefined);
    }
  }

  private keep(key: string, sequence: number, value: T | undefined, expiresAt = Infinity): void {
    if (sequence <= this.version(key)) return;
    this.rows.set(key, { sequence, value, expiresAt: value === undefined ? this.session.now() : expiresAt });
    this.onChange?.();
  }

  /** A removed row is kept for a while, so that every replica sees the removal. */
  private async deleteOldRows(): Promise<void> {
    for (const [key, row] of this.rows) {
      if (row.expiresAt > this.session.now() - KEEP_REMOVED_MS) continue;
      await this.session.deleteMessage('state', row.sequence);
      if (this.rows.get(key) === row) this.rows.delete(key);
    }
  }
}
