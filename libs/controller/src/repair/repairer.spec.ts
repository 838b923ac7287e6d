import { TenureError } from '@tenure/errors';
import { Volumes } from '@tenure/events';
import pWaitFor from 'p-wait-for';
import { Withheld } from './guards';
import { endedAs, Repairer } from './repairer';

const finding = { reason: 'VolumeUnlabelled', message: 'm' };
const object = { name: 'data', uid: 'u', resourceVersion: '7' };
const repair = {
  id: 'labelled',
  done: 'labelled',
  finding,
  evidence: {},
  change: { verb: 'patch', kind: Volumes, object, patch: {} },
};
const timeout = new TenureError('Transient', 'Timeout', 'no answer');
const refusal = new TenureError('Transient', 'ServerError', 'unavailable', { code: 503 });

/** `steps` has each audit record's outcome and each write, in order. */
function setUp({ contested = false, writeError = undefined, auditError = undefined, tenantOf = undefined } = {}) {
  const [steps, ids, messages, tenants] = [[], new Set(), [], []];
  const repairer = new Repairer({
    tenantOf,
    client: {
      clock: { now: Date.now },
      async patch(_kind, _id, { metadata }) {
        steps.push(`write at ${metadata.resourceVersion}`);
        if (writeError) throw writeError;
        return { metadata: {} };
      },
      get: async () => ({ metadata: object }),
    },
    audit: {
      async record({ id, outcome, message, tenant }) {
        if (auditError && outcome === 'intended') throw auditError;
        steps.push(outcome);
        ids.add(id);
        messages.push(message);
        tenants.push(tenant);
      },
    },
    guards: {
      checkContest: async () =>
        contested && Promise.reject(new Withheld('RepairContested', { reason: 'RepairContested', message: 'm' }, 1)),
      reserveDeletion: async () => ({ close: async () => undefined }),
      countMade: async () => undefined,
    },
    telemetry: { tracing: { span: (_name, _options, work) => work({ setAttribute() {} }) }, metrics: { count() {} } },
  });
  return { apply: (attempt = {}, change = repair) => repairer.apply(change, attempt), steps, ids, messages, tenants };
}

it('records its intent before the write and the outcome after it, under one id', async () => {
  const { apply, steps, ids } = setUp();
  await apply();
  expect([steps, ids.size]).toEqual([['intended', 'write at 7', 'applied'], 1]);
});

it('records the Tenant with the outcome, and writes without waiting for it', async () => {
  let answer;
  const slow = setUp({ tenantOf: () => new Promise((resolve) => (answer = resolve)) });
  const applied = slow.apply();
  await pWaitFor(() => slow.steps.includes('write at 7'), { timeout: 2000 });
  answer('acme');
  await applied;
  expect(slow.tenants).toEqual([undefined, 'acme']);
  expect(await setUp({ tenantOf: () => Promise.reject(timeout) }).apply()).toMatchObject({ outcome: 'applied' });
});

it('writes nothing if the intent cannot be recorded, or the external step fails', async () => {
  const unrecorded = setUp({ auditError: timeout });
  expect(await unrecorded.apply()).toEqual({ outcome: 'failed', error: timeout });
  const external = setUp();
  await external.apply({}, { ...repair, first: { run: () => Promise.reject(timeout) } });
  expect([unrecorded.steps, external.steps]).toEqual([['failed'], ['intended', 'failed']]);
});

it('records a deletion on the server although the object went before its write', async () => {
  const { apply, messages } = setUp({ writeError: new TenureError('Gone', 'NotFound', 'it is gone') });
  for (const server of ['deleted', 'absent']) await apply({}, { ...repair, first: { run: async () => server } });
  expect(messages).toEqual(['m', 'deleted on the server, but then: it is gone', 'm', 'it is gone']);
});

it('records a repeated failure once, and the success under the id of the first intent', async () => {
  const failing = setUp({ writeError: refusal });
  const { intentId } = await failing.apply();
  await failing.apply({ failedAs: 'ServerError', intentId });
  expect(failing.steps).toEqual(['intended', 'write at 7', 'failed', 'write at 7']);
  const recovered = setUp();
  await recovered.apply({ failedAs: 'ServerError', intentId });
  expect([recovered.steps, recovered.ids]).toEqual([['write at 7', 'applied'], failing.ids]);
});

it('records an unknown outcome once, and never lets a later failure stand for it', async () => {
  const unanswered = setUp({ writeError: timeout });
  const first = await unanswered.apply();
  const retry = { failedAs: endedAs(first), intentId: first.intentId };
  await unanswered.apply(retry);
  expect(unanswered.steps).toEqual(['intended', 'write at 7', 'unknown', 'write at 7']);
  const refused = setUp({ writeError: refusal });
  await refused.apply(retry);
  expect([refused.steps, refused.ids.has(first.intentId)]).toEqual([['write at 7', 'failed'], false]);
});

it.each([
  ['nothing', 'failed', 'no answer'],
  ['unknown', 'unknown', 'it is unknown whether the server made the deletion: no answer'],
  ['deleted', 'failed', 'deleted on the server, but then: no answer'],
])('records an error after a call whose effect on the server was "%s"', async (effect, outcome, message) => {
  const { apply, steps, messages } = setUp();
  const run = async ({ reserve }) => (await reserve()).close(effect).then(() => Promise.reject(timeout));
  await apply({}, { ...repair, first: { run } });
  expect([steps.at(-1), messages.at(-1)]).toEqual([outcome, message]);
});

it('records an intent when a contested repair resumes', async () => {
  const paused = setUp({ contested: true });
  const { intentId } = await paused.apply();
  const resumed = setUp();
  await resumed.apply({ failedAs: 'RepairContested', intentId });
  expect([paused.steps, resumed.steps]).toEqual([['held'], ['intended', 'write at 7', 'applied']]);
});
