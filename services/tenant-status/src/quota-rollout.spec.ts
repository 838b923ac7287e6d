import { absent, found, TenureError, unknown } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import { quotaChanges } from './quota-changes';
import { QuotaRollout } from './quota-rollout';
import { allowancesOf } from './quota-shares';

const item = { hard: { pods: '1' }, scopes: [], scopeSelector: { matchExpressions: [] } };
const tenant = { name: 'acme', uid: 'acme', quotaScope: 'Namespace', quotaItems: [item] };
const home = (name, owner = 'acme') => ({ name, uid: name, tenantOwners: [{ name: owner, uid: owner }] });

/** A Tenant whose namespaces all lack their quota. `live` holds what the API server has otherwise than the cache. */
function setUp(size) {
  const cached = Array.from({ length: size }, (_, index) => home(`ns-${index}`));
  const [live, quotas] = [new Map([['acme', found(tenant)]]), new Map()];
  const context = {
    find: ({ kind }, value) => (kind === Namespaces ? cached : (quotas.get(value) ?? [])),
    confirm: async (_, { name }) => live.get(name) ?? found(home(name)),
  };
  const changesIn = (lookups, held) =>
    quotaChanges(tenant, lookups, [], allowancesOf(tenant, [])).filter(({ namespace }) => !held.includes(namespace));
  const lookups = new Map(cached.map((each) => [each.name, found(each)]));
  const rollout = new QuotaRollout({ tenant, lookups, quotas: [] }, changesIn);
  async function next({ conflicts = [] } = {}) {
    const names = (await rollout.next(context))?.repairs.map(({ change }) => change.object.namespace);
    for (const name of names ?? []) if (!conflicts.includes(name)) quotas.set(name, [name]);
    return names;
  }
  return { cached, live, next, rollout };
}

it('takes each namespace once, and one that joins at the head of the next step', async () => {
  const { cached, next } = setUp(250);
  const first = await next();
  cached.push(home('new'));
  const [second, third] = [await next(), await next()];
  expect([first.length, second.length, third.length, second[0]]).toEqual([100, 101, 50, 'new']);
  expect(new Set([...first, ...second, ...third]).size).toBe(251);
  expect(await next()).toBeUndefined();
});

it('confirms the owner at each step, and goes past a step that has nothing left to write', async () => {
  const { cached, live, next } = setUp(202);
  await next();
  cached.push(home('only-on-the-bus'));
  for (const { name } of cached) if (name !== 'ns-201') live.set(name, found(home(name, 'other')));
  expect(await next()).toEqual(['ns-201']);
});

it('takes a new namespace again after a failed read or a conflict, but never as the only repair of a step', async () => {
  const { cached, live, next } = setUp(301);
  cached.push(home('new'));
  live.set('new', unknown(new TenureError('Transient', 'Timeout', 'no answer')));
  expect(await next()).not.toContain('new');
  live.delete('new');
  expect(await next({ conflicts: ['new'] })).toContain('new');
  expect(await next({ conflicts: ['new'] })).toContain('new');
  live.set('ns-300', absent);
  expect(await next()).toBeUndefined();
});

it.each([{ ignored: true }, { generation: 2 }, { uid: 'another' }, { deletedAt: 'now' }])(
  'leaves a new namespace to the next reconcile if the Tenant now has %j',
  async (change) => {
    const { cached, live, next, rollout } = setUp(200);
    await next();
    live.set('acme', found({ ...tenant, ...change }));
    cached.push(home('new'));
    expect(await next()).not.toContain('new');
    expect(rollout.lookups.has('new')).toBe(false);
  },
);
