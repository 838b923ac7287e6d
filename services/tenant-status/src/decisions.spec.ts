import 'reflect-metadata';
import { absent, found, TenureError, unknown } from '@tenure/errors';
import { Tenants } from '@tenure/events';
import fc from 'fast-check';
import { exemptionIn } from './capsule-exemption';
import { CapsuleGrace } from './capsule-grace';
import { LagClock, unlisted, untilNextNudge } from './lag';
import { allowancesOf, hardFor } from './quota-shares';
import { prunableEntries, staleEntries } from './stale-entries';
import { driftOf, statusPatch, wantedStatus } from './wanted-status';

const BORN = '2026-01-01T00:00:00Z';
const seconds = (count) => Date.parse(BORN) + count * 1000;
const rawTenant = ({ annotations, ...rest } = {}) => ({
  metadata: {
    name: 'acme',
    uid: 'acme-uid',
    resourceVersion: '1',
    generation: 1,
    creationTimestamp: BORN,
    annotations,
  },
  ...rest,
});
const tenantWith = (fields) => Tenants.project(rawTenant(fields));
const OWNER = { name: 'acme', uid: 'acme-uid' };
const home = (name, fields = {}) => ({ name, uid: `${name}-uid`, createdAt: BORN, tenantOwners: [OWNER], ...fields });
const lookupsWith = (...homes) => new Map(homes.map((each) => [each.name, found(each)]));

describe('which entries stay', () => {
  const lookups = new Map([
    ...lookupsWith(
      home('member'),
      home('terminating', { deletedAt: BORN }),
      home('old-uid', { tenantOwners: [{ ...OWNER, uid: 'earlier' }] }),
      home('shared', { tenantOwners: [OWNER, { name: 'other', uid: 'other-uid' }] }),
      home('label-only', { tenantOwners: [], tenantLabel: 'acme' }),
      home('moved', { tenantOwners: [{ name: 'other', uid: 'other-uid' }] }),
    ),
    ['gone', absent],
    ['unread', unknown(new TenureError('Denied', 'Forbidden', 'no'))],
  ]);
  const tenant = tenantWith({ status: { namespaces: [...lookups.keys()] } });

  it('beside Capsule, all but those that are gone or have no ownerReference of this name', () => {
    expect(staleEntries(tenant, lookups)).toEqual(['label-only', 'moved', 'gone']);
  });

  it('beside Capsule, also those that only `namespaces` has in a Tenant that is being deleted', () => {
    const deleting = { ...tenant, deletedAt: BORN, spaces: [{ name: 'gone' }] };
    expect(prunableEntries(deleting, lookups)).toEqual(['gone']);
  });

  it('standalone, the same ones; but only those that belong are ever entered', () => {
    const wanted = (of) => wantedStatus(of, lookups, new Map()).namespaces;
    expect(wanted(tenant)).toEqual(['member', 'old-uid', 'shared', 'terminating', 'unread']);
    expect(wanted(tenantWith())).toEqual(['member', 'terminating']);
  });
});

describe("Capsule's grace", () => {
  /** Each check is made by a new replica, which has only what the last one stored. */
  const look = (names, at, earlier?) =>
    new CapsuleGrace({ tenants: { capsuleGrace: 5000 } }).for('stale', names, {
      policy: { looksOnce: false },
      now: () => seconds(at),
      recall: (schema) => schema.safeParse(earlier?.remembered.memory).data,
    });

  it('runs from the first check by any replica, and is over once any name is late', () => {
    const second = look(['a', 'b'], 3, look(['a'], 0));
    expect([second.leftMs(['a', 'b']), second.leftMs(['b'])]).toEqual([2000, 5000]);
    expect(look(['a', 'b'], 5, second).leftMs(['a', 'b'])).toBe(0);
  });

  it('begins again for an entry that went and came back', () => {
    expect(look(['a'], 9, look([], 6, look(['a'], 0))).leftMs(['a'])).toBe(5000);
  });

  it('is not made longer by a stored time that lies ahead', () => {
    expect(look(['a'], 5, look(['a'], 0, look(['a'], 9999))).leftMs(['a'])).toBe(0);
  });
});

describe("the exemption from Capsule's webhooks", () => {
  const configuration = (...webhooks) => ({
    metadata: { name: 'default', generation: 3 },
    spec: { admission: { validating: { webhooks } } },
  });
  const patchIn = (line) => JSON.parse(/'(.*)'/.exec(line)[1]);
  const path = '/spec/admission/validating/webhooks/1/matchConditions';
  const withConditions = (...names) =>
    configuration({ name: 'pods.x' }, { name: 'namespaces.x', matchConditions: names.map((name) => ({ name })) });

  it('keeps the conditions that are there', () => {
    expect(patchIn(exemptionIn(withConditions('theirs')).begin)).toMatchObject([
      { op: 'test', path: '/metadata/generation', value: 3 },
      { op: 'add', path: `${path}/0`, value: { name: 'tenure-relink' } },
    ]);
  });

  it('is not made twice, and is ended wherever it now stands', () => {
    const { begin, end } = exemptionIn(withConditions('theirs', 'tenure-relink'));
    expect([begin, patchIn(end).at(-1)]).toEqual([undefined, { op: 'remove', path: `${path}/1` }]);
  });

  it('is not offered for a configuration that lists no webhooks', () => {
    expect(exemptionIn({ metadata: { name: 'default' }, spec: {} })).toBeUndefined();
  });
});

