import { collectedAfter } from './owned';

const owned = (uid: string, ...owners: string[]) => ({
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
