import type { StreamInfo } from '@nats-io/jetstream';
import { millis } from '@nats-io/transport-node';
import type * as z from 'zod';
import { readOnce } from './read-once';
import type { BusSession } from './session';
import { streamInfo } from './streams';

type Role = 'audit' | 'timeline';

/** Oldest first. A record that cannot be read is counted, not returned. */
export async function readRecords<T>(
  session: BusSession,
  role: Role,
  schema: z.ZodType<T>,
): Promise<{ records: T[]; unreadable: number }> {
  const result = { records: [] as T[], unreadable: 0 };
  await readOnce(session, role, `${session.prefix}.${role}.>`, ({ data }) => {
    try {
      result.records.push(schema.parse(JSON.parse(Buffer.from(data).toString())));
    } catch {
      result.unreadable++;
    }
  });
  return result;
}

/** NATS does not say when or why it dropped a message, so where that is in doubt this gives the later time. */
function completeSince({ created, state, config }: StreamInfo, now: number): number {
  if (state.messages === state.last_seq) return Date.parse(created);
  if (state.messages > 0) return Date.parse(state.first_ts);
  const oldestKept = now - millis(config.max_age);
  return config.max_age > 0 && Date.parse(state.last_ts) < oldestKept ? oldestKept : now;
}

/** The time from which a stream has dropped nothing, in RFC 3339. Resolves to nothing if there is no such stream. */
export async function recordedSince(session: BusSession, role: Role): Promise<string | undefined> {
  const info = await streamInfo(session, role);
  return info && new Date(completeSince(info, session.now())).toISOString();
}
