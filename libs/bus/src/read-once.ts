import type { MsgRequest } from '@nats-io/jetstream';
import { Follower } from './follower';
import type { BusSession, StreamRole } from './session';

/** Enough to hide the delay of a port-forward, and far fewer than the 10,000 requests that NATS will queue. */
const REQUESTS_AT_ONCE = 500;

export interface Stored {
  subject: string;
  seq: number;
  data: Uint8Array;
}

/**
 * A row of the state is asked for by its subject, because it gets a new sequence whenever it changes. The records of
 * the other streams share a few subjects, and never change.
 */
async function requestsFor(session: BusSession, role: StreamRole, filter: string): Promise<MsgRequest[]> {
  const name = session.stream(role);
  const { state, ts } = await session.call(`read stream ${name}`, () =>
    session.manager.streams.info(name, { subjects_filter: filter }),
  );
  if (ts) session.observeTime(ts);
  if (role === 'state') return Object.keys(state.subjects ?? {}).map((subject) => ({ last_by_subj: subject }));
  const length = state.messages === 0 ? 0 : state.last_seq - state.first_seq + 1;
  return Array.from({ length }, (_, index) => ({ seq: state.first_seq + index }));
}

/** Gives `onMessage` all that a stream holds under `filter`, which must cover the whole of a stream of records. */
export async function readOnce(
  session: BusSession,
  role: 'state' | 'audit' | 'timeline',
  filter: string,
  onMessage: (message: Stored) => void,
): Promise<void> {
  if (session.mayConsume) {
    const done = new AbortController();
    await Follower.start(session, role, filter, onMessage, { signal: done.signal });
    return done.abort();
  }
  const requests = await requestsFor(session, role, filter);
  while (requests.length > 0) {
    const batch = requests.splice(0, REQUESTS_AT_ONCE).map((request) => session.message(role, request));
    for (const message of await Promise.all(batch)) if (message) onMessage(message);
  }
}
