import { pause } from '@tenure/async';
import { guardedWrite } from '@tenure/controller';
import { Tenants, Volumes } from '@tenure/events';
import {
  cli,
  eventually,
  followRemedy,
  namespace,
  openEvents,
  readRemedy,
  tenant,
  TENANT_LABEL,
  uniqueName,
  useSandbox,
  volume,
} from '../support';

// These tests show what the controller library does for every service. They use pv-label, the simplest one.
const sandbox = useSandbox();
const services = ['watcher', 'pv-label'] as const;
const together = { services, oneProcess: true };

beforeAll(async () => {
  const [owner] = await sandbox.apply(tenant('acme'));
  const [home] = await sandbox.apply(namespace('shop', { tenant: owner }));
  // A volume of the same second as its namespace costs more requests.
  await eventually(() => Date.now() >= Date.parse(home.metadata.creationTimestamp) + 1000);
});

const made = [];
afterEach(() => Promise.all(made.splice(0).map((each) => sandbox.patch(each, { spec: { claimRef: null } }))));

/** Resolves once the volume binder has written its phase, so that nothing else will write it. */
async function newVolume(extras = {}) {
  const name = uniqueName('pv');
  const [data] = await sandbox.apply(volume(name, { claim: { namespace: 'shop', name }, ...extras }));
  made.push(data);
  await eventually(async () => (await sandbox.read(data)).status.phase === 'Available');
  return data;
}

const labelOf = async (data) => (await sandbox.read(data)).metadata.labels?.[TENANT_LABEL];
const labelled = (data, options = undefined) =>
  eventually(async () => expect(await labelOf(data)).toBe('acme'), options);
const reasonsFor = async (tenure, data) =>
  (await tenure.findings({ name: data.metadata.name })).map(({ reason }) => reason).sort();
const reports = (tenure, data, reasons) =>
  eventually(async () => expect(await reasonsFor(tenure, data)).toEqual(reasons));
const history = async (tenure, ...args) =>
  JSON.parse((await cli(['history', ...tenure.busArgs, '-o', 'json', ...args])).stdout).records;
const eventsAbout = async (data) =>
  (await sandbox.client.list({ apiVersion: 'events.k8s.io/v1', plural: 'events' })).filter(
    ({ regarding }) => regarding.uid === data.metadata.uid,
  );

it('observes without a single write, showing the change, until one service is trusted to enforce', async () => {
  const earlierWrites = sandbox.writes().length;
  const data = await newVolume();
  await sandbox.withTenure({ ...together, mode: 'observe' }, async (tenure) => {
    await reports(tenure, data, ['VolumeUnlabelled']);
    expect(await tenure.findings()).toMatchObject([
      { changes: [{ verb: 'patch', patch: { metadata: { labels: { [TENANT_LABEL]: 'acme' } } } }] },
    ]);
    await eventually(async () =>
      expect((await cli(['status', ...tenure.busArgs])).stdout).toMatch(
        /pv-label +1\/1 +observe +0[^]*VolumeUnlabelled[^]*kubectl label/,
      ),
    );
    // Other tests read the status in their own process, which must give what the command prints.
    const printed = JSON.parse((await cli(['status', ...tenure.busArgs, '-o', 'json'])).stdout);
    const read = await tenure.status();
    expect(Object.keys(printed)).toEqual([...Object.keys(read), 'cluster', 'generatedAt']);
    expect(printed.findings).toEqual(read.findings.map((each) => ({ ...each, id: expect.any(String) })));
    expect(sandbox.writes().slice(earlierWrites)).toEqual([]);

    // The volume's message has been acknowledged, so only a resync can find the volume.
    await tenure.add(['pv-label'], {
      config: { bus: { prefix: tenure.prefix }, services: { 'pv-label': { mode: 'enforce' } } },
    });
    await labelled(data);
    await reports(tenure, data, []);
  });
});

