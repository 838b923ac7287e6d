import fc from 'fast-check';
import { isLeft, orderDeletions } from './order';

const item = (name: string, owners: string[] = [], plural = 'widgets') => ({
  type: { apiVersion: 'v1', plural },
  object: { metadata: { name, uid: name, ownerReferences: owners.map((uid) => ({ uid })) } },
});
const held = (object, relations = {}) => ({
  ...{ item: object, finalizers: ['example.com/cleanup'], guardsData: true, needs: [], waitsFor: [], manages: [] },
  ...relations,
});
const order = (items, holders) =>
  orderDeletions(items, holders).map(
    ({ item, rank, orphan }) => `${rank} ${item.object.metadata.name}${orphan ? ' orphan' : ''}`,
  );

it('goes from the top owner down, and leaves out owners elsewhere and whatever holds nothing', () => {
  const [top, middle, leaf] = [item('top', ['tenant']), item('middle', ['top']), item('leaf', ['middle'])];
  expect(order([leaf, middle, top, item('plain')], [held(leaf)])).toEqual(['1 top', '2 middle', '3 leaf']);
});

it('deletes an object before what it needs, even if that owns it', () => {
  const [cluster, topic] = [item('cluster'), item('topic', ['cluster'])];
  expect(order([cluster, topic], [held(cluster), held(topic, { needs: [cluster] })])).toEqual(['1 topic', '2 cluster']);
});

it("deletes an object before the owner of what it needs, or keeps that if the owner is also the object's", () => {
  const [stack, secret] = [item('stack'), item('login', ['stack'], 'secrets')];
  const [apart, within] = [item('apart'), item('within', ['stack'])];
  const needs = [secret];
  expect(order([stack, secret, apart], [held(stack), held(apart, { needs })])).toEqual(['1 apart', '2 stack']);
  expect(order([stack, secret, within], [held(stack), held(within, { needs })])).toEqual([
    '1 stack orphan',
    '2 within',
  ]);
});

it('deletes the held owner of a Secret last, though nothing is known to need that', () => {
  const [source, database, bucket] = [item('source'), item('database'), item('bucket')];
  const secrets = [item('login', ['source'], 'secrets'), item('address', ['database'], 'secrets')];
  const holders = [held(source, { guardsData: false }), held(database), held(bucket)];
  expect(order([source, database, bucket, ...secrets], holders)).toEqual(['1 bucket', '2 database', '3 source']);
});

it('leaves an object that a controller outside would make again, unless it guards data', () => {
  const copy = item('copy');
  copy.object.metadata.ownerReferences = [{ uid: 'cluster-wide', controller: true }];
  expect(order([copy], [held(copy, { guardsData: false })])).toEqual([]);
  expect(order([copy], [held(copy)])).toEqual(['1 copy']);
});

it('keeps the claims of an owner with no finalizer', () => {
  const [set, pod, claim] = [item('set'), item('pod', ['set']), item('data', ['set'], 'persistentvolumeclaims')];
  expect(order([set, pod, claim], [held(pod)])).toEqual(['1 set orphan', '2 pod']);
});

it('deletes what an object waits for, and leaves an object that waits for a claim', () => {
  const [project, app, snapshot] = [item('project'), item('app'), item('snapshot')];
  const claim = item('copy', [], 'persistentvolumeclaims');
  const holders = [held(project, { waitsFor: [app] }), held(snapshot, { waitsFor: [claim] }), held(claim)];
  expect(order([project, app, snapshot, claim], holders)).toEqual(['1 app', '2 project']);
});

it('gives an order that can be carried out, with no Secret in it, whatever refers to what', () => {
  const names = ['a', 'b', 'c', 'd', 'e', 'f'];
  const some = fc.subarray(names, { maxLength: 2 });
  const shape = fc.record({ owners: some, needs: some, waitsFor: some, manages: some, kind: fc.nat(5) });
  let ordered = 0;
  const property = fc.property(fc.array(shape, { minLength: 6, maxLength: 6 }), (shapes) => {
    const items = shapes.map(({ owners, kind }, at) => item(names[at], owners, kind === 0 ? 'secrets' : 'widgets'));
    const named = (wanted) => wanted.map((name) => items[names.indexOf(name)]);
    const holders = shapes.flatMap(({ kind, needs, waitsFor, manages }, at) =>
      kind > 3 ? [] : held(items[at], { needs: named(needs), waitsFor: named(waitsFor), manages: named(manages) }),
    );
    const steps = orderDeletions(items, holders);
    expect(steps.filter((step) => isLeft(step.item))).toEqual([]);
    for (const [at, { after }] of steps.entries())
      for (const earlier of after) expect(steps.slice(0, at)).toContain(earlier);
    if (steps.some(({ rank }) => rank > 2)) ordered++;
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
  expect(ordered).toBeGreaterThan(100);
});
