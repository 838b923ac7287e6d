import { BusSession, ensureStreams, parseBusAddress } from '@tenure/bus';
import { FindingStore } from '@tenure/findings';
import { entryId, findingOf, LEDGER_GAPS_KEY, ledgerShards, ledgerTable } from '@tenure/ledger';
import { cli, namespace, step, uniqueName, useSandbox } from '../support';

const sandbox = useSandbox({ crds: false, controllers: false });
const ago = (hours: number) => new Date(Date.now() - hours * 3_600_000).toISOString();

const leak = (home: string, name: string, fields = {}) => ({
  ...{ version: 1, id: entryId(`${home}/${name}`, 'f'), goneAt: ago(1), recordedAt: ago(1), updatedAt: ago(1) },
  ...{ state: 'confirmed', why: 'Its controller was gone.', things: [`bucket ${home}-${name}`] },
  object: { apiVersion: 's3.example.com/v1', kind: 'Bucket', namespace: home, name },
  ...{ resource: 'buckets.s3.example.com', finalizer: 'f', namespace: home, tenant: 'acme' },
  ...fields,
});

async function write(place, ...entries) {
  const shards = ledgerShards(place);
  for (const each of entries)
    await shards.write(sandbox.client, shards.nameFor(each.id), { [each.id]: JSON.stringify(each) }, { exists: false });
}

const saying = (code: number, text: string) => ({
  code,
  [code === 2 ? 'stderr' : 'stdout']: expect.stringContaining(text),
});

it.concurrent("reads and closes the entries of the chart's installation with only a kubeconfig", async () => {
  const place = { namespace: uniqueName('tenure'), prefix: 'prod' };
  const data = { 'tenure.yaml': 'bus: { prefix: prod }', 'on-call.json': '{}' };
  const settings = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { namespace: place.namespace, name: 'tenure' },
    data,
  };
  await sandbox.apply(namespace(place.namespace), settings, namespace('preview-3'));
  const account = await sandbox.serviceAccount();
  const tenure = (...args: string[]) =>
    sandbox.cli([...args, '--installation', place.namespace], { env: { KUBECONFIG: account.kubeconfig } });
  const admin = (...args: string[]) => sandbox.cli([...args, '--installation', place.namespace]);
  const rights = (...verbs: string[]) => [
    { resources: ['configmaps'], resourceNames: ['tenure'], verbs: ['get'] },
    ...verbs.map((verb) => ({ resources: ['configmaps'], resourceNames: ledgerShards(place).names, verbs: [verb] })),
  ];
  const [media, logs, earlier] = [
    leak('preview-1', 'media'),
    leak('preview-2', 'logs', { tenant: 'globex', state: 'unconfirmed', goneAt: ago(240), things: ['=1+1'] }),
    leak('preview-3', 'cache'),
  ];

  await step('a ledger that may not be read is no all-clear', async () => {
    await account.grant(rights(), place.namespace);
    expect(await tenure('leaks')).toMatchObject({ ...saying(2, 'onCall.reader.subjects'), stdout: '' });
    await account.grant(rights('get'), place.namespace);
    expect(await tenure('leaks')).toMatchObject(saying(0, 'Tenure has written no ledger'));
  });

  await write(place, media, logs, earlier);
  await step('leaks lists them, and doctor and explain know of them', async () => {
    const [recent, csv, refused, doctor, gone, again] = await Promise.all([
      tenure('leaks', '--since', '7d', '-o', 'json'),
      tenure('leaks', '--tenant', 'globex', '-o', 'csv'),
      tenure('dismiss', '--all'),
      admin('doctor'),
      admin('explain', 'preview-1'),
      admin('explain', 'preview-3'),
    ]);
    const ids = JSON.parse(recent.stdout).leaks.map(({ id }) => id);
    expect([recent.code, ids.sort()]).toEqual([1, [media.id, earlier.id].sort()]);
    expect(csv.stdout.trim().split('\n').slice(1)).toEqual([
      expect.stringContaining(`"${logs.id}","unconfirmed","'=1+1","globex","preview-2"`),
    ]);
    expect(refused).toMatchObject(saying(2, 'onCall.dismisser.subjects'));
    expect(doctor).toMatchObject({
      code: 0,
      stdout: 'No findings. The ledger has 3 open leaks: run "tenure leaks".\n',
    });
    expect(gone).toMatchObject({ ...saying(1, 'bucket preview-1-media is left'), stderr: '' });
    expect(again).toMatchObject(saying(0, 'from an earlier namespace of the same name'));
  });

  await step('dismiss closes one entry, and keeps its note', async () => {
    await account.grant(rights('get', 'patch'), place.namespace);
    const dismiss = ['dismiss', 'bucket/media', '-n', 'preview-1', '--note'];
    expect(await tenure(...dismiss, 'x'.repeat(501))).toMatchObject(saying(2, 'at most 500'));
    expect(JSON.parse((await tenure(...dismiss, 'kept', '-o', 'json')).stdout)).toMatchObject({
      dismissed: [{ reason: 'ExternalResourceLeft', object: media.object }],
    });
    const { leaks } = JSON.parse((await tenure('leaks', '--all', '-o', 'json')).stdout);
    expect(leaks).toMatchObject([
      { closed: null },
      { closed: null },
      { id: media.id, closed: { how: 'dismissed', note: 'kept' } },
    ]);
  });
});

