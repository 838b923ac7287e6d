import { isNamespaceName } from '@tenure/kube';
import fc from 'fast-check';
import { planEdit } from './list-edit';

const now = Date.parse('2030-01-01T00:00:00Z');
const timing = { stuckAfter: 120_000, minEditInterval: 30_000 };
const facts = (secret, healthByName, suspended = []) => ({
  secret: { prune: 'missing', ...secret },
  healthByName: new Map(Object.entries(healthByName)),
  suspensions: { current: suspended.map((name) => ({ name })), expired: [] },
  now,
});
const [open, missing] = [{ state: 'open' }, { state: 'missing' }];

it('never empties or reorders a list, acts on doubt, or adds a name that it did not remove', () => {
  const names = ['a', 'b', 'c', 'd'];
  const health = fc.record({
    state: fc.constantFrom('open', 'missing', 'terminating', 'forbidden', 'unknown'),
    since: fc.constantFrom(0, now),
    operatorManaged: fc.boolean(),
    checkError: fc.constantFrom(undefined, undefined, new Error('timeout')),
  });
  let edits = 0;
  const property = fc.property(
    fc.array(fc.constantFrom(...names, '*'), { maxLength: 6 }),
    fc.constantFrom(undefined, 'yes', 'missing', 'terminating', 'inaccessible'),
    fc.record(Object.fromEntries(names.map((name) => [name, health]))),
    fc.subarray(names),
    (namespaces, prune, healthByName, suspended) => {
      const edit = planEdit(facts({ namespaces, prune }, healthByName, suspended), timing);
      if (!edit || edit.remove.length + edit.restore.length === 0) return;
      edits++;
      expect(['missing', 'terminating', 'inaccessible']).toContain(prune);
      expect(namespaces).not.toEqual([]);
      expect(edit.list.some(isNamespaceName)).toBe(true);
      expect(edit.list).toEqual([...namespaces.filter((name) => !edit.remove.includes(name)), ...edit.restore]);
      for (const name of edit.restore) {
        expect(suspended).toContain(name);
        expect(healthByName[name]).toMatchObject({ state: 'open', checkError: undefined });
      }
      for (const { state, ...rest } of edit.remove.map((name) => healthByName[name])) {
        expect(rest.checkError).toBeUndefined();
        if (state === 'missing') continue;
        expect(['terminating', 'forbidden']).toContain(state);
        expect(rest.operatorManaged).toBe(false);
        if (prune === 'terminating') expect(state).toBe('terminating');
        else expect({ prune, ...rest }).toMatchObject({ prune: 'inaccessible', since: 0 });
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 2000 });
  expect(edits).toBeGreaterThan(100);
});

it('swaps the last dead name for one that is back', () => {
  expect(planEdit(facts({ namespaces: ['a'] }, { a: missing, b: open }, ['b']), timing).list).toEqual(['b']);
});

it.each([
  ['2029-12-31T23:59:31Z', false],
  ['2029-12-31T23:59:30Z', true],
  ['2030-01-01T00:00:05Z', false],
  ['2999-01-01T00:00:00Z', true],
  ['yesterday', true],
])('after an edit at %s, edits: %s', (editedAt, due) => {
  const edit = planEdit(facts({ namespaces: ['a', 'b'], editedAt }, { a: open, b: missing }), timing);
  expect(edit !== undefined).toBe(due);
});

it.each([
  ['terminating', { state: 'terminating', since: now }, ['b', 'c']],
  ['terminating', { state: 'terminating', since: now, operatorManaged: true }, undefined],
  ['terminating', missing, undefined],
  ['inaccessible', { state: 'terminating', since: 0 }, undefined],
])('straight after an edit, under %s and beside a missing name, %j removes %j', (prune, b, removed) => {
  const secret = { namespaces: ['a', 'b', 'c'], prune, editedAt: new Date(now).toISOString() };
  expect(planEdit(facts(secret, { a: open, b, c: missing }), timing)?.remove).toEqual(removed);
});

it('forgets a name that its owner has listed again, but not one that is still dead', () => {
  const secret = { namespaces: ['a', 'b'], editedAt: new Date(now).toISOString() };
  expect(planEdit(facts(secret, { a: open, b: missing }, ['a', 'b']), timing)).toMatchObject({
    forget: ['a'],
    remove: [],
  });
});