describe('a standalone status', () => {
  const written = (lookups, faults = new Map()) => {
    const [{ value: status }] = statusPatch(rawTenant(), wantedStatus(tenantWith(), lookups, faults), BORN);
    return rawTenant({ status });
  };

  it('has no drift once it is written', () => {
    const [lookups, faults] = [
      lookupsWith(home('b'), home('a'), home('c', { deletedAt: BORN })),
      new Map([['b', 'no']]),
    ];
    const raw = written(lookups, faults);
    const wanted = wantedStatus(Tenants.project(raw), lookups, faults);
    expect(driftOf(Tenants.project(raw), wanted)).toEqual({ added: [], removed: [], readinessChanged: [], any: false });
    expect(statusPatch(raw, wanted, 'later')).toEqual([]);
  });

  it('takes nothing over from an earlier namespace of the same name', () => {
    const raw = written(lookupsWith(home('a')));
    raw.status.spaces[0].metadata = { labels: { from: 'before' } };
    const wanted = wantedStatus(Tenants.project(raw), lookupsWith(home('a', { uid: 'new' })), new Map());
    expect(statusPatch(raw, wanted, BORN)).toEqual([
      { op: 'add', path: '/status/spaces', value: [{ name: 'a', uid: 'new', conditions: expect.any(Array) }] },
    ]);
  });

  it('fits in an event and in etcd with 2,000 namespaces of the longest names, all refusing at length', () => {
    const homes = Array.from({ length: 2000 }, (_, at) => home(String(at).padStart(63, 'n'), { uid: 'u'.repeat(36) }));
    const raw = written(lookupsWith(...homes), new Map(homes.map(({ name }) => [name, 'x'.repeat(2000)])));
    expect(JSON.stringify(Tenants.project(raw)).length).toBeLessThan(500 * 1024);
    expect(JSON.stringify(raw).length).toBeLessThan(1024 * 1024);
  });
});

describe('a lagging status', () => {
  const tenant = tenantWith();
  const due = (clock, missing, now, of = tenant) => clock.deadlines(of, missing, [], seconds(now)).map(({ at }) => at);

  it('lacks a member that only one list has, but not one that is terminating', () => {
    const listed = tenantWith({ status: { namespaces: ['a', 'b'], spaces: [{ name: 'a' }, { name: 'c' }] } });
    const lookups = lookupsWith(home('a'), home('b'), home('c'), home('d', { deletedAt: BORN }));
    expect(unlisted(listed, lookups).map(({ name }) => name)).toEqual(['b', 'c']);
  });

  it('counts from the creation of the namespace at a first check', () => {
    expect(due(new LagClock(), [home('a')], 500)).toEqual([seconds(60)]);
  });

  it('gives an old namespace that has just joined a full minute, each time', () => {
    const clock = new LagClock();
    due(clock, [], 400);
    expect(due(clock, [home('a')], 500)).toEqual([seconds(560)]);
    expect(due(clock, [home('a')], 530)).toEqual([seconds(560)]);
    due(clock, [], 540);
    expect(due(clock, [home('a')], 600)).toEqual([seconds(660)]);
  });

  it.each([
    [BORN, 200_000],
    ['2025-12-31T23:56:00Z', 0],
    ['2030-01-01T00:00:00Z', 0],
    ['soon', 0],
  ])('after a nudge at %s, waits %d ms for the next', (at, wait) => {
    expect(untilNextNudge(tenantWith({ annotations: { 'tenure.dev/nudged-at': at } }), seconds(100))).toBe(wait);
  });
});

describe('Tenant-scope shares', () => {
  const allowance = (hard, ...used) =>
    allowancesOf(
      tenantWith({ spec: { resourceQuotas: { items: [{ hard }] } } }),
      used.map((each, at) => ({ name: 'capsule-acme-0', namespace: `ns-${at}`, used: each })),
    )[0];

  it('let any one namespace fill the limit, and never take away what it uses', () => {
    fc.assert(
      fc.property(fc.nat(900), fc.array(fc.nat(300), { minLength: 1 }), (limit, uses) => {
        const shares = allowance({ pods: limit }, ...uses.map((pods) => ({ pods: String(pods) })));
        const others = uses.slice(1).reduce((sum, each) => sum + each, 0);
        expect(hardFor(shares, 'ns-0')).toEqual({ pods: String(Math.max(uses[0], limit - others)) });
      }),
      { seed: 7 },
    );
  });

  it('keep every other limit when one resource is exhausted', () => {
    const shares = allowance({ pods: '2', memory: '1.5Gi', cpu: '1' }, { pods: '2', memory: '300M', cpu: '100m' }, {});
    expect(hardFor(shares, 'ns-1')).toEqual({ pods: '0', memory: '1310612736', cpu: '900m' });
  });

  it("are annotated under Capsule's keys", () => {
    const long = 'gold.storageclass.storage.k8s.io/requests.storage';
    expect(Object.keys(allowance({ 'count/pods': '1', [long]: '1Gi' }).annotations)).toEqual([
      'quota.capsule.clastix.io/hard-count_pods',
      'quota.capsule.clastix.io/used-count_pods',
      expect.stringMatching(/^quota\.capsule\.clastix\.io\/hard-[0-9a-f]{32}$/),
      expect.stringMatching(/^quota\.capsule\.clastix\.io\/used-[0-9a-f]{32}$/),
    ]);
  });

  it.each(['-1', '1e1.5'])('are not made from a limit of %s', (pods) => {
    expect(allowance({ pods }).fault).toContain(`items[0] limits pods to "${pods}"`);
  });
});
