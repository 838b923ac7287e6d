// The writes here go to a map in place of an API server. e2e/platform/runtime.spec.ts shows the same on a real one.
import { Cache } from '@tenure/bus';
import { known, TenureError } from '@tenure/errors';
import { eventFor, Namespaces, Quotas } from '@tenure/events';
import { ReconcileContext } from './context';
import { newRequest } from './queue';
import { reconcile } from './reconcile';
import { SharedReads } from './shared-reads';

const raw = (name, fields = {}) => ({
  metadata: { name, uid: 'u', resourceVersion: '1', creationTimestamp: '2026-01-01T00:00:00Z', ...fields },
});
const quota = (resourceVersion, pods) => ({
  ...raw('limits', { namespace: 'shop', resourceVersion }),
  spec: { hard: { pods } },
});

/** A rule that sets a quota of one pod to two. */
const rule = {
  name: 'pods',
  kind: Quotas,
  triggers: [],
  inspect(id, context: ReconcileContext) {
    const object = known(context.get(Quotas, id));
    if (object?.hard.pods !== '1') return {};
    const finding = {
      reason: 'TooFew',
      severity: 'error',
      object: { kind: 'ResourceQuota', ...id },
      message: 'm',
      remedy: 'r',
      causes: [],
    };
    const change = { verb: 'patch', kind: Quotas, object, patch: { spec: { hard: { pods: '2' } } } };
    return { repairs: [{ id: 'raised', done: 'raised', finding, evidence: {}, change }] };
  },
};

function setUp({
  cached = quota('1', '1'),
  live = cached,
  home = raw('shop'),
  write = () => quota('2', '2'),
  mode = 'enforce',
} = {}) {
  const cache = new Cache([Quotas]);
  cache.apply(eventFor(Quotas, cached));
  const api = { get: async (kind) => (kind === Namespaces ? home : live), wasDelayedSince: () => false };
  const [written, bugs, records] = [[], [], new Map()];
  const repairer = {
    recordLeftBehind: async () => undefined,
    async apply({ change }, attempt) {
      written.push({ version: change.object.resourceVersion, ...attempt });
      const answer = write();
      if (!(answer instanceof TenureError)) return { outcome: 'applied', written: answer };
      return { outcome: answer.errorClass === 'Conflict' ? 'conflict' : 'failed', error: answer, intentId: 'first' };
    },
  };
  const environment = {
    readers: { cache, api, reads: new SharedReads(api), signal: new AbortController().signal },
    store: {
      get: (key) => records.get(key),
      version: () => 0,
      holds: () => true,
      put: async (key, record) => records.set(key, record),
    },
    telemetry: {
      tracing: { child: (_, work) => work(), span: (_, __, work) => work() },
      metrics: { count() {} },
      bug: (error) => bugs.push(error.cause),
    },
    repairer,
    mode,
  };
  const run = (reconciler = rule) => reconcile(reconciler, newRequest('shop/limits'), environment);
  return { run, written, bugs, records };
}

const reasonsIn = ({ record }) => record.findings.map(({ reason, severity }) => `${severity} ${reason}`);

it('repairs, inspects again with the result, and stores no finding', async () => {
  const { run, written, records } = setUp();
  expect((await run()).applied).toHaveLength(1);
  expect([written.length, records.get('pods shop/limits').findings]).toEqual([1, []]);
});

it('only reports in observe mode, and shows the change', async () => {
  const { run, written } = setUp({ mode: 'observe' });
  expect((await run()).record.findings).toMatchObject([{ reason: 'TooFew', changes: [{ verb: 'patch' }] }]);
  expect(written).toEqual([]);
});

it.each([
  ['decides again on a newer version', quota('5', '1'), ['5']],
  ['writes nothing if the bus described the same version wrongly', quota('1', '7'), []],
])('reads the target live first, and %s', async (_, live, versions) => {
  const { run, written } = setUp({ live });
  expect(reasonsIn(await run())).toEqual([]);
  expect(written.map(({ version }) => version)).toEqual(versions);
});

it('writes nothing in an ignored Namespace', async () => {
  const { run, written } = setUp({ home: raw('shop', { annotations: { 'tenure.dev/ignore': 'true' } }) });
  expect([reasonsIn(await run()), written]).toEqual([['info TooFew'], []]);
});

it('gives up after six conflicts, and backs off', async () => {
  const { run, written } = setUp({ write: () => new TenureError('Conflict', 'Conflict', 'changed') });
  expect((await run()).requeueAfterMs).toBeGreaterThan(0);
  expect(written).toHaveLength(6);
});

it('goes on for as long as each inspection brings a repair that was not tried before', async () => {
  const { run, written } = setUp({ write: () => quota('1', '1') });
  const stepwise = {
    ...rule,
    inspect(id, context) {
      const [repair] = rule.inspect(id, context).repairs;
      const step = written.length;
      return step < 10
        ? { repairs: [{ ...repair, id: `step ${step}`, change: { ...repair.change, patch: { step } } }] }
        : {};
    },
  };
  expect(await run(stepwise)).toMatchObject({ applied: { length: 10 }, failures: [] });
});

it('reports a write that has no effect, and does not repeat it', async () => {
  const { run, written } = setUp({ write: () => quota('2', '1') });
  expect([reasonsIn(await run()), written.length]).toEqual([['error TooFew', 'error RepairFailed'], 1]);
});

it('tells a retry why the change failed before, and which intent it continues', async () => {
  const { run, written } = setUp({ write: () => new TenureError('Transient', 'Timeout', 'no answer') });
  await run();
  await run();
  expect(written).toMatchObject([{ intentId: undefined }, { failedAs: 'Timeout', intentId: 'first' }]);
});

it('shares state among the inspections of one reconcile, and memory between reconciles', async () => {
  const seen = [];
  const anything = { safeParse: (data) => ({ data }) };
  const counting = {
    ...rule,
    newState: () => ({ inspections: 0 }),
    inspect(id, context, state) {
      seen.push([++state.inspections, context.recall(anything)]);
      return { ...rule.inspect(id, context), memory: { was: 'here' } };
    },
  };
  const { run } = setUp();
  await run(counting);
  await run(counting);
  expect(seen).toEqual([
    [1, undefined],
    [2, undefined],
    [1, { was: 'here' }],
    [2, { was: 'here' }],
  ]);
});

it('reports an error in a rule at once as a bug, and logs it once', async () => {
  const { run, bugs } = setUp();
  const broken = { ...rule, inspect: (id) => id.missing.field };
  await run(broken);
  expect((await run(broken)).record.findings).toMatchObject([
    { reason: 'InspectionFailed', remedy: expect.stringContaining('bug in Tenure') },
  ]);
  expect(bugs).toMatchObject([{ name: 'TypeError', stack: expect.stringContaining('reconcile.spec') }]);
});
