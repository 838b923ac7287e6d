import { asParagraph } from '@tenure/findings';
import { catalogueEntry } from '../catalogue/schema';
import { nextTry, waysOut, type HeldObject } from './ways-out';

const metadata = { name: 'd', namespace: 'n', uid: 'u', resourceVersion: '7' };
const type = { apiVersion: 'a.io/v1', kind: 'Disk', plural: 'disks', namespaced: true };
const keep = { outcome: 'keeps', step: 'keep it', patch: '{"spec":{"keep":true}}' };
const PATCH = `kubectl patch disks.a.io/d -n n --type=merge -p '{"spec":{"keep":true},"metadata":{"uid":"u"}}'`;

const held = (facts: object, rest: object = {}) =>
  ({
    item: { type, object: { metadata } },
    whole: { metadata, spec: { tier: 'cold' } },
    entry: catalogueEntry.parse({
      ...{ finalizers: ['a'], controller: { name: 'b' }, forcing: { leaves: 'unknown' } },
      ...facts,
    }),
    controller: { state: 'Running', evidence: '', workload: { kind: 'Deployment', namespace: 'ops', name: 'op' } },
    paused: false,
    ...rest,
  }) as HeldObject;

const said = (object) => waysOut(object).map((step) => `${step.effect}: ${asParagraph([step])}`);

describe('a way out', () => {
  const byTier = (tier: string) => ({ waysOut: [{ ...keep, when: [{ field: 'spec.tier', is: [tier] }] }] });

  it('is offered only to an object that it suits', () => {
    expect(said(held(byTier('cold')))).toEqual([`leaves: You can keep it: ${PATCH}`]);
    expect(said(held(byTier('hot')))).toEqual([]);
  });

  it('has its condition and no command if the object was not read', () => {
    expect(said(held(byTier('hot'), { whole: undefined }))).toEqual(['leaves: If spec.tier is hot, you can keep it.']);
  });

  it('is not offered while the controller that it needs is paused or gone', () => {
    const ways = { waysOut: [keep, { outcome: 'keeps', step: 'copy it', needsController: false }] };
    for (const rest of [{ paused: true }, { controller: { state: 'Gone' } }])
      expect(said(held(ways, rest))).toEqual(['leaves: You can copy it.']);
  });

  it('has its caveat before its command', () => {
    expect(said(held({ waysOut: [{ ...keep, caveat: 'Its pool takes it along.' }] }))).toEqual([
      `leaves: You can keep it. Its pool takes it along: ${PATCH}`,
    ]);
  });

  it('says what wakes a controller that does not notice it', () => {
    const retry = { byItself: 'within an hour', wake: 'restart' };
    expect(said(held({ waysOut: [{ ...keep, wakes: false }], retry }))).toEqual([
      `leaves: You can keep it: ${PATCH}`,
      `leaves: The controller notices that change only when it next tries the deletion. It tries again within an hour. To make the controller try now, restart it: kubectl rollout restart deployment/op -n ops`,
    ]);
  });

  it('says that only once, and not after the step that destroys', () => {
    const waysOut = [
      { outcome: 'destroys', step: 'empty it', wakes: false },
      { ...keep, wakes: false },
    ];
    expect(said(held({ waysOut, retry: { wake: 'restart' } }))).toEqual([
      'destroys: You can empty it. That destroys data. The controller notices that change only when it next tries the deletion.',
      `leaves: You can keep it: ${PATCH}`,
      expect.stringMatching(/^leaves: .*kubectl rollout restart/),
    ]);
  });
});

describe('the next try', () => {
  it('is brought forward by nothing that the entry does not state', () => {
    expect(asParagraph(nextTry(held({}), 'repairs'))).toBe('');
  });

  it("is brought forward by a new value of the controller's own annotation", () => {
    expect(asParagraph(nextTry(held({ retry: { wake: 'annotation', annotation: 'a.io/now' } }), 'repairs'))).toBe(
      'Make the controller try now: kubectl annotate disks.a.io/d -n n --overwrite a.io/now=7',
    );
  });
});
