import { membershipOf } from './tenant';

const owner = (name: string, uid: string) => ({ apiVersion: 'capsule.clastix.io/v1beta2', kind: 'Tenant', name, uid });
const namespace = (metadata: object) => ({
  metadata: { name: 'shop', uid: 'shop', resourceVersion: '1', creationTimestamp: '2030-01-01T00:00:00Z', ...metadata },
});
function standing(metadata: object, { annotations = {}, ...tenant } = {}) {
  const acme = { metadata: { name: 'acme', uid: 'now', annotations }, ...tenant };
  const all = membershipOf(acme, [namespace(metadata)], Date.parse('2030-01-01'));
  return Object.keys(all).filter((key) => all[key].length > 0);
}
const own = { ownerReferences: [owner('acme', 'now')] };

it.each([
  ['is owned', own, {}, ['members']],
  ["is another's", { ownerReferences: [owner('globex', 'other')] }, {}, []],
  ['has only the label', { labels: { 'capsule.clastix.io/tenant': 'acme' } }, {}, ['spared']],
  ['was owned by an earlier Tenant of that name', { ownerReferences: [owner('acme', 'then')] }, {}, ['spared']],
  ['has two Tenants', { ownerReferences: [owner('acme', 'now'), owner('globex', 'other')] }, {}, ['refusals']],
  ['is only in the status', {}, { status: { spaces: [{ name: 'shop' }] } }, ['refusals']],
  ['is owned by a Tenant that prevents deletion', own, { spec: { preventDeletion: true } }, ['members', 'refusals']],
  [
    'is owned by a kept Tenant',
    own,
    { annotations: { 'tenure.dev/keep-until': '2030-01-01' } },
    ['members', 'refusals'],
  ],
])('judges a namespace that %s', (_, metadata, tenant, expected) =>
  expect(standing(metadata, tenant)).toEqual(expected),
);