it('ties a repair to one trace across processes, and to its log lines, audit records and Event', async () => {
  const receiver = await sandbox.startSpanReceiver();
  await sandbox.withTenure({ services, env: receiver.env }, async (tenure) => {
    const data = await newVolume();
    await labelled(data);
    const line = await eventually(() => tenure.logs().find(({ msg }) => msg === 'volume labelled') ?? false);
    const ancestry = (span) =>
      span
        ? [
            ...ancestry(receiver.spans.find(({ spanId }) => spanId === span.parentSpanId)),
            `${span.service} ${span.name}`,
          ]
        : [];
    await eventually(() =>
      expect(ancestry(receiver.trace(line.trace_id).findLast(({ name }) => name === 'patch PersistentVolume'))).toEqual(
        [
          'tenure-watcher PersistentVolume created',
          'tenure-pv-label process PersistentVolume',
          'tenure-pv-label repair VolumeUnlabelled',
          'tenure-pv-label patch PersistentVolume',
        ],
      ),
    );
    expect(receiver.trace(line.trace_id).find(({ kind }) => kind === 'consumer').attributes).toMatchObject({
      'messaging.system': 'nats',
      'messaging.operation.type': 'process',
    });

    await eventually(async () =>
      expect((await history(tenure, data.metadata.name)).slice(-2)).toMatchObject([
        {
          outcome: 'intended',
          traceId: line.trace_id,
          evidence: { owner: { name: 'acme' } },
          change: { verb: 'patch' },
        },
        { outcome: 'applied', traceId: line.trace_id, id: line.audit },
      ]),
    );
    expect((await cli(['history', ...tenure.busArgs])).stdout).toMatch(
      /applied +VolumeUnlabelled +PersistentVolume pv-\w+ +volume labelled/,
    );
    expect(await history(tenure, 'another-name')).toEqual([]);
    await eventually(async () =>
      expect(await eventsAbout(data)).toMatchObject([{ type: 'Normal', reason: 'VolumeUnlabelled' }]),
    );
  });
});

it("keeps a repair in its event's trace through several retries", async () => {
  const receiver = await sandbox.startSpanReceiver();
  let refusals = 2;
  const proxy = await sandbox.startProxy(({ method, path }) =>
    method === 'PATCH' && path.includes('/persistentvolumes/') && refusals-- > 0 ? { status: 500 } : undefined,
  );
  await sandbox.withTenure({ ...together, env: receiver.env, kubeconfig: proxy.kubeconfig }, async (tenure) => {
    await labelled(await newVolume());
    const line = await eventually(() => tenure.logs().find(({ msg }) => msg === 'volume labelled') ?? false);
    await eventually(() =>
      expect(receiver.trace(line.trace_id).map(({ name }) => name)).toContain('PersistentVolume created'),
    );
    const outcomes = tenure
      .logs()
      .flatMap(({ audit, outcome }) => (audit === line.audit && outcome !== 'conflict' ? outcome : []));
    expect(outcomes).toEqual(['intended', 'failed', 'applied']);
  });
});

it('looks at the object when a reply is lost, and records what happened or that it is unknown', async () => {
  const [seen, unseen, unsent] = [await newVolume(), await newVolume(), await newVolume()];
  const patched = new Set<string>();
  const proxy = await sandbox.startProxy(({ method, path }) => {
    const data = [seen, unseen, unsent].find(({ metadata }) => path.endsWith(`/persistentvolumes/${metadata.name}`));
    if (data === unseen && patched.has(path)) return { status: 503 };
    if (!data || method !== 'PATCH' || patched.has(path)) return undefined;
    patched.add(path);
    return data === unsent ? 'reset' : 'lose-reply';
  });
  await sandbox.withTenure({ ...together, kubeconfig: proxy.kubeconfig }, async (tenure) => {
    for (const data of [seen, unseen, unsent]) await labelled(data);
    const about = (data) => tenure.logs().filter(({ audit, object }) => audit && object.name === data.metadata.name);
    const outcomes = (data) =>
      about(data).flatMap(({ audit, outcome }) => (audit === about(data)[0].audit ? outcome : []));
    await eventually(() => {
      expect([seen, unseen, unsent].map(outcomes)).toEqual([
        ['intended', 'applied'],
        ['intended', 'unknown'],
        ['intended', 'unknown', 'applied'],
      ]);
      expect(about(seen)[1].evidence.lostReply).toContain('connection reset');
    });
    expect(await history(tenure, unseen.metadata.name)).toContainEqual(expect.objectContaining({ outcome: 'unknown' }));
  });
});

