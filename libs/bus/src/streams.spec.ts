import { pause } from '@tenure/async';
import { startNats } from '@tenure/sandbox';
import { parseBusAddress } from './address';
import { BusSession } from './session';
import { endOnPurge, ensureStreams } from './streams';

let nats;
beforeAll(async () => (nats = await startNats()));
afterAll(() => nats.close());

it.each(['events', 'state'])('ends a session when the %s stream is purged, and not when it churns', async (role) => {
  const session = await BusSession.open(parseBusAddress(nats.url), role, 'test');
  try {
    await ensureStreams(session, 1);
    for (let index = 0; index < 10; index++) await session.publish(`${role}.${role}.steady-${index}`, '');
    await endOnPurge(session, 10);
    for (let version = 0; version < 20; version++) {
      await session.publish(`${role}.${role}.busy`, '');
      await pause(5);
    }
    expect(session.failure).toBeUndefined();

    await session.manager.streams.purge(session.stream(role));
    await pause(30_000, session.signal);
    expect(session.failure.message).toBe(`cannot rely on stream ${role}_${role}: it was purged`);
  } finally {
    await session.close();
  }
});
