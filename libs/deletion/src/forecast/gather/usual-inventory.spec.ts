import { describeRef } from '@tenure/findings';
import { usualInventory } from './usual-inventory';

const served = [
  { apiVersion: 'v1', kind: 'Namespace', namespaced: false },
  { apiVersion: 'v1', kind: 'Secret', namespaced: true },
  { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', namespaced: false },
];

it.each([
  [{ status: { appliedResources: [{ kind: 'Secret', namespace: 'prod', name: 'a' }] } }, ['Secret prod/a']],
  [{ status: { inventory: [{ group: '', kind: 'Secret', name: 'a' }] } }, ['Secret shop/a']],
  [
    { status: { inventory: { entries: [{ id: '_a__b_rbac.authorization.k8s.io_ClusterRole' }] } } },
    ['ClusterRole a:b'],
  ],
  [
    { spec: { forProvider: { manifest: { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'prod' } } } } },
    ['Namespace prod'],
  ],
  [{ spec: { secretRef: { kind: 'Secret', namespace: 'prod', name: 'a' } } }, []],
  [
    {
      status: {
        resources: [
          { kind: 'Bucket', name: 'a' },
          { group: 'vault.example.com', kind: 'Secret', name: 'a' },
        ],
      },
    },
    [],
  ],
  [{ spec: { resources: { limits: { cpu: '1' } } } }, []],
])('reads %j as %j', (fields, expected) => {
  expect(usualInventory({ metadata: { namespace: 'shop' }, ...fields }, served).map(describeRef)).toEqual(expected);
});

it('finds nothing in an object with thousands of nested fields', () => {
  const spec = Array.from({ length: 9000 }).reduce((inner) => ({ inner }), {});
  expect(usualInventory({ metadata: { name: 'deep' }, spec }, [])).toEqual([]);
});
