import type { TaskParts } from '@tenure/controller';
import { Holds } from '@tenure/events';
import type { KeptMaps } from './kept-maps';
import { Ledger } from './ledger';
import { Roster } from './roster';

it("stays within a ConfigMap's limit when names have several bytes for each character", async () => {
  const things = ['倉'.repeat(3000)];
  const holds = Array.from({ length: 2500 }, (_, index) => ({ uid: `uid-${index}`, finalizer: 'f', things }));
  const life = new AbortController();
  const sizes: number[] = [];
  const maps = {
    ...{ isListed: true, place: { namespace: 'tenure', prefix: 'tenure' }, get: () => undefined },
    write: async (_shards, _name, data) => {
      if (sizes.push(Buffer.byteLength(Object.values(data).join(''))) === 16) life.abort();
      return true;
    },
  };
  const parts = { session: { signal: life.signal }, cache: { list: (kind) => (kind === Holds ? holds : []) } };
  const roster = new Roster(new Ledger());
  await roster.run(maps as unknown as KeptMaps, parts as unknown as TaskParts);
  expect(Math.max(...sizes)).toBeLessThan(2 ** 20);
  expect(roster.gaps()).toHaveLength(1);
});
