import { BusSession, ensureStreams, parseBusAddress, recordedSince } from '@tenure/bus';
import { startNats } from '@tenure/sandbox';
import { newsOf, Timeline } from './timeline';

const open = (object, fields = {}) => ({ reason: 'R', severity: 'error', message: 'm', object, causes: [], ...fields });
const listing = (...namespaces) => open({ kind: 'Secret', namespace: 'argocd', name: 'previews' }, { namespaces });
const cause = (name, fields = {}) => ({ reason: 'C', message: 'c', object: { kind: 'Pod', name }, ...fields });
const stuck = (...causes) => open({ kind: 'Namespace', name: 'pr-1' }, { causes });

it.each([
  ['a new finding', undefined, listing('a'), ['opened argocd,a']],
  ['a name that joins, and one that leaves', listing('a', 'b'), listing('b', 'c'), ['opened c', 'cleared a']],
  ['a finding that closes', stuck(), undefined, ['cleared pr-1']],
  ['another cause', stuck(cause('x')), stuck(cause('y')), ['changed pr-1']],
  ['another finalizer', stuck(cause('x', { source: 'a' })), stuck(cause('x', { source: 'b' })), ['changed pr-1']],
  ['other words, or another order', stuck(cause('x'), cause('y')), stuck(cause('y', { message: 'n' }), cause('x')), []],
  ['a finding about no namespace', undefined, open({ kind: 'APIService', name: 'v1.a' }), []],
])('makes the right entries for %s', (_, before, after, expected) =>
  expect(newsOf(before, after).map(({ event, namespaces }) => `${event} ${namespaces}`)).toEqual(expected),
);

it('names the end of a chain of causes', () =>
  expect(newsOf(undefined, stuck(cause('x', { causes: [cause('root')] })))[0].causes).toEqual([cause('root')]));

async function withSession(config, use) {
  const nats = await startNats({ config });
  const session = await BusSession.open(parseBusAddress(nats.url), 'tenure', 'test');
  try {
    await ensureStreams(session, 1);
    await use(session);
  } finally {
    await session.close();
    await nats.close();
  }
}

it('does without, and says so, in an account that has room for only three streams', () =>
  withSession(
    'accounts { A { jetstream { max_streams: 3 }, users: [{user: a, password: a}] } }\nno_auth_user: a',
    async (session) => {
      const warnings = [];
      await Timeline.open(session, 's', 1, { warn: ({ why }) => warnings.push(why) }).record(undefined, stuck());
      expect([warnings, session.failure]).toEqual([[expect.stringContaining('max_streams')], undefined]);
    },
  ));

it('claims no time for which it has dropped an entry', () =>
  withSession(undefined, async (session) => {
    const { streams } = session.manager;
    const timeline = Timeline.open(session, 's', 1, undefined);
    const since = async () => Date.parse(await recordedSince(session, 'timeline'));
    for (let count = 0; count < 2; count++) await timeline.record(undefined, stuck());
    const created = Date.parse((await streams.info('tenure_timeline')).created);
    expect(await since()).toBe(created);

    await streams.deleteMessage('tenure_timeline', 1);
    const { time } = await streams.getMessage('tenure_timeline', { seq: 2 });
    expect(await since()).toBe(time.getTime());

    await streams.purge('tenure_timeline');
    const purgedAt = session.now();
    expect(await since()).toBeGreaterThanOrEqual(purgedAt);
  }));
