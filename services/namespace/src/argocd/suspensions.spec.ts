import fc from 'fast-check';
import { ClusterSecrets } from '@tenure/events';
import { planEdit } from './list-edit';
import { listFindings } from './list-findings';
import { listRepair } from './list-repair';
import { readSuspensions, recordOf as recordFor, SUSPENSION_MS } from './suspensions';

const secret = { namespace: 'argocd', name: 'prod', server: 'https://kubernetes.default.svc' };
const at = '2030-01-01T00:00:00.000Z';
const now = Date.parse(at);
const recordOf = (names) =>
  recordFor(
    secret,
    names.map((name) => ({ name, at })),
  );
const namesIn = (suspended, changes = {}, time = now) =>
  readSuspensions({ ...secret, suspended, ...changes }, time).current.map(({ name }) => name);

it('keeps the stored format', () => {
  expect(recordOf(['ci-1'])).toBe(
    '{"version":1,"namespaces":[{"name":"ci-1","at":"2030-01-01T00:00:00.000Z","check":"Vf39i_EX"}]}',
  );
});

it('lets entries expire', () => {
  expect(namesIn(recordOf(['a']), {}, now + SUSPENSION_MS - 1)).toEqual(['a']);
  expect(namesIn(recordOf(['a']), {}, now + SUSPENSION_MS)).toEqual([]);
});

it('ignores a record of another version, Secret or server', () => {
  expect(namesIn(recordOf(['a']).replace('"version":1', '"version":2'))).toEqual([]);
  expect(namesIn(recordOf(['a']), { name: 'copy' })).toEqual([]);
  expect(namesIn(recordOf(['a']), { server: 'https://other.test' })).toEqual([]);
});

it('never yields a new name, however it is mangled', () => {
  const text = recordOf(['ci-1', 'ci-2']);
  const mangled = fc
    .tuple(fc.nat(text.length), fc.nat(3), fc.stringMatching(/^[a-z0-9",:{}[\]]{0,4}$/))
    .map(([from, cut, typed]) => text.slice(0, from) + typed + text.slice(from + cut));
  const property = fc.property(fc.oneof(mangled, fc.json()), (suspended) => {
    expect(['ci-1', 'ci-2']).toEqual(expect.arrayContaining(namesIn(suspended)));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

describe('across edits', () => {
  const MAIN = 'tenure.dev/suspended-namespaces';
  const named = (count, width = 12) => Array.from({ length: count }, (_, index) => String(index).padStart(width, 'n'));
  const base64 = (text) => Buffer.from(text).toString('base64');

  /** Makes the edit that is due when just `dead` are missing, and gives the Secret and its findings afterwards. */
  function edit({ list, annotations = {} }, dead, time = now) {
    const factsOf = (namespaces, stored) => {
      const identity = { ...secret, uid: 'u', resourceVersion: '1', creationTimestamp: at };
      const projected = ClusterSecrets.project({
        metadata: { ...identity, annotations: { ...stored, 'tenure.dev/prune': 'missing' } },
        data: { server: base64(secret.server), namespaces: base64(namespaces.join(',')) },
      });
      const suspensions = readSuspensions(projected, time);
      const names = [...namespaces, ...suspensions.current.map(({ name }) => name)];
      const healthByName = new Map(names.map((name) => [name, { state: dead.includes(name) ? 'missing' : 'open' }]));
      return { secret: projected, suspensions, healthByName, now: time };
    };
    const before = factsOf(list, annotations);
    const plan = planEdit(before, { stuckAfter: 0, minEditInterval: 0 });
    const { change, evidence } = listRepair(before, plan);
    const patched = { ...annotations, ...change.patch(new Date(time).toISOString()).metadata.annotations };
    const stored = Object.fromEntries(Object.entries(patched).filter(([, value]) => value !== null));
    return { list: plan.list, annotations: stored, evidence, findings: listFindings(factsOf(plan.list, stored)) };
  }

  it('keeps 300 names in one annotation, and restores them all', () => {
    const list = named(1000);
    const pruned = edit({ list }, list.slice(0, 300));
    expect(pruned.annotations[MAIN]).toBe(recordOf(list.slice(0, 300)));
    expect(Object.keys(pruned.annotations).sort()).toEqual(['tenure.dev/edited-at', MAIN]);
    const restored = edit(pruned, []);
    expect(restored.list.toSorted()).toEqual(list.toSorted());
    expect(restored.findings).toEqual([]);
    expect(Object.keys(restored.annotations).sort()).toEqual(['tenure.dev/edited-at', 'tenure.dev/returns']);
  });

  // Version 0.1.0 kept 200 names in the main annotation. The second held up to 128 KiB, and 192 KiB with the owner's.
  it.each([
    [63, 0, 1040],
    [5, 0, 1927],
    [63, 150_000, 369],
  ])(
    'loses none of a full record in two annotations: names of %i characters, %i other bytes',
    (width, bytes, older) => {
      const dead = named(older + 200, width);
      const annotations = {
        [`${MAIN}-older`]: recordOf(dead.slice(0, older)),
        [MAIN]: recordOf(dead.slice(older)),
        other: 'x'.repeat(bytes),
      };
      expect(edit({ list: ['default'], annotations }, []).list).toEqual(['default', ...dead]);
      const merged = edit({ list: ['default', 'a'], annotations }, [...dead, 'a']);
      expect(merged.annotations[MAIN]).toBe(recordOf([...dead, 'a']));
      expect(merged.annotations[`${MAIN}-older`]).toBeUndefined();
      expect(edit(merged, []).list).toEqual(['default', ...dead, 'a']);
    },
  );

  it.each([0, 150_000, 200_000])('warns of what has no room beside %i bytes of other annotations', (bytes) => {
    const dead = named(1500, 63);
    const pruned = edit({ list: ['default', ...dead], annotations: { other: 'x'.repeat(bytes) } }, dead);
    expect(Object.entries(pruned.annotations).flat().join('').length).toBeLessThan(256 * 1024);
    const { forgotten } = pruned.evidence;
    const restored = edit(pruned, []);
    expect([...forgotten, ...restored.evidence.restored]).toEqual(dead);
    expect(restored.findings).toMatchObject([{ reason: 'ManagedNamespaceSuspended', severity: 'warning' }]);
    expect(restored.findings[0].message).toContain(`: ${forgotten.at(-1)}, `);
    expect(restored.findings[0].message).toContain(`and ${forgotten.length - 100} more`);
  });

  it('names what has expired until it is listed again, and never restores it', () => {
    const expired = edit(edit({ list: ['default', 'a'] }, ['a']), [], now + SUSPENSION_MS);
    expect(expired).toMatchObject({
      list: ['default'],
      evidence: { forgotten: ['a'] },
      findings: [{ severity: 'info', namespaces: ['a'], message: expect.stringContaining('7 days have passed: a.') }],
    });
    const relisted = edit({ ...expired, list: ['default', 'a', 'b'] }, ['b'], now + SUSPENSION_MS);
    expect(relisted.findings).toMatchObject([{ namespaces: ['b'] }]);
  });

  it.each([MAIN, `${MAIN}-older`, 'tenure.dev/forgotten-namespaces'])(
    'quotes an unreadable %s as it writes over it',
    (key) => {
      const pruned = edit({ list: ['default', 'a'], annotations: { [key]: '{"version":2}' } }, ['a']);
      expect(pruned.evidence.unreadable).toEqual(['{"version":2}']);
      expect(edit(pruned, []).findings).toMatchObject([{ message: expect.stringContaining('could not read') }]);
    },
  );
});
