import fc from 'fast-check';
import { readConditions } from './conditions';

const saying = (type: string, message: string, status = 'True') => readConditions([{ type, status, message }]);
const failing = (...errors: string[]) =>
  saying(
    'NamespaceDeletionContentFailure',
    `Failed to delete all resource types, ${errors.length} remaining: ${errors.join(', ')}`,
  ).failures;

it('tells apart errors that were joined with commas, and keeps the commas of a refusal', () => {
  expect(
    failing(
      'Internal error occurred: failed calling webhook "a.example.com": failed to call webhook: Post "https://hooks.test/t0ken?timeout=10s": EOF',
      'admission webhook "b.example.com" denied the request: no, not today, thanks',
      `configmaps "Unknown" is forbidden: ValidatingAdmissionPolicy 'keep' with binding 'here' denied request: kept`,
      'conversion webhook for example.com/v1, Kind=Gadget failed: service "convert" not found',
      'unexpected items still remain in namespace: ci for gvr: /v1, Resource=pods',
    ),
  ).toEqual([
    { type: 'outage', webhook: 'a.example.com', words: 'Post "https://hooks.test": EOF' },
    { type: 'refusal', webhook: 'b.example.com', words: 'no, not today, thanks' },
    { type: 'policy', policy: 'keep', binding: 'here', words: 'kept' },
    { type: 'conversion', apiVersion: 'example.com/v1', kind: 'Gadget', words: 'service "convert" not found' },
    { type: 'lingering', plural: 'pods' },
  ]);
});

it('takes a refusal that quotes an outage for a refusal', () => {
  expect(failing('admission webhook "b" denied the request: failed calling webhook "c": EOF')).toMatchObject([
    { type: 'refusal', webhook: 'b' },
  ]);
});

it('keeps an error that it does not know', () => {
  expect(failing('etcdserver: request timed out')).toEqual([{ type: 'other', words: 'etcdserver: request timed out' }]);
});

it('reads group versions, kinds and finalizers, from true conditions only', () => {
  const stale = (version: string) => `${version}: stale GroupVersion discovery: ${version}`;
  const discovery = `Discovery failed for some groups, 2 failing: unable to retrieve the complete list of server APIs: ${stale('a.io/v1beta1')}, ${stale('b.io/v2')}`;
  expect(saying('NamespaceDeletionDiscoveryFailure', discovery)).toMatchObject({
    undiscovered: ['a.io/v1beta1', 'b.io/v2'],
    failures: [],
  });
  expect(saying('NamespaceDeletionDiscoveryFailure', discovery, 'False').undiscovered).toEqual([]);
  const content =
    'Some resources are remaining: configmaps. has 2 resource instances, gadgets.example.com has 1 resource instances';
  expect([...saying('NamespaceContentRemaining', content).remaining]).toEqual([
    ['configmaps', 2],
    ['gadgets.example.com', 1],
  ]);
  const held =
    'Some content in the namespace has finalizers remaining: a.io/x in 2 resource instances, b in 1 resource instances';
  expect([...saying('NamespaceFinalizersRemaining', held).finalizers]).toEqual([
    ['a.io/x', 2],
    ['b', 1],
  ]);
});

it('quotes any refusal, at a bounded length', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'binary', maxLength: 2000, size: 'max' }), (words) => {
      const [first] = failing(`admission webhook "b" denied the request: ${words}`);
      expect(first).toMatchObject({ type: 'refusal', webhook: 'b' });
      expect(first.words.length).toBeLessThanOrEqual(601);
    }),
    { seed: 1 },
  );
});

it.each([0, 32_677])('quotes no credential from a refusal that follows %i other characters', (length) => {
  const refusal = 'admission webhook "a" denied the request: dial postgres://admin:hunter2hunter2hunter2hunter2@db';
  const message = `${'x'.repeat(length)}, ${refusal}`;
  const { failures } = readConditions([{ type: 'NamespaceDeletionContentFailure', status: 'True', message }]);
  expect(failures.at(-1)).toMatchObject({
    type: 'refusal',
    words: expect.stringMatching(/^dial( postgres:\/\/REDACTED@db)?$/),
  });
});
