import 'reflect-metadata';
import { Cache } from '@tenure/bus';
import { Namespaces, Tenants } from '@tenure/events';
import fc from 'fast-check';
import { Membership } from './membership';

const membership = new Membership();
const name = fc.constantFrom('a', 'b');
const owner = fc.record({ name, uid: fc.constantFrom('now', 'earlier') });

function cacheOf(namespace, tenants) {
  const cache = new Cache([Namespaces, Tenants]);
  const add = (kind, object) => cache.apply({ type: 'updated', kind, key: object.name, object });
  for (const kind of cache.kinds) cache.apply({ type: 'coverage', kind, scopes: [{ state: 'synced' }] });
  add(Namespaces, namespace);
  for (const each of tenants) add(Tenants, { name: each, uid: 'now' });
  return cache;
}

it('skips exactly the namespaces in which a command would suspect nothing', async () => {
  const fields = fc.record({
    tenantLabel: fc.option(name, { nil: undefined }),
    tenantOwners: fc.array(owner, { maxLength: 2 }),
  });
  await fc.assert(
    fc.asyncProperty(fields, fc.subarray(['a', 'b']), async (each, tenants) => {
      const namespace = { name: 'shop', ...each };
      const cache = cacheOf(namespace, tenants);
      let suspected = false;
      const read = async () => ((suspected = true), { state: 'absent' });
      await membership.inspect(namespace, {
        get: cache.get.bind(cache),
        gap: cache.gap.bind(cache),
        policy: { looksOnce: true },
        read,
      });
      expect(membership.isHealthy(namespace, cache)).toBe(!suspected);
    }),
    { seed: 1, numRuns: 500 },
  );
});
