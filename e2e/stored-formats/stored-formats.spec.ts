// What an installation leaves behind must open after an upgrade. Add samples for a new format, and never edit these.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import {
  bindToCluster,
  BusSession,
  Durable,
  ensureStreams,
  ensureTimeline,
  parseBusAddress,
  StreamIndex,
  Table,
} from '@tenure/bus';
import { registry } from '@tenure/cli/registry';
import { readAudit, tallySchema } from '@tenure/controller';
import { decodeEvent, Holds, Subjects, Volumes } from '@tenure/events';
import { FindingStore, Timeline } from '@tenure/findings';
import { readPage } from '@tenure/ledger';
import { cli } from '../support/cli';
import { startNats } from '@tenure/sandbox';
import { readStatus } from '@tenure/service';

const pathOf = (name) => fileURLToPath(new URL(name, import.meta.url));
const { streams, consumer } = JSON.parse(readFileSync(pathOf('streams-v1.json'), 'utf8'));
const messages = ['messages-v1.jsonl', 'released-volumes-v1.jsonl', 'holds-v1.jsonl']
  .flatMap((file) => readFileSync(pathOf(file), 'utf8').trim().split('\n'))
  .map((line) => JSON.parse(line));
const under = (prefix) => messages.filter(({ subject }) => subject.startsWith(`tenure.${prefix}`));
const subjects = new Subjects('tenure');
const config = registry.loadConfig({ env: {}, file: pathOf('config-v1.yaml') });
const kinds = registry.watchPlan(config).map(({ kind }) => kind);

let nats, session;
beforeAll(async () => {
  nats = await startNats();
  session = await BusSession.open(parseBusAddress(nats.url), 'tenure', 'test');
  for (const stream of streams) await session.manager.streams.add(stream);
  await session.manager.consumers.add('tenure_events', consumer);
  for (const { subject, headers, body } of messages) {
    const fresh = body.expiresAt ? { ...body, expiresAt: Date.now() + 600_000 } : body;
    await session.publish(subject, JSON.stringify(fresh), headers);
  }
  // An upgraded service takes over the streams before it reads them.
  await ensureStreams(session, 1);
});
afterAll(async () => {
  await session?.close();
  await nats?.close();
});

it('reads a configuration file', () => {
  expect(config).toMatchObject({
    services: { 'pv-label': { mode: 'enforce' } },
    watch: { relistInterval: 5_400_000 },
    limits: { externalDeletions: { count: 20, per: 300_000 } },
  });
});

it('has a sample event of every watched kind', () => {
  const sampled = under('events').map(({ body }) => body.type);
  expect(sampled).toEqual(expect.arrayContaining(kinds.map(({ token }) => `dev.tenure.${token}.updated.v1`)));
});

it.each(under('events').map((message) => [message.body.type, message]))('reads %s', (type, { subject, body }) => {
  const kind = kinds.find(({ token }) => token === subjects.kindToken(subject));
  const { event } = decodeEvent(subjects, kind, subject, Buffer.from(JSON.stringify(body)));
  expect(event.why).toBe(body.data?.why);
  expect(event.type).toBe(type.split('.')[3]);
  expect(event.object ?? event).toMatchObject(body.data ?? {});
});

it('takes over a consumer with its backlog', async () => {
  const durable = await Durable.open(session, 'pv-label', Volumes);
  expect(durable.name).toBe(consumer.durable_name);
  expect(await durable.lag()).toBe(under('events.persistentvolume.').length);
});

it('learns from the headers which objects the stream holds', async () => {
  const index = await StreamIndex.open(session, { signal: session.signal, onIntrusion() {} });
  const living = under('events').filter(({ body }) => /\.(updated|malformed)\./.test(body.type));
  expect(kinds.flatMap((kind) => index.living(kind)).sort()).toEqual(living.map(({ subject }) => subject).sort());
  for (const { subject, body } of living) expect(index.entry(subject).uid).toBe(body.data.uid ?? '');
});

it('reads findings and replicas', async () => {
  const { findings, replicas } = await readStatus(session, registry);
  const stored = under('state.findings').flatMap(({ body }) => body.value?.findings ?? []);
  expect(stored.length).toBeGreaterThan(1);
  expect(new Set(findings)).toEqual(new Set(stored));
  expect(replicas).toEqual(under('state.replicas').map(({ body }) => body.value));
});

it("reads the guards' counts", async () => {
  const table = await Table.open(session, 'guards.finalizer', tallySchema);
  expect(table.get('external-deletions')).toEqual(under('state.guards.finalizer.external')[0].body.value);
});

it('reads audit records', async () => {
  expect(await readAudit(session)).toEqual({ records: under('audit').map(({ body }) => body), unreadable: 0 });
});

it("reads the ledger's ConfigMaps", () => {
  const { ledger, followed } = JSON.parse(readFileSync(pathOf('ledger-v1.json'), 'utf8'));
  const [id] = Object.keys(followed);
  expect(readPage({ data: ledger })).toEqual({
    entries: new Map([[id, JSON.parse(ledger[id])]]),
    dropped: JSON.parse(ledger.dropped),
    unreadable: 0,
  });
  const { object } = JSON.parse(followed[id]);
  expect(Holds.schema.parse(object)).toEqual(object);
});

it('knows its own cluster from another', async () => {
  await bindToCluster(session, { uid: under('state.cluster')[0].body.uid });
  await expect(bindToCluster(session, { uid: 'another' })).rejects.toThrow('belong to another cluster');
});

it('shows the history of an installation that has no timeline, and says so', async () => {
  const { stdout } = await cli(['history', '--nats', nats.url, '-n', 'nowhere']);
  expect(stdout).toMatch(/Repairs are on record since 2[^]*keeps no record of findings/);
});

it('reads a timeline, and the fields that came with it', async () => {
  const sample = JSON.parse(readFileSync(pathOf('timeline-v1.json'), 'utf8').replace(/"tenure([._])/g, '"later$1'));
  const bodies = (of: string) => sample.messages.flatMap(({ subject, body }) => (subject.includes(of) ? body : []));
  const later = await BusSession.open(parseBusAddress(nats.url), 'later', 'test');
  try {
    await later.manager.streams.add(sample.stream);
    await ensureStreams(later, 1);
    await ensureTimeline(later, 1);
    for (const { subject, body } of sample.messages) await later.publish(subject, JSON.stringify(body));
    expect(await Timeline.read(later)).toEqual({ records: bodies('.timeline.'), unreadable: 0 });
    // The sample keeps its findings' Tenants in a map beside them. Reading moves each Tenant to its finding.
    const [
      {
        value: { tenants, ...stored },
      },
    ] = bodies('.findings.');
    expect(tenants).toEqual({ 'NamespaceStuck Namespace pr-22': 'acme' });
    expect(await FindingStore.read(later, 'namespace')).toEqual([
      { ...stored, findings: [{ ...stored.findings[0], tenant: 'acme' }] },
    ]);
    expect(await readAudit(later)).toEqual({ records: bodies('.audit.'), unreadable: 0 });
    expect((await readStatus(later, registry)).replicas).toEqual(bodies('.replicas.').map(({ value }) => value));
  } finally {
    await later.close();
  }
});
