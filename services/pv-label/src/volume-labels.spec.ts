import 'reflect-metadata';
import { Cache } from '@tenure/bus';
import { absent, found } from '@tenure/errors';
import { Claims, Namespaces, TenantIdentities, Tenants, Volumes } from '@tenure/events';
import { testedLabelChange } from './label-change';
import { VolumeLabels } from './volume-labels';

const createdAt = '2026-01-01T00:00:00Z';
const [acme, rival] = ['acme', 'rival'].map((name) => ({ name, uid: `${name}-uid` }));

const rules = new VolumeLabels({ pvLabel: { overwrite: false } });
const enforcing = { acting: true, recent: () => undefined, recall: () => undefined, policy: {} };

function cacheOf(volume, tenantOwners, deletedAt?) {
  const cache = new Cache([Namespaces, Tenants, Volumes]);
  const add = (kind, object) => cache.apply({ type: 'updated', kind, key: object.name, object });
  for (const kind of [Namespaces, Tenants, Volumes])
    cache.apply({ type: 'coverage', kind, scopes: [{ state: 'synced' }] });
  for (const tenant of [acme, rival]) add(Tenants, tenant);
  if (tenantOwners) add(Namespaces, { name: 'shop', createdAt, deletedAt, tenantOwners });
  add(Volumes, volume);
  return cache;
}

it('calls a volume plainly healthy only where an inspection would find nothing', async () => {
  const seen = new Set();
  for (const owners of [undefined, [], [acme], [acme, rival], [{ ...acme, uid: 'earlier' }]])
    for (const tenantLabel of [undefined, 'acme', 'rival'])
      for (const claim of [undefined, { namespace: 'shop', name: 'data' }]) {
        const volume = { name: 'data', createdAt: '2026-01-01T00:00:01Z', claim, tenantLabel };
        const cache = cacheOf(volume, owners);
        const get = (kind, id) => cache.get(kind, id);
        const verdict = await rules.inspect(volume, { get, confirm: get, recall: () => undefined, policy: {} });
        seen.add(
          `${rules.isHealthy(volume, cache) ? 'skipped' : 'inspected'}: ${Object.keys(verdict)
            .filter((key) => verdict[key])
            .join()}`,
        );
      }
  expect([...seen].sort()).toEqual(['inspected: ', 'inspected: findings', 'inspected: repairs', 'skipped: ']);
});

describe('a volume that was made in the same second as its namespace', () => {
  it.each([
    ['is labelled if its claim is live', { uid: 'ours', live: 'ours' }, 1],
    ['is left alone if its claim is gone', { uid: 'theirs' }, 0],
    ['is left alone if another claim has that name', { uid: 'theirs', live: 'ours' }, 0],
    ['is left alone if no claim can come any more', { deletedAt: createdAt }, 0],
  ])('%s', async (_, { uid, live, deletedAt }, repairs) => {
    const volume = { name: 'data', createdAt, claim: { namespace: 'shop', name: 'data', uid } };
    const cache = cacheOf(volume, [acme], deletedAt);
    const get = (kind, id) => (kind !== Claims ? cache.get(kind, id) : live ? found({ uid: live }) : absent);
    expect(
      (await rules.inspect(volume, { get, confirm: get, recall: () => undefined, policy: {} })).repairs ?? [],
    ).toHaveLength(repairs);
  });

  it.each([
    ['once while it is only reported', false, 1],
    ['before every write', true, 3],
  ])('has its claim read %s', async (_, acting, expected) => {
    const volume = { name: 'data', createdAt, claim: { namespace: 'shop', name: 'data', uid: 'ours' } };
    const cache = cacheOf(volume, [acme]);
    let reads = 0;
    const get = (kind, id) => (kind === Claims ? (reads++, found({ uid: 'ours' })) : cache.get(kind, id));
    const confirm = (kind, id) => get(kind === TenantIdentities ? Tenants : kind, id);
    const context = { ...enforcing, acting, get, confirm };
    let memory;
    for (let resync = 0; resync < 3; resync++)
      ({ memory } = await rules.inspect(volume, { ...context, recall: () => memory }));
    expect(reads).toBe(expected);
  });
});

it.each([
  ['has no layout, as in an event of an earlier version', undefined],
  [
    'has an ignore annotation that does not say true',
    { phase: 'Bound', hasAnnotations: true, hasIgnoreAnnotation: true },
  ],
])('gives no premise for a volume that %s, so that it is read live', (_, layout) => {
  const change = testedLabelChange({ name: 'data', claim: { namespace: 'shop', name: 'data' }, layout }, 'acme');
  expect(change).toMatchObject({ patch: { metadata: { labels: { 'capsule.clastix.io/tenant': 'acme' } } } });
  expect(change).not.toHaveProperty('premise');
});

const later = { ...acme, uid: 'later' };

it.each([
  ["shows the namespace's owner", acme, absent, 0, 1],
  ['shows an earlier Tenant of that name', { ...acme, uid: 'earlier' }, found(acme), 1, 1],
  ['found no Tenant', undefined, found(acme), 1, 1],
  ['shows a later Tenant, which is still there', later, found(later), 1, 0],
])('reads the Tenant again only if it must, when a recent read %s', async (_, recent, fresh, expected, repairs) => {
  const volume = { name: 'data', createdAt: '2026-01-01T00:00:01Z', claim: { namespace: 'shop', name: 'data' } };
  const cache = cacheOf(volume, [acme]);
  let reads = 0;
  const get = (kind, id) => cache.get(kind, id);
  const confirm = (kind, id) => (kind === TenantIdentities ? (reads++, fresh) : get(kind, id));
  const context = { ...enforcing, get, confirm, recent: () => recent };
  expect((await rules.inspect(volume, context)).repairs ?? []).toHaveLength(repairs);
  expect(reads).toBe(expected);
});

it('trusts no recent read of a Tenant that the cache shows to be replaced', async () => {
  const volume = { name: 'data', createdAt: '2026-01-01T00:00:01Z', claim: { namespace: 'shop', name: 'data' } };
  const cache = cacheOf(volume, [acme]);
  const replaced = { ...rival, uid: 'replaced' };
  const get = (kind, id) => cache.get(kind, id);
  const confirm = (kind, id) =>
    kind === Namespaces ? found({ name: 'shop', createdAt, tenantOwners: [replaced] }) : get(Tenants, id);
  expect((await rules.inspect(volume, { ...enforcing, get, confirm, recent: () => replaced })).repairs).toBeUndefined();
});

it.each([
  ['Pending', 1],
  ['Available', 0],
  ['Bound', 0],
])('reads a volume that the bus calls %s %i times before the write, however old it is', async (phase, expected) => {
  const claim = { namespace: 'shop', name: 'data' };
  const volume = { name: 'data', createdAt: '2026-01-01T00:00:01Z', claim, layout: { phase } };
  const cache = cacheOf(volume, [acme]);
  let reads = 0;
  const get = (kind, id) => cache.get(kind === TenantIdentities ? Tenants : kind, id);
  const read = () => (reads++, found({ object: volume }));
  const context = { ...enforcing, get, confirm: get, read };
  expect((await rules.inspect(volume, context)).repairs).toHaveLength(1);
  expect(reads).toBe(expected);
});
