import { View } from '@tenure/bus';
import { eventFor, Namespaces, Volumes } from '@tenure/events';
import { KeyInspection } from './inspection';
import { SharedReads } from './shared-reads';

const raw = (name) => ({
  metadata: { name, uid: 'u', resourceVersion: '1', creationTimestamp: '2026-01-01T00:00:00Z' },
});
const home = { name: 'home' };

function replica() {
  const view = new View();
  const reads = [];
  const api = { get: async (kind, { name }) => (reads.push(name), raw(name)) };
  const sources = { view, api, reads: new SharedReads(api) };
  view.apply(eventFor(Namespaces, raw('home')));
  const arrive = (name) => view.apply(eventFor(Volumes, raw(name)));
  const inspect = (acting = true) => new KeyInspection(sources, { acting, since: 0 });
  async function confirmFor(name) {
    const cluster = inspect();
    cluster.get(Volumes, { name });
    await cluster.confirm(Namespaces, home);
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

it('never confirms with a read that began before the target was read', async () => {
  const { reads, inspect } = replica();
  await inspect().confirm(Namespaces, home);
  const cluster = inspect();
  await cluster.read(Volumes, { name: 'target' });
  await cluster.confirm(Namespaces, home);
  expect(reads).toEqual(['home', 'target', 'home']);
});

it('makes no call to confirm when nothing will be written', async () => {
  const { reads, inspect } = replica();
  expect(await inspect(false).confirm(Namespaces, home)).toMatchObject({ state: 'found' });
  expect(reads).toEqual([]);
});