it('never repairs an ignored object, and hides a silenced finding', async () => {
  const ignored = await newVolume({ annotations: { 'tenure.dev/ignore': 'true' } });
  const [accepted, other] = [
    await newVolume({ labels: { [TENANT_LABEL]: 'rival' } }),
    await newVolume({ labels: { [TENANT_LABEL]: 'rival' } }),
  ];
  const silence = [{ reason: 'VolumeTenantConflict', object: `${accepted.metadata.name.slice(0, -1)}*` }];
  await sandbox.withTenure({ ...together, config: { silence } }, async (tenure) => {
    await labelled(await newVolume());
    await eventually(async () =>
      expect((await tenure.findings()).map(({ object, severity }) => [object.name, severity])).toEqual([
        [other.metadata.name, 'error'],
        [ignored.metadata.name, 'info'],
      ]),
    );
    expect(await labelOf(ignored)).toBeUndefined();
    await eventually(async () =>
      expect(await eventsAbout(other)).toMatchObject([{ type: 'Warning', reason: 'VolumeTenantConflict' }]),
    );

    await sandbox.patch(ignored, { metadata: { annotations: null } });
    await labelled(ignored);
  });
});

it('pauses a change that was undone three times, across a restart, and no other', async () => {
  const data = await newVolume();
  await sandbox.withTenure({ services }, async (tenure) => {
    const undo = () =>
      sandbox.patch(
        data,
        { metadata: { labels: { [TENANT_LABEL]: null, 'undone-at': String(Date.now()) } } },
        { fieldManager: 'gitops' },
      );
    for (let times = 1; times <= 3; times++) {
      await eventually(
        async () => (await history(tenure)).filter(({ outcome }) => outcome === 'applied').length === times,
      );
      if (times === 3) await tenure.service('pv-label').restart();
      await undo();
    }
    await reports(tenure, data, ['RepairContested', 'VolumeUnlabelled']);
    expect((await tenure.findings({ reason: 'RepairContested' }))[0].message).toContain('"gitops"');
    await labelled(await newVolume());
    expect(await labelOf(data)).toBeUndefined();

    await followRemedy(sandbox, 'RepairContested', (await tenure.findings({ reason: 'RepairContested' }))[0]);
    await reports(tenure, data, ['VolumeUnlabelled']);
  });
});

it('decides a write again that a 429 has held up', async () => {
  const [data, other] = [await newVolume(), await newVolume()];
  let refusals = 1;
  const proxy = await sandbox.startProxy(() =>
    refusals-- > 0 ? { status: 429, headers: { 'retry-after': '3' } } : undefined,
  );
  const client = sandbox.clientFor(proxy.kubeconfig);
  const label = async (of, decidedAt) => {
    const change = {
      verb: 'patch',
      kind: Volumes,
      object: Volumes.project(await sandbox.read(of)),
      patch: { metadata: { labels: { a: 'b' } } },
    };
    return guardedWrite(client, change, { decidedAt });
  };
  const decidedAt = performance.now();
  await expect(label(other, decidedAt)).rejects.toMatchObject({ reason: 'Throttled' });
  await expect(label(data, decidedAt)).rejects.toMatchObject({ errorClass: 'Conflict' });
  expect(proxy.requests).toHaveLength(1);
  expect((await label(data, performance.now())).metadata.labels).toEqual({ a: 'b' });
});

