import { Cache, indexOn } from '@tenure/bus';
import { eventFor, Namespaces, Tenants, Volumes } from '@tenure/events';
import { ReconcileContext } from './context';
import { SharedReads } from './shared-reads';

const raw = (name) => ({
  metadata: { name, uid: 'u', resourceVersion: '1', creationTimestamp: '2026-01-01T00:00:00Z' },
});
const home = { name: 'home' };

function replica({ delayed = false } = {}) {
  const cache = new Cache([Namespaces, Volumes]);
  const reads = [];
  const api = { get: async (kind, { name }) => (reads.push(name), raw(name)), wasDelayedSince: () => delayed };
  const readers = { cache, api, reads: new SharedReads(api) };
  cache.apply(eventFor(Namespaces, raw('home')));
  const arrive = (name) => cache.apply(eventFor(Volumes, raw(name)));
  const inspect = (acting = true) => new ReconcileContext(readers, { acting, since: 0 });
  async function confirmFor(name) {
    const context = inspect();
    context.get(Volumes, { name });
    await context.confirm(Namespaces, home);
  }
  return { reads, arrive, inspect, confirmFor };
}

it('serves the volumes that were waiting with one read, and a volume that came after it with another', async () => {
  const { reads, arrive, confirmFor } = replica();
  ['a', 'b'].forEach(arrive);
  await confirmFor('a');
  await confirmFor('b');
  expect(reads).toEqual(['home']);
  arrive('c');
  await confirmFor('c');
  expect(reads).toEqual(['home', 'home']);
});

it('recalls a read only once it has ended, and only for as long as its caller accepts', async () => {
  const { inspect, confirmFor } = replica();
  const recent = (maxAgeMs) => inspect().recent(Namespaces, home, maxAgeMs)?.name;
  const confirmed = confirmFor('a');
  expect(recent(60_000)).toBeUndefined();
  await confirmed;
  expect([recent(60_000), recent(0)]).toEqual(['home', undefined]);
});

it('does not recall a slow read once a later one has failed', async () => {
  const pending = [];
  const api = { get: () => new Promise((resolve, reject) => pending.push({ resolve, reject })) };
  const reads = new SharedReads(api);
  const [slow, later] = [0, Infinity].map((since) => reads.get(Namespaces, home, since));
  pending[1].reject(new Error('no answer'));
  await later;
  pending[0].resolve(raw('home'));
  expect((await slow).state).toBe('found');
  expect(reads.recent(Namespaces, home, 60_000)).toBeUndefined();
});

it('shares no read from before a 429 held the requests back', async () => {
  const { reads, arrive, confirmFor } = replica({ delayed: true });
  ['a', 'b'].forEach(arrive);
  await confirmFor('a');
  await confirmFor('b');
  expect(reads).toEqual(['home', 'home']);
});

it('never confirms with a read that began before the target was read', async () => {
  const { reads, inspect } = replica();
  await inspect().confirm(Namespaces, home);
  const context = inspect();
  await context.read(Volumes, { name: 'target' });
  await context.confirm(Namespaces, home);
  expect(reads).toEqual(['home', 'target', 'home']);
});

it('makes no call to confirm when nothing will be written', async () => {
  const { reads, inspect } = replica();
  expect(await inspect(false).confirm(Namespaces, home)).toMatchObject({ state: 'found' });
  expect(reads).toEqual([]);
});

it('fails loudly when a rule reads an undeclared kind from the cache, but can confirm one', async () => {
  const context = replica().inspect(false);
  expect(() => context.get(Tenants, home)).toThrow(/tenants.capsule.clastix.io.*manifest/);
  expect(await context.confirm(Tenants, home)).toMatchObject({ state: 'found' });
});

it('finds objects as the reconcile last learnt of them, without looking at all the others', () => {
  const { arrive, inspect } = replica();
  let looks = 0;
  const byUid = indexOn(Volumes, ({ uid }) => (looks++, [uid]));
  const context = inspect();
  const learn = (name, uid) => context.learn(Volumes, { name }, { object: { ...Volumes.project(raw(name)), uid } });
  const namesWith = (uid) => context.find(byUid, uid).map(({ name }) => name);
  ['kept', 'moved', 'gone'].forEach(arrive);
  learn('moved', 'other');
  expect([namesWith('u'), namesWith('other')]).toEqual([['kept', 'gone'], ['moved']]);

  context.learn(Volumes, { name: 'gone' }, 'absent');
  learn('moved', 'third');
  learn('new', 'u');
  looks = 0;
  expect(['u', 'other', 'third'].map(namesWith)).toEqual([['kept', 'new'], [], ['moved']]);
  expect(looks).toBe(0);
});
