import { connect, headers } from '@nats-io/transport-node';
import { BusSession, ensureStreams, ensureTimeline, gatewayAt, readRecords, streamInfo, Table } from '@tenure/bus';
import * as z from 'zod';
import { eventually } from '../support';
import { render } from '../support/helm';
import { Kubelet, type Pod } from '../support/kubelet';

const ROLES = ['events', 'state', 'audit', 'timeline'] as const;
const STORED_SUBJECTS = [...ROLES.map((role) => `tenure.${role}.x`), 'tenure.state.ledger.x'];

/** Requests that NATS answers, and that make it deliver messages to `target`. */
const requestsFor = (target: string): [string, object][] => [
  ['STREAM.INFO.tenure_audit', {}],
  ['STREAM.MSG.GET.tenure_state', { seq: 1 }],
  ['STREAM.MSG.GET.tenure_audit', { seq: 1 }],
  ['CONSUMER.LIST.tenure_events', {}],
  ['CONSUMER.CREATE.tenure_audit.push', { stream_name: 'tenure_audit', config: { deliver_subject: target } }],
  ['CONSUMER.CREATE.tenure_audit.pull', { stream_name: 'tenure_audit', config: { ack_policy: 'none' } }],
  ['CONSUMER.MSG.NEXT.tenure_audit.pull', { batch: 1, no_wait: true }],
  ['STREAM.PURGE.tenure_audit', {}],
];

describe.each([1, 3])('the on-call login to a NATS of %i', (replicas) => {
  let kubelet: Kubelet;
  let pod: Pod;
  let service: BusSession;
  const passwordOf = (name: string) => atob(kubelet.find('Secret', `tenure-${name}`).data.password);
  const streams = () => Promise.all(ROLES.map(async (role) => (await streamInfo(service, role)).state));

  /** Waits for the gateway to connect to NATS. */
  const asReader = <T>(read: (session: BusSession) => Promise<T>) =>
    eventually(async () => {
      const address = gatewayAt('', await pod.address(4223), 'reader', passwordOf('reader'));
      const session = await BusSession.open(address, 'tenure', 'test');
      return read(session).finally(() => session.close());
    });

  beforeAll(async () => {
    kubelet = new Kubelet(await render({ nats: { replicas } }));
    const set = kubelet.find('StatefulSet', 'tenure-nats');
    [pod] = await Promise.all(Array.from({ length: replicas }, (_, ordinal) => kubelet.start(set, ordinal)));
    const options = { servers: await pod.address(4222), user: 'tenure', pass: passwordOf('nats') };
    await eventually(async () => {
      await service?.close();
      service = await BusSession.open({ label: '', options: () => options }, 'tenure', 'test');
      await ensureStreams(service, replicas);
      await ensureTimeline(service, replicas);
    });
    for (const role of ROLES) await service.publish(`tenure.${role}.first`, '-1');
    await asReader((session) => streamInfo(session, 'state'));
  });
  afterAll(async () => {
    await service?.close();
    await kubelet.stop();
  });

  it('can store nothing, whether by publishing, a reply subject or a consumer', async () => {
    const before = await streams();
    const ports = [4222, 4223].map(async (port) =>
      connect({ servers: await pod.address(port), user: 'reader', pass: passwordOf('reader') }).catch(() => []),
    );
    const clients = (await Promise.all(ports)).flat();
    expect(clients).toHaveLength(1);
    const [client] = clients;

    let answers = 0;
    for (const target of STORED_SUBJECTS) {
      client.publish(target, '{}');
      for (const api of ['$JS.API', '$JS.gateway.API']) {
        for (const [request, body] of requestsFor(target)) {
          const options = { reply: target, noMux: true, timeout: 5000 };
          const answer = await client.request(`${api}.${request}`, JSON.stringify(body), options).catch(() => null);
          if (answer?.string().includes('io.nats.jetstream.api')) answers++;
        }
      }
      // This comes last, because its trace would pass for the answer to a later request.
      const traced = headers();
      traced.set('Nats-Trace-Dest', target);
      await client.request('$JS.gateway.API.STREAM.INFO.tenure_audit', '', { headers: traced }).catch(() => null);
    }
    await client.close();

    expect(await streams()).toEqual(before);
    // The four reads were answered, so their answers are not still on their way to a stream.
    expect(answers).toBe(4 * STORED_SUBJECTS.length);
  });

  it('reads every record in order, and more rows than one ordinary message could list', async () => {
    const numbers = Array.from({ length: 2500 }, (_, index) => index);
    const table = await Table.open(service, 'rows', z.number());
    await Promise.all(numbers.map((each) => table.put(`${each}`.padStart(500, 'x'), each)));
    const stored = await Promise.all(numbers.map((each) => service.publish('tenure.timeline.test', `${each}`)));
    await service.deleteMessage('timeline', stored[7]);

    const { records } = await asReader((session) => readRecords(session, 'timeline', z.number()));
    expect(records).toEqual([-1, ...numbers.filter((each) => each !== 7)]);
    const rows = await asReader((session) => Table.open(session, 'rows', z.number(), { readOnly: true }));
    expect(new Map(rows.entries())).toEqual(new Map(table.entries()));
  });
});