it('writes nothing when the confirming read is refused, and names the missing right', async () => {
  const account = await sandbox.serviceAccount([{ resources: ['persistentvolumes'], verbs: ['get', 'patch'] }]);
  const data = await newVolume();
  await sandbox.withTenure({ services: ['watcher'] }, async (tenure) => {
    await tenure.add(['pv-label'], { kubeconfig: account.kubeconfig });
    await reports(tenure, data, ['InspectionFailed']);
    expect((await tenure.findings())[0].message).toContain('cannot get resource "namespaces"');
    expect(await labelOf(data)).toBeUndefined();

    readRemedy('InspectionFailed', (await tenure.findings())[0], /Grant Tenure the right/);
    await account.grant([{ resources: ['persistentvolumes', 'namespaces', 'tenants'], verbs: ['get', 'patch'] }]);
    // Tenure would try again within a minute. A change of the volume saves that wait.
    await sandbox.patch(data, { spec: { claimRef: { name: 'renamed' } } });
    await reports(tenure, data, []);
  });
});

it('quotes a refusal, whatever its status code, while other volumes are repaired', async () => {
  const review = ({ userInfo, object }) =>
    object.metadata.labels?.[TENANT_LABEL] && userInfo ? { code: 404, message: 'frozen \u001b[2Jtoday' } : undefined;
  const webhook = await sandbox.startWebhook({
    resources: ['persistentvolumes'],
    objectSelector: { matchLabels: { guarded: 'yes' } },
    review,
  });
  const refused = await newVolume({ labels: { guarded: 'yes' } });
  await sandbox.withTenure({ ...together }, async (tenure) => {
    await reports(tenure, refused, ['RepairFailed', 'VolumeUnlabelled']);
    await labelled(await newVolume());
    const { stdout } = await cli(['status', ...tenure.busArgs]);
    expect(stdout).toContain('frozen \\x1b[2Jtoday');
    expect(sandbox.writes({ name: refused.metadata.name, verb: 'patch', code: 404 }).length).toBeLessThanOrEqual(2);

    readRemedy(
      'RepairFailed',
      (await tenure.findings({ reason: 'RepairFailed' }))[0],
      /that refused the request to allow it/,
    );
    await webhook.stop();
    await sandbox.patch(refused, { spec: { claimRef: { name: 'renamed' } } });
    await reports(tenure, refused, []);
  });
});

it('decides again after a conflict, and so keeps a label that someone set meanwhile', async () => {
  const data = await newVolume();
  const proxy = await sandbox.startProxy(async ({ method, path }) => {
    if (method === 'PATCH' && path.endsWith(data.metadata.name))
      await sandbox.patch(data, { metadata: { labels: { [TENANT_LABEL]: 'rival' } } });
  });
  await sandbox.withTenure({ ...together, kubeconfig: proxy.kubeconfig }, (tenure) =>
    reports(tenure, data, ['VolumeTenantConflict']),
  );
  expect(await labelOf(data)).toBe('rival');
  expect(sandbox.writes({ name: data.metadata.name, verb: 'patch' }).map(({ code }) => code)).toEqual([422]);
});

it('takes an index into a list that has shrunk for a conflict, and a patch that is simply wrong for an error', async () => {
  const [held] = await sandbox.apply(tenant(uniqueName(), { finalizers: ['example.com/a', 'example.com/b'] }));
  const removeSecond = (raw) => {
    const patch = [{ op: 'remove', path: '/metadata/finalizers/1' }];
    return guardedWrite(sandbox.client, { verb: 'patch', kind: Tenants, object: Tenants.project(raw), patch }, {});
  };
  const shrunk = await sandbox.patch(held, { metadata: { finalizers: ['example.com/b'] } });
  await expect(removeSecond(held)).rejects.toMatchObject({ errorClass: 'Conflict' });
  await expect(removeSecond(shrunk)).rejects.toMatchObject({ errorClass: 'Terminal' });
});

it('reports a malformed message, which blocks nothing, until the watcher has replaced it', async () => {
  await sandbox.withTenure({ ...together }, async (tenure) => {
    const events = await openEvents(sandbox, tenure.prefix);
    await events.publish('persistentvolume.object.junk', '{"half');
    await labelled(await newVolume());
    const lines = () => tenure.logs().flatMap(({ reason, msg }) => (reason === 'MessageMalformed' ? msg : []));
    await eventually(() => expect(lines()).toEqual(['finding opened', 'finding closed']));
    readRemedy(
      'MessageMalformed',
      tenure.logs().find(({ reason }) => reason === 'MessageMalformed'),
      /automatically replaces/,
    );
  });
});

