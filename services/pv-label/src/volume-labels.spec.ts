import 'reflect-metadata';
import { View } from '@tenure/bus';
import { absent, found } from '@tenure/errors';
import { Claims, Namespaces, Tenants, Volumes } from '@tenure/events';
import { testedLabelChange } from './label-change';
import { VolumeLabels } from './volume-labels';

const createdAt = '2026-01-01T00:00:00Z';
const [acme, rival] = ['acme', 'rival'].map((name) => ({ name, uid: `${name}-uid` }));

const rules = new VolumeLabels({ pvLabel: { overwrite: false } });

function viewOf(volume, tenantOwners, deletedAt?) {
  const view = new View();
  const add = (kind, object) => view.apply({ type: 'updated', kind, key: object.name, object });
  for (const kind of [Namespaces, Tenants, Volumes])
    view.apply({ type: 'coverage', kind, scopes: [{ state: 'synced' }] });
  for (const tenant of [acme, rival]) add(Tenants, tenant);
  if (tenantOwners) add(Namespaces, { name: 'shop', createdAt, deletedAt, tenantOwners });
  add(Volumes, volume);
  return view;
}

it('calls a volume plainly healthy only where an inspection would find nothing', async () => {
  const seen = new Set();
  for (const owners of [undefined, [], [acme], [acme, rival], [{ ...acme, uid: 'earlier' }]])
    for (const tenantLabel of [undefined, 'acme', 'rival'])
      for (const claim of [undefined, { namespace: 'shop', name: 'data' }]) {
        const volume = { name: 'data', createdAt, claim, tenantLabel };
        const view = viewOf(volume, owners);
        const get = (kind, id) => view.get(kind, id);
        const verdict = await rules.inspect(volume, { get, confirm: get });
        seen.add(`${rules.isPlainlyHealthy(volume, view) ? 'skipped' : 'inspected'}: ${Object.keys(verdict).join()}`);
      }
  expect([...seen].sort()).toEqual(['inspected: ', 'inspected: findings', 'inspected: repairs', 'skipped: ']);
});

describe('a volume that was made in the same second as its namespace', () => {
  it.each([
    ['is labelled while it waits for its claim', {}, 1],
    ['is labelled if its claim is live', { uid: 'ours', live: 'ours' }, 1],
    ['is left alone if its claim is gone', { uid: 'theirs' }, 0],
    ['is left alone if another claim has that name', { uid: 'theirs', live: 'ours' }, 0],
    ['is left alone if no claim can come any more', { deletedAt: createdAt }, 0],
  ])('%s', async (_, { uid, live, deletedAt }, repairs) => {
    const volume = { name: 'data', createdAt, claim: { namespace: 'shop', name: 'data', uid } };
    const view = viewOf(volume, [acme], deletedAt);
    const get = (kind, id) => (kind !== Claims ? view.get(kind, id) : live ? found({ uid: live }) : absent);
    expect((await rules.inspect(volume, { get, confirm: get })).repairs ?? []).toHaveLength(repairs);
  });

  it.each([
    ['once while it is only reported', false, 1],
    ['before every write', true, 3],
  ])('has its claim read %s', async (_, acting, expected) => {
    const volume = { name: 'data', createdAt, claim: { namespace: 'shop', name: 'data', uid: 'ours' } };
    const view = viewOf(volume, [acme]);
    let reads = 0;
    const get = (kind, id) => (kind === Claims ? (reads++, found({ uid: 'ours' })) : view.get(kind, id));
    for (let sweep = 0; sweep < 3; sweep++) await rules.inspect(volume, { acting, get, confirm: get, now: Date.now });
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
