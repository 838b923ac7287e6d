import { pause } from '@tenure/async';
import type { Item } from '@tenure/deletion';
import { Namespaces } from '@tenure/events';
import type { KubeClient, KubeObject, WatchEvent } from '@tenure/kube';
import { DeletionWatch } from './wait';

const item: Item = { type: Namespaces, object: { metadata: { name: 'a', uid: '1' } } as KubeObject };

// With the clock stopped, only the order of timers decides a test, however slow the machine is.
const { now } = Date;
beforeAll(() => void (Date.now = () => 0));
afterAll(() => void (Date.now = now));

/** Begins a rest on a running watch that has reported nothing. */
async function resting() {
  const server = { deliver: (() => undefined) as (event: WatchEvent) => void, end: (): void => undefined };
  const client = {
    pages: () => [{ metadata: { resourceVersion: '1' } }],
    watch: (_type, _options, deliver) => new Promise<void>((end) => Object.assign(server, { deliver, end })),
  };
  const watch = new DeletionWatch(client as unknown as KubeClient, true);
  const rest = () => watch.rest([item], Date.now(), Infinity);
  await rest();
  return { server, first: Promise.race([rest().then(() => 'read'), pause(600).then(() => 'rested')]) };
}

it('reads less often than it would poll, while the watch reports nothing', async () => {
  const { server, first } = await resting();
  const ending = await first;
  server.end();
  expect(ending).toBe('rested');
});

it('reads again when the watch reports the deletion', async () => {
  const { server, first } = await resting();
  server.deliver({ type: 'DELETED', object: item.object });
  expect(await first).toBe('read');
});

it('polls once the watch has ended', async () => {
  const { server, first } = await resting();
  server.end();
  expect(await first).toBe('read');
});
