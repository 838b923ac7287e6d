import { pause } from '@tenure/async';
import {
  condition,
  eventually,
  followRemedy,
  namespace,
  TEMPORAL_FINALIZER,
  temporalNamespace,
  temporalSchedule,
  uniqueName,
  useSandbox,
} from '../support';
import { selfSigned } from '../support/certificate';
import { commandsIn, paste } from '../support/remedies';
import { BLOCKED, FORCE, leftRecords, PROVISIONED, SHARED_NAMESPACE, useTemporal } from '../support/temporal';

const sandbox = useSandbox({ temporal: true });
const temporal = useTemporal(sandbox, 125);
const { site, gone, blocked } = temporal;
const OTHER = 'example.com/backup';
let tenure;
let receiver;

beforeAll(async () => {
  receiver = await sandbox.startSpanReceiver();
  // Every blocked deletion is overdue at once, which is still no reason to let it go.
  const config = { ...temporal.config, stuckAfter: '0s' };
  tenure = await sandbox.startTenure({ services: ['watcher', 'finalizer'], config, env: receiver.env });
});

const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`;
const spansAbout = (object, name) =>
  receiver.spans.filter((span) => span.name.startsWith(name) && span.attributes['tenure.key'] === keyOf(object));
const setFinalizers = (object, finalizers) => sandbox.patch(object, { metadata: { finalizers } });
const force = (object) => sandbox.patch(object, { metadata: { annotations: FORCE } });
const finalizersOf = async (object) => (await sandbox.read(object)).metadata.finalizers ?? [];

/** Waits until all three reconcilers of the object's kind have dealt with an event of it, such as `deleted`. */
const handled = (object, event) =>
  eventually(() => {
    const traces = spansAbout(object, `${object.kind} ${event}`).map(({ traceId }) => traceId);
    const runs = spansAbout(object, 'process ').filter((span) =>
      [span, ...span.links].some(({ traceId }) => traces.includes(traceId)),
    );
    return runs.length >= 3;
  });

/** What was recorded as left behind, once the object's tombstone has been seen too. */
async function leftAfter(object) {
  await gone(object);
  await handled(object, 'deleted');
  return leftRecords(tenure, object);
}

const findingsOn = ({ kind, metadata: { namespace, name } }) => tenure.findings({ kind, namespace, name });
const findingOn = (object, reason) =>
  eventually(async () => (await findingsOn(object)).find((each) => each.reason === reason) ?? false);
const cleared = (object) => eventually(async () => expect(await findingsOn(object)).toEqual([]));
const busEnv = () => ({ NATS_URL: sandbox.nats.url, TENURE_BUS_PREFIX: tenure.prefix });
const setReady = (cluster, ready) => sandbox.setStatus(cluster, { conditions: [condition('Ready', ready, 'Changed')] });

/** Runs `act` once, while Tenure waits for the answer to its first call of `method`. */
function during(proxy, method, act) {
  proxy.intercept = async (called) => {
    if (called !== method) return;
    proxy.intercept = undefined;
    await act();
  };
}

/** An object, and a provisioned twin of it in another Kubernetes namespace. */
async function twins(kind, extras) {
  const [{ stage, deletions, home, parent }, elsewhere] = [await site(), await site(null)];
  const { object, name, exists } = await stage(kind, PROVISIONED);
  await sandbox.apply(parent);
  await sandbox.patch(parent, { spec: { clusterRef: { namespace: home } } });
  const manifest =
    kind === 'TemporalSchedule'
      ? temporalSchedule(elsewhere.home, name, {
          temporalNamespace: { namespace: home, name: SHARED_NAMESPACE },
          ...PROVISIONED,
          ...extras,
        })
      : temporalNamespace(elsewhere.home, name, {
          cluster: { namespace: home, name: 'prod' },
          ...PROVISIONED,
          ...extras,
        });
  const [twin] = await sandbox.apply(manifest);
  return { object, twin, name, exists, deletions };
}

it.concurrent.each([true, false])(
  'makes no call and keeps the name while the server is running a deletion of it (still there: %p)',
  async (onServer) => {
    const { stage, deletions } = await site();
    const { object, name } = await stage('TemporalNamespace', { onServer });
    const end = await temporal.stallDeletion(name);
    await sandbox.remove(object);
    expect(await blocked(object, 'DeletionUnderWay')).toContain('do not use this name again');
    expect(deletions()).toEqual([]);
    await end();
    // A change of the object saves waiting out the backoff.
    await sandbox.setStatus(object, PROVISIONED.status);
    await gone(object);
  },
);

describe.each([
  ['TemporalNamespace', 'namespace'],
  ['TemporalSchedule', 'schedule'],
])('a %s', (kind, noun) => {
  it.concurrent(
    'goes from both servers, in the foreground and with its cluster not Ready, and can return',
    async () => {
      const { stage } = await site();
      const [{ object, name, manifest, exists }, neighbour] = [await stage(kind), await stage(kind)];
      await sandbox.remove(object, { propagationPolicy: 'Foreground' });

      expect(await leftAfter(object)).toEqual([]);
      expect([await exists(), await neighbour.exists()]).toEqual([false, true]);
      const call = receiver.spans.find(
        (span) => span.name === `delete Temporal ${noun}` && span.attributes[`temporal.${noun}`] === name,
      );
      expect(call).toMatchObject({ kind: 'client', service: 'tenure-finalizer', failed: false });
      await eventually(() => {
        const root = receiver.trace(call.traceId).find(({ parentSpanId }) => !parentSpanId);
        expect(`${root.service} ${root.name}`).toMatch(/^tenure-watcher Temporal/);
      });

      await (noun === 'schedule' ? temporal.createSchedule(name) : temporal.register(name));
      const [again] = await sandbox.apply(manifest);
      await eventually(() => spansAbout(again, `${kind} created`).length === 2);
      await sandbox.remove(neighbour.object);
      await gone(neighbour.object);
      expect(await exists()).toBe(true);
    },
  );

  it.concurrent('is released when the server no longer has it', async () => {
    const { object } = await (await site()).stage(kind, { onServer: false });
    await sandbox.remove(object);
    expect(await leftAfter(object)).toEqual([]);
  });

  it.concurrent(
    'is released with no deletion when its cluster is gone, and says what stays until that goes',
    async () => {
      const { stage, deletions } = await site(null);
      const { object, name, exists } = await stage(kind);
      await sandbox.remove(object);
      expect(await leftAfter(object)).toMatchObject([
        {
          level: 'warn',
          message: expect.stringContaining('the server still has'),
          remedy: expect.stringMatching(`^temporal .*delete.*=${name}`),
        },
      ]);
      expect([deletions(), await exists()]).toEqual([[], true]);

      const left = await findingOn(object, 'ExternalResourceLeft');
      await followRemedy(sandbox, 'ExternalResourceLeft', left, { only: /^temporal/, answer: name });
      await cleared(object);
      expect(leftRecords(tenure, object)).toHaveLength(1);
    },
  );

  it.concurrent('is released by force with no deletion, but not while it lives, and can be dismissed', async () => {
    const { stage, deletions } = await site();
    const { object, exists } = await stage(kind, { annotations: FORCE });
    await handled(object, 'created');
    expect(await finalizersOf(object)).toEqual([TEMPORAL_FINALIZER]);
    await sandbox.remove(object);
    expect(await leftAfter(object)).toHaveLength(1);
    const left = await findingOn(object, 'ExternalResourceLeft');
    expect(left.remedy).toMatch(/^Keep the data, and close this finding/);
    await followRemedy(sandbox, 'ExternalResourceLeft', left, { only: /^tenure/, env: busEnv() });
    await cleared(object);
    expect([deletions(), await exists()]).toEqual([[], true]);
  });

  it.concurrent.each(['turns not Ready', 'has an error from the operator'])(
    'is left to the operator on a Ready cluster, until that %s',
    async (event) => {
      const { stage, proxy, cluster, home } = await site({ ready: true });
      const stale = { ...condition('ReconcileError', true, 'Failed'), observedGeneration: 1 };
      const { object, exists } = await stage(kind, { status: { conditions: [stale] } });
      await sandbox.remove(object);
      await handled(object, 'terminating');
      expect([proxy.accepted, sandbox.writes({ namespace: home })]).toEqual([0, []]);

      if (event === 'turns not Ready') await setReady(cluster, false);
      else await sandbox.setStatus(object, { conditions: [{ ...stale, observedGeneration: 2 }] });
      await gone(object);
      expect(await exists()).toBe(false);
    },
  );

  it.concurrent('is not said to be left when the operator deletes it just after a forced release', async () => {
    const { stage, proxy } = await site({ ready: true });
    const { object, name } = await stage(kind, { annotations: FORCE });
    // The operator comes after Tenure has once found the data without its object, and before it looks again.
    const asked = new Set();
    let deletion;
    proxy.intercept = async (method) => {
      if (await sandbox.read(object)) return;
      if (asked.has(method)) await (deletion ??= temporal.deleteAsOperator(kind, name));
      asked.add(method);
    };
    await sandbox.remove(object);
    await eventually(() => deletion ?? false);
    // A later object has been through the wait in which Tenure lets the operator finish.
    const sentinel = await stage(kind, { annotations: FORCE });
    await sandbox.remove(sentinel.object);
    await findingOn(sentinel.object, 'ExternalResourceLeft');
    expect([leftRecords(tenure, object), await findingsOn(object)]).toEqual([[], []]);
  });

  it.concurrent('is kept in an ignored namespace, however late that is annotated', async () => {
    const { stage, proxy, deletions, home } = await site();
    const { object, exists } = await stage(kind);
    const annotations = { 'tenure.dev/ignore': 'true' };
    during(proxy, 'DescribeNamespace', () => sandbox.patch(namespace(home), { metadata: { annotations } }));
    await sandbox.remove(object);
    const blockedBy = await findingOn(object, 'DeletionBlocked');
    const mismatched = await stage(kind, { spec: { allowDeletion: false } });
    expect(await findingOn(mismatched.object, 'FinalizerMismatch')).toMatchObject({ severity: 'info' });
    expect([deletions(), sandbox.writes({ namespace: home, resource: /^temporal/ })]).toEqual([[], []]);

    await followRemedy(sandbox, 'FinalizerMismatch', await findingOn(mismatched.object, 'FinalizerMismatch'));
    await cleared(mismatched.object);
    await followRemedy(sandbox, 'DeletionBlocked', blockedBy, { only: /^tenure release/, answer: 'y' });
    await gone(object);
    expect(await exists()).toBe(true);
  });

  it.concurrent('is protected by a twin that forbids deletion, even while that is being deleted', async () => {
    const { object, twin, exists, deletions } = await twins(kind, {
      spec: { allowDeletion: false },
      finalizers: [OTHER],
    });
    await sandbox.remove(twin);
    await sandbox.remove(object);
    expect(await blocked(object, 'ProtectedByTwin')).toContain(keyOf(twin));
    await followRemedy(sandbox, 'DeletionBlocked', await findingOn(object, 'DeletionBlocked'));
    expect(await leftAfter(object)).toEqual([]);
    expect([deletions(), await exists()]).toEqual([[], true]);
  });

  it.concurrent('is warned about while it shares its data with a live twin', async () => {
    const { object, twin } = await twins(kind, { spec: { allowDeletion: false }, finalizers: [] });
    const warning = await findingOn(object, 'ExternalResourceShared');
    expect([warning.message, await findingsOn(twin)]).toEqual([expect.stringContaining(keyOf(twin)), []]);
    await followRemedy(sandbox, 'ExternalResourceShared', warning);
    await cleared(object);
    expect(await finalizersOf(object)).toEqual([]);
  });

  it.concurrent("is reported when a twin's deletion took its data", async () => {
    const { object, twin, name } = await twins(kind, {});
    await findingOn(twin, 'ExternalResourceShared');
    await temporal.deleteAsOperator(kind, name);
    await sandbox.remove(object);
    await followRemedy(sandbox, 'ExternalResourceMissing', await findingOn(twin, 'ExternalResourceMissing'));
    // The annotation wakes the operator, whose part this is.
    await (noun === 'schedule' ? temporal.createSchedule(name) : temporal.register(name));
    await cleared(twin);
  });

  it.concurrent('stays through an outage, says why once, keeps its other conditions, and then finishes', async () => {
    const { stage, proxy } = await site();
    const ready = condition('Ready', true, 'Created');
    const extras = { status: { conditions: [ready] }, finalizers: [OTHER, TEMPORAL_FINALIZER] };
    const { object, name, exists } = await stage(kind, extras);
    const attempts = [];
    proxy.intercept = () => ({ code: 14, message: `attempt ${attempts.push(performance.now())}` });
    await sandbox.remove(object);

    expect(await blocked(object, 'Unreachable')).toContain('temporal.io/force-delete=true');
    // Only a backoff that the condition's write has not reset grows this long.
    await eventually(() => attempts.length > 3 && attempts.at(-1) - attempts.at(-2) > 1400);
    expect(await temporal.conditionsOf(object)).toMatchObject([ready, { type: BLOCKED }]);
    expect(sandbox.writes({ name })).toMatchObject([{ subresource: 'status' }]);
    const reads = sandbox.requests({ service: 'finalizer', verb: ['get', 'list'], name });
    expect(reads.length).toBeLessThanOrEqual(attempts.length + 1);

    proxy.intercept = undefined;
    await eventually(async () => expect(await temporal.conditionsOf(object)).toEqual([ready]));
    expect([await finalizersOf(object), await exists()]).toEqual([[OTHER], false]);
  });

  it.concurrent('never sends back a finalizer list that has changed under it', async () => {
    const { stage, proxy } = await site();
    const { object, name } = await stage(kind, { finalizers: ['example.com/first', TEMPORAL_FINALIZER, OTHER] });
    during(proxy, 'DescribeNamespace', () => setFinalizers(object, [TEMPORAL_FINALIZER, OTHER]));
    await sandbox.remove(object);
    await eventually(async () => expect(await finalizersOf(object)).toEqual([OTHER]));
    await eventually(() => expect(sandbox.writes({ name }).map(({ code }) => code)).toEqual([409, 200]));
  });

  it.concurrent('loses a finalizer that allowDeletion does not back, live or deleting, and nothing else', async () => {
    const { stage, proxy, deletions } = await site();
    const live = await stage(kind, { spec: { allowDeletion: false }, finalizers: [TEMPORAL_FINALIZER, OTHER] });
    await eventually(async () => expect(await finalizersOf(live.object)).toEqual([OTHER]));
    expect([leftRecords(tenure, live.object), proxy.accepted]).toEqual([[], 0]);

    const { object, exists } = await stage(kind);
    during(proxy, 'DescribeNamespace', () => sandbox.patch(object, { spec: { allowDeletion: false } }));
    await sandbox.remove(object);
    expect(await leftAfter(object)).toMatchObject([{ message: expect.stringContaining('allowDeletion is false') }]);
    expect([deletions(), await exists()]).toEqual([[], true]);
  });

  it.concurrent('is not deleted on the server once it is forced or ignored, however late', async () => {
    const { stage, proxy, deletions } = await site();
    const [forced, ignored] = [await stage(kind), await stage(kind)];
    during(proxy, 'DescribeNamespace', () => force(forced.object));
    await sandbox.remove(forced.object);
    expect(await leftAfter(forced.object)).toHaveLength(1);

    const annotations = { 'tenure.dev/ignore': 'true' };
    during(proxy, 'DescribeNamespace', () => sandbox.patch(ignored.object, { metadata: { annotations } }));
    await sandbox.remove(ignored.object);
    await eventually(async () =>
      expect(await tenure.findings({ name: ignored.name })).toMatchObject([
        { reason: 'DeletionPending', severity: 'info' },
      ]),
    );
    expect([deletions(), await finalizersOf(ignored.object)]).toEqual([[], [TEMPORAL_FINALIZER]]);
  });

  it.concurrent('is left to a twin in another namespace, even a late one, and goes with the last of them', async () => {
    const [{ stage, proxy, deletions, home, parent }, elsewhere] = [await site(), await site(null)];
    const { object, name, exists } = await stage(kind);
    const twin =
      noun === 'schedule'
        ? temporalSchedule(elsewhere.home, name, {
            temporalNamespace: { namespace: home, name: SHARED_NAMESPACE },
            ...PROVISIONED,
          })
        : temporalNamespace(elsewhere.home, name, { cluster: { namespace: home, name: 'prod' } });
    await sandbox.apply(parent);
    await sandbox.patch(parent, { spec: { clusterRef: { namespace: home } } });
    during(proxy, 'DescribeNamespace', () => sandbox.apply(twin));
    await sandbox.remove(object);
    expect(await leftAfter(object)).toEqual([]);
    expect([deletions(), await exists()]).toEqual([[], true]);

    await sandbox.remove(twin);
    await gone(twin);
    expect(await exists()).toBe(false);
  });

  it.concurrent('is deleted in spite of a namesake on another cluster', async () => {
    const [{ stage }, elsewhere] = [await site(), await site()];
    const { object, manifest, exists } = await stage(kind);
    await sandbox.apply(elsewhere.parent, {
      ...manifest,
      metadata: { ...manifest.metadata, namespace: elsewhere.home },
    });
    await sandbox.remove(object);
    await gone(object);
    expect(await exists()).toBe(false);
  });

  it.concurrent('spares a successor that is made while the server is being asked', async () => {
    const { stage, proxy, deletions } = await site();
    const { object, name, manifest, exists } = await stage(kind);
    during(proxy, 'DescribeNamespace', async () => {
      await setFinalizers(object, []);
      await sandbox.apply(manifest);
    });
    await sandbox.remove(object);
    await eventually(() => tenure.logs().some((line) => line.outcome === 'conflict' && line.object.name === name));
    expect([deletions(), await exists(), await finalizersOf(object)]).toEqual([[], true, [TEMPORAL_FINALIZER]]);
  });

  it.concurrent('is blocked by a cluster that was made after its deletion began', async () => {
    const { stage, proxy, cluster } = await site(null);
    const { object, exists } = await stage(kind, { annotations: { 'tenure.dev/ignore': 'true' } });
    await sandbox.remove(object);
    const { deletionTimestamp } = (await sandbox.read(object)).metadata;
    await eventually(() => Date.now() > Date.parse(deletionTimestamp) + 1000);
    await sandbox.apply(cluster);
    await sandbox.patch(object, { metadata: { annotations: null } });
    expect(await blocked(object, 'NewerParent')).toContain('made after this deletion began');
    expect([proxy.accepted, await exists()]).toEqual([0, true]);
  });

  it.concurrent('is reported as left behind when someone else strips its finalizer', async () => {
    const { stage, proxy, deletions } = await site();
    const { object, manifest, exists } = await stage(kind, { annotations: { 'tenure.dev/ignore': 'true' } });
    await exists();
    await sandbox.remove(object);
    await setFinalizers(object, []);
    expect(await leftAfter(object)).toMatchObject([{ remedy: expect.stringContaining(`--address=${proxy.address}`) }]);
    await findingOn(object, 'ExternalResourceLeft');
    await eventually(async () => {
      const events = await sandbox.kubectl(['get', 'events', '-n', object.metadata.namespace, '-o', 'json']);
      const left = JSON.parse(events.stdout).items.filter(({ reason }) => reason === 'ExternalResourceLeft');
      expect(left).toMatchObject([{ type: 'Warning', message: expect.stringContaining('--address=') }]);
    });

    // An object that claims the name ends the matter.
    await sandbox.apply(manifest);
    await cleared(object);
    expect(deletions()).toEqual([]);
  });

  it.concurrent('quotes a permanent refusal, does not loop on it, and yields to force', async () => {
    const refusals = { 7: 'PermissionDenied', 12: 'Unimplemented', 9: 'FailedPrecondition', 3: 'InvalidArgument' };
    const refuse = async ([code, reason]) => {
      const { stage, proxy, deletions } = await site();
      const { object, exists } = await stage(kind);
      await exists();
      // Each event rightly brings one attempt, so the count begins only when both of the object's have been handled.
      await handled(object, 'created');
      proxy.intercept = (method) => (method.startsWith('Delete') ? { code: +code, message: `no: ${code}` } : undefined);
      const removedAt = Date.now();
      await sandbox.remove(object);
      expect(await blocked(object, reason)).toMatch(new RegExp(`no: ${code}.*force-delete=true`));
      await handled(object, 'terminating');
      return { object, reason, removedAt, deletions, asked: deletions().length };
    };
    const refused = await Promise.all(Object.entries(refusals).map(refuse));
    // The sentinel is retried three times, which takes longer than a first retry of the others would.
    const sentinel = await site();
    sentinel.proxy.intercept = () => ({ code: 14, message: 'down' });
    await sandbox.remove((await sentinel.stage(kind, { onServer: false })).object);
    await eventually(() => sentinel.proxy.calls.length > 3);
    for (const { reason, removedAt, deletions, asked } of refused) {
      // Only a denied call is tried again by a timer. That takes 37.5 s or more, which a busy machine can reach here.
      const retries = reason === 'PermissionDenied' ? Math.floor((Date.now() - removedAt) / 37_500) : 0;
      expect(deletions().length - asked).toBeLessThanOrEqual(retries);
    }
    for (const { object } of refused) await force(object);
    for (const { object } of refused) expect(await leftAfter(object)).toHaveLength(1);
  });

  it.concurrent("settles an unclear answer by a describe call, and never takes a proxy's NOT_FOUND", async () => {
    const { stage, proxy } = await site();
    const { object, name, exists } = await stage(kind);
    proxy.intercept = () => ({ code: 5, message: 'no such route' });
    await sandbox.remove(object);
    await blocked(object, 'NotFound');
    proxy.intercept = async (method, forward) => {
      if (!method.startsWith('Delete')) return;
      await eventually(() => forward().then(async () => !(await exists())));
      return { code: 3, message: `${name} is not found` };
    };
    await gone(object);
    expect(await exists()).toBe(false);
  });

  it.concurrent.each([
    ['answers again', { outcome: 'applied', evidence: { server: 'deleted' } }],
    ['stays silent', { outcome: 'unknown', message: expect.stringContaining('unknown whether the server') }],
  ])('is not recorded as failed when the reply to its deletion is lost, and the server %s', async (then, record) => {
    const { stage, proxy } = await site();
    const { object, name, exists } = await stage(kind);
    const lost = { code: 14, message: 'connection dropped' };
    proxy.intercept = async (method, forward) => {
      if (!method.startsWith('Delete')) return;
      await eventually(() => forward().then(async () => !(await exists())));
      proxy.intercept = then === 'stays silent' ? () => lost : undefined;
      return lost;
    };
    await sandbox.remove(object);
    const isOutcome = (line) => line.audit && line.object.name === name && !['intended', 'held'].includes(line.outcome);
    expect(await eventually(() => tenure.logs().find(isOutcome) ?? false)).toMatchObject(record);
    proxy.intercept = undefined;
    await gone(object);
  });

  it.concurrent('waits for its client certificate, and picks up a rotated one', async () => {
    const { stage, proxy, home } = await site({ spec: { mTLS: { frontend: { enabled: true } } } });
    const [server, revoked, current] = [`prod-frontend.${home}.svc.cluster.local`, 'old', 'new'].map((name) =>
      selfSigned(name),
    );
    proxy.tls = { ...server, ca: current.cert };
    const issue = ({ cert, key }) =>
      sandbox.apply({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { namespace: home, name: 'prod-frontend-certificate' },
        stringData: { 'ca.crt': server.cert, 'tls.crt': cert, 'tls.key': key },
      });
    const { object, exists } = await stage(kind);
    await sandbox.remove(object);
    expect(await blocked(object, 'CertificateMissing')).toContain(`${home}/prod-frontend-certificate`);
    await issue(revoked);
    await eventually(() => proxy.accepted > 0);
    await issue(current);
    await gone(object);
    expect(await exists()).toBe(false);

    const said = JSON.stringify([tenure.logs(), receiver.spans, sandbox.writes()]);
    for (const { key } of [revoked, current])
      for (const form of [key.split('\n')[2], btoa(key).slice(60, 120)]) expect(said).not.toContain(form);
  });
});

it.concurrent('deletes by id, so a namespace that takes the name at the last moment survives', async () => {
  const { stage, proxy } = await site();
  const { object, name, manifest, exists } = await stage('TemporalNamespace');
  let successor;
  proxy.intercept = async (method, forward) => {
    if (method !== 'DeleteNamespace') return;
    proxy.intercept = undefined;
    await eventually(() => forward().then(async () => !(await exists())));
    await setFinalizers(object, []);
    await sandbox.apply(manifest);
    successor = await temporal.register(name);
  };
  await sandbox.remove(object);
  await eventually(() => tenure.logs().some((line) => line.outcome === 'conflict' && line.object.name === name));
  expect(successor).toBeDefined();
  expect([await temporal.namespaceId(name), await finalizersOf(object)]).toEqual([successor, [TEMPORAL_FINALIZER]]);
});

it.concurrent('nudges the operator when a schedule was made again during the call', async () => {
  const { stage, proxy, deletions } = await site();
  const { object, manifest } = await stage('TemporalSchedule');
  during(proxy, 'DeleteSchedule', async () => {
    await setFinalizers(object, []);
    await sandbox.apply(manifest);
  });
  await sandbox.remove(object);
  await eventually(async () =>
    expect((await sandbox.read(object)).metadata).toMatchObject({
      annotations: { 'tenure.dev/replaces': object.metadata.uid },
      finalizers: [TEMPORAL_FINALIZER],
    }),
  );
  expect(deletions()).toEqual(['DeleteSchedule']);
});

it.concurrent(
  'has a remedy for a schedule that was made again, when it may not nudge the operator itself',
  async () => {
    const { stage, proxy, home } = await site();
    const { object, manifest } = await stage('TemporalSchedule');
    during(proxy, 'DeleteSchedule', async () => {
      await sandbox.patch(namespace(home), { metadata: { annotations: { 'tenure.dev/ignore': 'true' } } });
      await setFinalizers(object, []);
      await sandbox.apply(manifest);
    });
    await sandbox.remove(object);
    await followRemedy(sandbox, 'ScheduleRecreated', await findingOn(object, 'ScheduleRecreated'));
    // The annotation is no event. The next change, or the next resync, closes the finding.
    await sandbox.setStatus(object, PROVISIONED.status);
    await cleared(object);
  },
);

it.concurrent('releases a schedule whose TemporalNamespace is gone, or whose Temporal namespace is', async () => {
  const { home, proxy, stage } = await site();
  const [orphan] = await sandbox.apply(temporalSchedule(home, uniqueName(), { temporalNamespace: 'nowhere' }));
  await sandbox.remove(orphan);
  expect([await leftAfter(orphan), proxy.accepted]).toMatchObject([
    [{ message: expect.stringContaining('has not confirmed'), remedy: expect.stringContaining('=nowhere') }],
    0,
  ]);

  const { name } = await stage('TemporalNamespace', { onServer: false });
  const [schedule] = await sandbox.apply(temporalSchedule(home, uniqueName(), { temporalNamespace: name }));
  await sandbox.remove(schedule);
  expect(await leftAfter(schedule)).toEqual([]);
});

it.concurrent("deletes nothing where a schedule's cluster is not the one that its namespace means", async () => {
  const meant = await site();
  await sandbox.apply(meant.parent);
  const spec = { namespaceRef: { namespace: meant.home, name: SHARED_NAMESPACE } };
  const [withCluster, without] = [await site(), await site(null)];
  const [ambiguous, lost] = await Promise.all(
    [withCluster, without].map(({ stage }) => stage('TemporalSchedule', { spec, ...PROVISIONED })),
  );
  await Promise.all([ambiguous, lost].map(({ object }) => sandbox.remove(object)));
  expect(await blocked(ambiguous.object, 'AmbiguousCluster')).toContain(`${meant.home}/prod`);
  expect(await leftAfter(lost.object)).toHaveLength(1);
  expect([meant, withCluster, without].flatMap(({ deletions }) => deletions())).toEqual([]);
});

it.concurrent.each(['never marked Ready', 'marked Ready for a schedule of its own'])(
  "does not delete another team's schedule for an object that the operator %s",
  async (how) => {
    const [owner, intruder] = [await site(), await site(null)];
    await sandbox.apply(owner.parent);
    await sandbox.patch(owner.parent, { spec: { clusterRef: { namespace: owner.home } } });
    const spec = { namespaceRef: { namespace: owner.home, name: SHARED_NAMESPACE } };
    const ready = { conditions: [{ ...condition('Ready', true, 'Created'), observedGeneration: 1 }] };
    const { object, exists } = await intruder.stage(
      'TemporalSchedule',
      how.includes('never') ? { spec } : { status: ready },
    );
    await sandbox.patch(object, { spec });
    await sandbox.remove(object);
    await blocked(object, 'NeverReady');
    await force(object);
    expect([await leftAfter(object), owner.deletions(), await exists()]).toEqual([[], [], true]);
  },
);

it.concurrent.each([
  ['has never been Ready', 'id'],
  ['was Ready a moment ago', 'name'],
  ['is back from an outage', 'name'],
])('deletes a namespace whose cluster %s by its %s', async (state, by) => {
  const { stage, proxy, cluster } = await site();
  const { object, name, exists } = await stage('TemporalNamespace');
  if (state.includes('moment')) {
    const { creationTimestamp } = (await sandbox.read(cluster)).metadata;
    await eventually(() => Date.now() > Date.parse(creationTimestamp) + 1000);
    await setReady(cluster, false);
  }
  let down = state.includes('outage');
  const sent = new Set();
  proxy.intercept = (method, _, request) => {
    if (down) return { code: 14, message: 'down' };
    if (method === 'DeleteNamespace') sent.add(request.includes(name) ? 'name' : 'id');
  };
  await sandbox.remove(object);
  if (down) {
    await blocked(object, 'Unreachable');
    // An attempt that read the object before the condition was written knows of no outage.
    const calls = proxy.calls.length;
    await eventually(() => proxy.calls.length > calls + 1);
  }
  down = false;
  await gone(object);
  // On a busy machine the server can be too slow for a call by name. After an outage, Tenure then deletes by id.
  const tooSlow = tenure.logs().some((line) => line.object?.name === name && line.message?.includes('too slowly'));
  expect([[...sent], await exists()]).toEqual([[state.includes('outage') && tooSlow ? 'id' : by], false]);
});

it.concurrent('prints a force command that spares a later object of the same name', async () => {
  const { stage, proxy } = await site();
  const { object, manifest } = await stage('TemporalNamespace');
  proxy.intercept = () => ({ code: 14, message: 'down' });
  await sandbox.remove(object);
  const [force] = commandsIn((await findingOn(object, 'DeletionBlocked')).remedy);
  expect(await paste(sandbox, force)).toMatchObject({ code: 0 });
  await gone(object);
  await sandbox.apply(manifest);
  expect(await paste(sandbox, force)).toMatchObject({ code: 1 });
  expect((await sandbox.read(object)).metadata.annotations).toBeUndefined();
});

it.concurrent('does not delete by name through a frontend that is slow', async () => {
  const { stage, proxy, deletions } = await site({ ready: true });
  const failed = { ...condition('ReconcileError', true, 'Failed'), observedGeneration: 2 };
  const { object } = await stage('TemporalNamespace', { status: { conditions: [failed] } });
  proxy.intercept = () => pause(600);
  await sandbox.remove(object);
  await blocked(object, 'SlowFrontend');
  expect(deletions()).toEqual([]);
  proxy.intercept = undefined;
  await gone(object);
});

it.concurrent('blocks on a reference that names nothing, and goes on once it is corrected', async () => {
  const { object, exists } = await (
    await site()
  ).stage('TemporalNamespace', { spec: { clusterRef: { name: '../x' } } });
  await sandbox.remove(object);
  await blocked(object, 'InvalidReference');
  await sandbox.patch(object, { spec: { clusterRef: { name: 'prod' } } });
  await gone(object);
  expect(await exists()).toBe(false);
});

it.concurrent(
  'deletes each of many namespaces, though the server takes one at a time and says yes to all',
  async () => {
    const { stage } = await site();
    const staged = await Promise.all(Array.from({ length: 12 }, () => stage('TemporalNamespace')));
    await Promise.all(staged.map(({ object }) => sandbox.remove(object)));
    for (const { object } of staged) await gone(object);
    expect(await Promise.all(staged.map(({ exists }) => exists()))).not.toContain(true);
  },
);
