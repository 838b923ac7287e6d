import { collectedAfter, collectedWith } from './owned';

const owned = (uid: string, ...owners: string[]) => ({
  type: { apiVersion: 'v1', plural: 'namespaces' },
  object: { metadata: { uid, ownerReferences: owners.map((each) => ({ uid: each })) } },
});

it('collects an object once all of its owners have gone, to any depth', () => {
  const items = [
    owned('grandchild', 'child', 'shop'),
    owned('child', 'shop'),
    owned('shared', 'shop', 'tenant'),
    owned('other', 'tenant'),
    owned('shop', 'child'),
  ];
  expect(collectedAfter('shop', items).map(({ object }) => object.metadata.uid)).toEqual(['grandchild', 'child']);
});

it('counts a namespace whose other owners go in the same run, even if it is in that run itself', () => {
  const items = [owned('both', 'a', 'b'), owned('stays', 'a', 'c'), owned('of-b', 'b')];
  const going = (...others: string[]) => collectedWith('a', others, items).map(({ object }) => object.metadata.uid);
  expect([going(), going('b'), going('b', 'both')]).toEqual([[], ['both'], ['both']]);
});
