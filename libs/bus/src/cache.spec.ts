import { defineKind } from '@tenure/events';
import { resource } from '@tenure/kube';
import fc from 'fast-check';
import * as z from 'zod';
import { Cache } from './cache';
import { indexOn } from './object-store';

const kind = defineKind({
  ...resource('v1', 'Widget', 'widgets', 'namespaced'),
  fields: { colour: z.string() },
  normalize: () => ({}),
});
const byColour = indexOn(kind, ({ colour }) => [colour]);
const updated = (namespace, name, colour = 'red') => ({
  type: 'updated',
  kind,
  key: `${namespace}/${name}`,
  object: { namespace, name, colour },
});

function cacheOf(scopes, ...events) {
  const cache = new Cache([kind]);
  for (const event of events) cache.apply(event);
  if (scopes) cache.apply({ type: 'coverage', kind, scopes });
  return cache;
}

it.each([
  ['before the first list', undefined, 'ViewUnavailable'],
  ['when the list is refused', [{ state: 'unavailable', why: 'forbidden' }], 'ViewUnavailable'],
  ['when the CRD is missing', [{ state: 'absent' }], 'KindMissing'],
  ['outside the watched namespaces', [{ namespace: 'other', state: 'synced' }], 'NotWatched'],
])('does not call an object absent %s', (_, scopes, reason) => {
  expect(cacheOf(scopes).get(kind, { namespace: 'a', name: 'w' })).toMatchObject({
    state: 'unknown',
    error: { reason },
  });
});

it('calls an object absent in a synced namespace, though another is unavailable', () => {
  const cache = cacheOf([
    { namespace: 'a', state: 'synced' },
    { namespace: 'b', state: 'unavailable' },
  ]);
  expect(['a', 'b'].map((namespace) => cache.get(kind, { namespace, name: 'w' }).state)).toEqual(['absent', 'unknown']);
});

it('knows nothing of an object whose latest message is malformed, until a good one comes', () => {
  const cache = cacheOf([{ state: 'synced' }], updated('a', 'w'), {
    type: 'malformed',
    kind,
    key: 'a/w',
    what: 'message',
    why: 'junk',
  });
  expect(cache.get(kind, { namespace: 'a', name: 'w' }).state).toBe('unknown');
  cache.apply(updated('a', 'w'));
  expect(cache.get(kind, { namespace: 'a', name: 'w' }).state).toBe('found');
  expect(cache.malformed(kind).size).toBe(0);
});

it('finds by an index just what a scan finds, after any events', () => {
  const change = fc.tuple(fc.constantFrom('w', 'x', 'y'), fc.constantFrom('red', 'blue', undefined));
  fc.assert(
    fc.property(fc.array(change), (changes) => {
      const cache = cacheOf([{ state: 'synced' }]);
      for (const [name, colour] of changes) {
        cache.apply(colour ? updated('a', name, colour) : { type: 'deleted', kind, key: `a/${name}` });
        expect(new Set(cache.find(byColour, 'red'))).toEqual(
          new Set(cache.list(kind).filter((each) => each.colour === 'red')),
        );
      }
    }),
    { seed: 7 },
  );
});
