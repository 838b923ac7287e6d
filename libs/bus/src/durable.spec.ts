import { pause } from '@tenure/async';
import { Volumes } from '@tenure/events';
import { startNats } from '@tenure/sandbox';
import { parseBusAddress } from './address';
import { Durable } from './durable';
import { BusSession } from './session';
import { ensureStreams } from './streams';

let nats, session;
beforeAll(async () => (nats = await startNats({ program: 'nats-server-2.10' })));
afterEach(() => session.close());
afterAll(() => nats.close());

/** One server cannot hold an election, but a consumer that is not there answers as one without a leader does. */
async function consumeUnanswered(prefix, handle) {
  session = await BusSession.open(parseBusAddress(nats.url), prefix, 'test');
  await ensureStreams(session, 1);
  const durable = await Durable.open(session, 'pv-label', Volumes);
  await session.manager.consumers.delete(session.stream('events'), durable.name);
  durable.consume(() => 1, handle);
}

it('keeps the session while a new consumer does not answer yet', async () => {
  const received = new AbortController();
  await consumeUnanswered('late', async () => received.abort());
  await pause(200);
  await Durable.open(session, 'pv-label', Volumes);
  await session.publish(session.subjects.coverage(Volumes), '');
  await pause(30_000, AbortSignal.any([received.signal, session.signal]));
  expect([received.signal.aborted, session.failure]).toEqual([true, undefined]);
});

it('ends the session if it never answers', async () => {
  await consumeUnanswered('never', async () => undefined);
  await pause(30_000, session.signal);
  expect(session.failure.message).toContain('no responders');
});
