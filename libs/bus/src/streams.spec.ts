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

it('ends a session when a stream that was empty at its start is purged before the first regular check', async () => {
  const session = await BusSession.open(parseBusAddress(nats.url), 'young', 'test');
  try {
    await ensureStreams(session, 1);
    const { streams } = session.manager;
    const info = streams.info.bind(streams);
    let seen = 0;
    streams.info = async (name) => {
      const answer = await info(name);
      seen = Math.max(seen, answer.state.messages);
      return answer;
    };
    await endOnPurge(session, 600_000);
    for (let index = 0; index < 10; index++) await session.publish(`young.events.steady-${index}`, '');
    for (let tries = 0; seen < 10 && tries < 400; tries++) await pause(50);

    await streams.purge(session.stream('events'));
    await pause(20_000, session.signal);
    expect(session.failure?.message).toBe('cannot rely on stream young_events: it was purged');
  } finally {
    await session.close();
  }
});

it('lets replicas create the streams at once in a store that has room for each only once', async () => {
  const small = await startNats({ config: 'jetstream { max_file_store: 70MB }' });
  const open = () => BusSession.open(parseBusAddress(small.url), 'tight', 'test');
  const sessions = await Promise.all([open(), open()]);
  try {
    // The second replica finds the audit stream missing, and the first creates it before the second can.
    const [first, second] = sessions;
    const { streams } = second.manager;
    const add = streams.add.bind(streams);
    streams.add = async (config) => {
      if (config.name === 'tight_audit') await ensureStreams(first, 1);
      return add(config);
    };
    await ensureStreams(second, 1);
    expect((await streams.info('tight_audit')).config.max_bytes).toBe(64 * 2 ** 20);
  } finally {
    await Promise.all(sessions.map((each) => each.close()));
    await small.close();
  }
});
