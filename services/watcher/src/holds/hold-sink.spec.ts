import { Catalogue, holdsOn, otherControllers } from '@tenure/deletion/holds';
import { holdName, type Hold } from '@tenure/events';
import { resource } from '@tenure/kube';
import type { Publisher } from '../publisher';
import { HoldSink, type HoldSource } from './hold-sink';

const catalogue = new Catalogue();
const type = resource('v1', 'Service', 'services', 'namespaced');
const BALANCER = 'service.kubernetes.io/load-balancer-cleanup';
const AWS = 'service.k8s.aws/resources';
const TIME = '2026-01-01T00:00:00Z';

function service(finalizers: string[], ip: string | undefined, deletionTimestamp?: string) {
  const identity = { namespace: 'shop', name: 'web', uid: 'u', resourceVersion: '1', creationTimestamp: TIME };
  return {
    metadata: { ...identity, finalizers, deletionTimestamp },
    status: { loadBalancer: { ingress: ip ? [{ ip }] : [] } },
  };
}

/** The holds that the `finalizer` service is asked to judge, when a Service has these states and is then deleted. */
async function endedAfter(...states: ReturnType<typeof service>[]): Promise<Hold[]> {
  const ended: Hold[] = [];
  const publisher = {
    put: async (event) => void (event.type === 'deleted' && ended.push(event.object)),
    forget: async () => undefined,
  };
  const source: HoldSource = {
    type,
    namespace: undefined,
    holdsOn: (object, former) => holdsOn(catalogue, type, object, [...object.metadata.finalizers, ...former]),
    others: (finalizer, all) => otherControllers(catalogue, type, finalizer, all),
  };
  const sink = new HoldSink(source, publisher as unknown as Publisher, () => 1000).round();
  for (const object of states) await sink.changed({ type: 'MODIFIED', object });
  await sink.changed({ type: 'DELETED', object: states.at(-1) });
  return ended;
}

it('judges a load balancer whose finalizer was removed before the deletion', async () => {
  expect(await endedAfter(service([BALANCER], '192.0.2.1'), service([], '192.0.2.1'))).toMatchObject([
    { removedAt: 1000, things: ['load balancer 192.0.2.1'] },
  ]);
});

it('forgets a Service that lost its load balancer first, and its finalizer then', async () => {
  const states = [service([BALANCER], '192.0.2.1'), service([BALANCER], undefined), service([], undefined)];
  expect(await endedAfter(...states)).toEqual([]);
});

it('still names a load balancer that has left the status of a Service that is being deleted', async () => {
  expect(await endedAfter(service([BALANCER], '192.0.2.1'), service([BALANCER], undefined, TIME))).toMatchObject([
    { things: ['load balancer 192.0.2.1'] },
  ]);
});

it("notes that one write removed two controllers' finalizers, although a third kept the object", async () => {
  const states = [service([BALANCER, AWS, 'example.com/x'], '192.0.2.1', TIME), service(['example.com/x'], '', TIME)];
  expect(await endedAfter(...states)).toMatchObject([{ endedWith: [AWS] }, { endedWith: [BALANCER] }]);
});

it('does not say so of finalizers that were removed one by one', async () => {
  const states = [[BALANCER, AWS], [AWS]].map((finalizers) => service(finalizers, '192.0.2.1', TIME));
  expect(await endedAfter(...states)).toMatchObject([{ endedWith: [] }, { endedWith: [] }]);
});

it('ends a hold that a list lacks, unless its finalizer is known to be still there', async () => {
  const [staying, gone] = [BALANCER, AWS].map((finalizer) => `shop/${holdName(type, 'u', finalizer)}`);
  const fates = {};
  const publisher = {
    living: () => [staying, gone],
    each: (items, action) => Promise.all(items.map(action)),
    forget: async (_, key) => (fates[key] = 'forgotten'),
    bury: async (_, key) => (fates[key] = 'ended'),
  };
  const source = { type, namespace: undefined, holdsOn: () => [], stillHolding: () => [BALANCER], others: () => [] };
  const sink = new HoldSink(source, publisher as unknown as Publisher, () => 1000).round();
  await sink.page([service([], undefined, TIME)]);
  await sink.listed();
  expect(fates).toEqual({ [staying]: 'forgotten', [gone]: 'ended' });
});

it('keeps the kinds and the number of the unread objects that a namespace has lost', async () => {
  const published: Hold[] = [];
  const publisher = { put: async (event) => void published.push(event.object) };
  const held = { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces', name: 'shop' };
  const states = [['archives', 'buckets'], ['buckets']].map((unreadKinds) => [
    { held, finalizer: AWS, things: [], unreadKinds, unreadCount: unreadKinds.length },
  ]);
  const source = { type, namespace: undefined, holdsOn: () => states.shift(), others: () => [] };
  const sink = new HoldSink(source, publisher as unknown as Publisher, () => 1000).round();
  while (states.length > 0) await sink.changed({ type: 'MODIFIED', object: service([], undefined, TIME) });
  expect(published.at(-1)).toMatchObject({ unreadKinds: ['archives', 'buckets'], unreadCount: 2 });
});
