import { TenureError } from '@tenure/errors';
import fc from 'fast-check';
import { CreationOrders, namespaceCameFirst } from './creation-order';

it('finds which came first in a few dozen probes, however much either has changed since', async () => {
  const gap = fc.integer({ min: 0, max: 1_000_000 });
  const born = fc.uniqueArray(fc.integer({ min: 2, max: 300 }), { minLength: 2, maxLength: 2 });
  const property = fc.asyncProperty(gap, born, gap, gap, async (start, offsets, first, second) => {
    const [namespace, volume] = offsets.map((offset) => start + offset);
    let probes = 0;
    const probe = async (at) => (probes++, [at >= namespace, at >= volume]);
    expect(await namespaceCameFirst(probe, [namespace + first, volume + second])).toBe(namespace < volume);
    expect(probes).toBeLessThan(36);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

/** The namespace was made at revision 5 and the volume at 9. `latest` has the revision of each kind's store. */
function prove({ latest = { namespaces: 20, persistentvolumes: 20 }, error = undefined }) {
  const born = { namespaces: 5, persistentvolumes: 9 };
  async function* pages({ plural }, { atVersion }) {
    if (error && atVersion) throw error;
    const at = Number(atVersion ?? latest[plural]);
    yield { metadata: { resourceVersion: `${at}` }, items: at >= born[plural] ? [{ metadata: { uid: 'u' } }] : [] };
  }
  const [volume, namespace] = ['9', '5'].map((resourceVersion) => ({ name: 'x', uid: 'u', resourceVersion }));
  return new CreationOrders().proveNewer(volume, namespace, { pages });
}

it.each([
  ['history shows it', {}, { isProven: true }],
  ['the kinds have stores of their own', { latest: { namespaces: 20, persistentvolumes: 30 } }, { isFinal: true }],
  ['history is compacted', { error: new TenureError('Transient', 'Expired', 'm') }, { isFinal: true }],
  ['the list is refused', { error: new TenureError('Denied', 'Forbidden', 'm') }, { isFinal: false }],
])('says whether a volume is proven newer when %s', async (_, cluster, order) => {
  expect(await prove(cluster)).toMatchObject(order);
});