it.concurrent('gives no all-clear without a ledger, or with one that it cannot read whole', async () => {
  const place = { namespace: uniqueName('trial'), prefix: 'tenure' };
  await sandbox.apply(namespace(place.namespace));
  const leaks = () => sandbox.cli(['leaks'], { env: { TENURE_NAMESPACE: place.namespace } });
  expect(await leaks()).toMatchObject({ ...saying(2, 'it is not known what has leaked'), stdout: '' });
  await write(place, leak('a', 'b', { version: 2 }));
  expect(await leaks()).toMatchObject(saying(3, 'this version cannot read them'));
});

it.concurrent('uses the working copy with --nats, and closes the stored finding at once', async () => {
  const session = await BusSession.open(parseBusAddress(sandbox.nats.url), 'tenure', 'test');
  sandbox.defer(() => session.close());
  await ensureStreams(session, 1);
  const [first, second, untold] = [leak('pr-1', 'a'), leak('pr-1', 'a', { id: 'f'.repeat(16) }), leak('pr-2', 'b')];
  const table = await ledgerTable(session);
  for (const each of [first, second, untold]) await table.put(each.id, each);
  const telemetry = { metrics: { gauge() {} }, log: { warn() {} } };
  const store = await FindingStore.open(
    session,
    'finalizer',
    { bus: { replicas: 1 }, silence: [], severities: [] },
    telemetry,
  );
  // The second finding has no entry, like one that version 0.1.0 stored.
  await store.put('key', { findings: [findingOf([first, second]), findingOf([leak('pr-3', 'c')])], unchecked: [] });
  const tenure = (...args: string[]) => cli(args, { env: { NATS_URL: sandbox.nats.url } });
  const stored = async () =>
    (await FindingStore.read(session, 'finalizer')).flatMap(({ findings }) =>
      findings.map(({ object }) => object.name),
    );

  const [history, summary] = await Promise.all([tenure('history', '-n', 'pr-2'), tenure('history', '--summary')]);
  expect(history.stdout).toMatch(/left +ExternalResourceLeft +Bucket pr-2\/b .*bucket pr-2-b is left/);
  expect(summary.stdout).toMatch(/^acme +0 +0 +0 +- +3 +3$/m);

  await tenure('dismiss', second.id.slice(0, 8));
  expect(await stored()).toEqual(['a', 'c']);
  await tenure('dismiss', 'Bucket/a', '-n', 'pr-1');
  expect(await stored()).toEqual(['c']);
  expect(JSON.parse((await tenure('dismiss', '--all', '-o', 'json')).stdout)).toMatchObject({
    dismissed: [{ object: { name: 'c' }, since: expect.any(String) }, { object: { name: 'b' } }],
  });
  expect(await stored()).toEqual([]);
  await store.put(LEDGER_GAPS_KEY, { findings: [], unchecked: [{ what: 'leaks of buckets', why: 'forbidden' }] });
  expect(await tenure('leaks')).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/no replica of finalizer is ready[^]*leaks of buckets: forbidden/),
  });
});