it('reports an object that it cannot read, and goes on with the others', async () => {
  const loose = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const crd = await sandbox.read({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'tenants.capsule.clastix.io' },
  });
  await sandbox.patch(crd, {
    spec: { versions: crd.spec.versions.map((version) => ({ ...version, schema: { openAPIV3Schema: loose } })) },
  });
  const [broken] = await eventually(() => sandbox.apply(tenant('broken', { status: { namespaces: 'not a list' } })));
  await sandbox.withTenure({ ...together }, async (tenure) => {
    await reports(tenure, broken, ['ObjectMalformed']);
    await labelled(await newVolume());
    await followRemedy(sandbox, 'ObjectMalformed', (await tenure.findings({ name: 'broken' }))[0]);
    await sandbox.setStatus(broken, { namespaces: [] });
    await reports(tenure, broken, []);
  });
});

it('reaches the same findings after NATS loses everything, with no restart, and says why it was not ready', async () => {
  const nats = await sandbox.startNats();
  const conflicted = await newVolume({ labels: { [TENANT_LABEL]: 'rival' } });
  await sandbox.withTenure({ services, nats: nats.url }, async (tenure) => {
    await reports(tenure, conflicted, ['VolumeTenantConflict']);
    await nats.kill();
    const data = await newVolume();
    const child = tenure.service('pv-label');
    await eventually(async () =>
      expect(await child.get('/readyz')).toEqual({
        status: 503,
        body: expect.stringMatching(/cannot reach NATS.*refused/),
      }),
    );
    expect((await child.get('/healthz')).status).toBe(200);
    await nats.restart({ emptyStore: true });
    await labelled(data);
    await reports(tenure, conflicted, ['VolumeTenantConflict']);
    expect(child.logs().flatMap(({ msg }) => (msg.startsWith('NATS') ? msg : []))).toEqual([
      'NATS unavailable, retrying',
      'NATS available',
    ]);
  });
});

it('shares a backlog among replicas, writes each volume once, and then republishes nothing on a restart', async () => {
  const volumes = await Promise.all(Array.from({ length: 60 }, () => newVolume()));
  await sandbox.withTenure({ services: [...services, 'pv-label'] }, async (tenure) => {
    await Promise.all(volumes.map((data) => labelled(data)));
    const names = volumes.map(({ metadata }) => metadata.name);
    await eventually(() => expect(sandbox.writes({ name: names, code: 200 })).toHaveLength(60));

    const events = await openEvents(sandbox, tenure.prefix);
    for (const name of names)
      await eventually(async () => (await events.last(`persistentvolume.object.${name}`)).data.tenantLabel === 'acme');
    const sequence = await events.lastSequence();
    await tenure.service('watcher').stop();
    await tenure.service('watcher').start();
    expect(await events.lastSequence()).toBe(sequence);
  });
});

it('drains a backlog within the configured concurrency and request rate', async () => {
  const volumes = await Promise.all(Array.from({ length: 24 }, () => newVolume()));
  const patches = [];
  const proxy = await sandbox.startProxy(async ({ method, path }) => {
    if (method !== 'PATCH' || !path.includes('/persistentvolumes/')) return;
    patches.push({ at: performance.now(), open: proxy.open().filter((each) => each.method === 'PATCH').length });
    await pause(100);
  });
  const config = { limits: { concurrency: 2, requestsPerSecond: 8 } };
  await sandbox.withTenure({ services: ['watcher'] }, async (tenure) => {
    await tenure.add(['pv-label'], {
      kubeconfig: proxy.kubeconfig,
      config: { ...config, bus: { prefix: tenure.prefix } },
    });
    await Promise.all(volumes.map((data) => labelled(data)));
  });
  expect(Math.max(...patches.map(({ open }) => open))).toBeLessThanOrEqual(2);
  // The first two patches may have been long on their way. Eight more may go at once, and the other fourteen take 1.75 s.
  // With no limit on the rate, all would take 1.2 s.
  expect(patches.at(-1).at - patches[0].at).toBeGreaterThan(1700);
});
