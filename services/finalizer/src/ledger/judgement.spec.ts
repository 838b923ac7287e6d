import { judge } from './judgement';

const DELETED = Date.parse('2026-01-01T10:00:00Z');
const READY = { type: 'Ready', status: 'True' };
const FAULT = { type: 'Synced', status: 'False', reason: 'ReconcileError' };
const ACTED = { actedAt: '2026-01-01T10:00:01Z' };
const FAILING = { ...ACTED, fault: FAULT, conditions: [READY, FAULT] };
const inTenant = (secondsBefore: number) => ({
  terminating: { since: DELETED - 1000 * secondsBefore, inTenant: true },
});
const OUTSIDE_TENANT = { terminating: { since: DELETED - 5000, inTenant: false } };
const need = (changes) => ({ needs: [{ resource: 'servers', hangs: true, holdsData: false, ...changes }] });

function stateOf(hold, facts) {
  const base = { finalizer: 'f', things: [], deletedAt: new Date(DELETED).toISOString(), endedAt: DELETED + 1000 };
  const usual = { controller: 'Running', stuckAfterMs: 120_000 };
  return judge({ ...usual, hold: { ...base, ...hold }, ...facts })?.state ?? 'clean';
}

it.each([
  ['clean', 'a quiet controller runs and lets go at once', {}, {}],
  ['clean', 'a controller that cannot be found lets go at once', {}, { controller: 'Unknown' }],
  ['clean', 'a slow controller reports its progress', { ...ACTED, endedAt: DELETED + 900_000 }, {}],
  [
    'clean',
    'only a condition shows that its controller began',
    { conditions: [{ type: 'Ready', status: 'False', reason: 'Deleting' }] },
    { reportsDeletion: true },
  ],
  ['clean', 'Capsule is still waiting', {}, { ...inTenant(5), capsuleWaits: true }],
  ['clean', 'no Tenant owns the namespace', need({}), OUTSIDE_TENANT],
  ['clean', 'a policy keeps the thing', { kept: true }, { released: true, controller: 'Gone' }],
  ['clean', 'the server that held the data went too', need({ holdsData: true }), inTenant(60)],
  ['clean', 'the thing was never made', { fault: FAULT, conditions: [FAULT] }, { reportsDeletion: true }],
  ['clean', 'a load balancer goes slowly with its namespace', { endedAt: DELETED + 60_000 }, OUTSIDE_TENANT],
  ['clean', 'data goes slowly where a failure could be reported', { endedAt: DELETED + 60_000 }, { guardsData: true }],
  ['clean', 'data goes quickly with its namespace', {}, { ...OUTSIDE_TENANT, guardsData: true }],
  [
    'unconfirmed',
    'data goes slowly with its namespace',
    { endedAt: DELETED + 10_000 },
    { ...OUTSIDE_TENANT, guardsData: true },
  ],
  ['unconfirmed', 'a quiet controller reported a warning', {}, { warned: true }],
  ['unconfirmed', 'nobody saw it go', { ...ACTED, endedAt: undefined }, {}],
  ['unconfirmed', 'Capsule does not wait', ACTED, inTenant(5)],
  ['unconfirmed', "Capsule's wait is over", ACTED, { ...inTenant(9), capsuleWaits: true }],
  ['unconfirmed', 'it went without ever being marked for deletion', { deletedAt: undefined }, {}],
  ['unconfirmed', 'it was released', {}, { released: true }],
  ['unconfirmed', 'the finalizer went before the deletion', { removedAt: DELETED - 1 }, {}],
  ['unconfirmed', "another controller's finalizer went with it", { ...ACTED, endedWith: ['g'] }, {}],
  ['unconfirmed', 'its last status was an error', FAILING, { reportsDeletion: true }],
  ['unconfirmed', 'its controller had no ready Pod', {}, { controller: 'NotReady' }],
  ['unconfirmed', 'its controller skips a clean-up that lacks something', need({ hangs: false }), OUTSIDE_TENANT],
  ['unconfirmed', 'a controller that always reports did not', {}, { reportsDeletion: true }],
  ['unconfirmed', 'a quiet controller let it stick', { endedAt: DELETED + 120_000 }, {}],
  ['unconfirmed', 'its kind cannot be read', { unreadKinds: ['buckets.example.com'] }, {}],
  ['confirmed', 'its controller was gone', {}, { controller: 'Gone' }],
  ['confirmed', 'it failed until Capsule came', FAILING, { ...inTenant(60), reportsDeletion: true }],
])('is %s if %s', (state, _, hold, facts) => {
  expect(stateOf(hold, facts)).toBe(state);
});
