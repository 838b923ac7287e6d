import { absent, found, TenureError, unknown } from '@tenure/errors';
import { judgeWrite, leavesDoubt, OutcomeUnknown } from './lost-reply';

const NOW = '2030-01-01T00:00:10Z';
const failure = (reason, details = {}, message = 'm') => new TenureError('Transient', reason, message, details);
const [reset, refusal] = [failure('Unreachable'), failure('ServerError', { code: 503 })];
const object = { name: 'data', uid: 'u', resourceVersion: '7' };

/** The object at a later version, last written by Tenure unless `metadata` says otherwise. */
const later = (metadata = {}, rest = {}) =>
  found({
    metadata: { ...object, resourceVersion: '8', managedFields: [{ manager: 'tenure', time: NOW }], ...metadata },
    ...rest,
  });
const unchanged = later({ resourceVersion: '7' });

function judge({ verb = 'patch', error = reset, deletedAt = undefined, ...rest }, read) {
  const change = { verb, object: { ...object, deletedAt } };
  const result = judgeWrite({ change, error, sentAt: Date.parse(NOW), ...rest }, read);
  return result instanceof OutcomeUnknown ? 'unknown' : result ? 'failed' : 'applied';
}

const label = { patch: [{ op: 'add', path: '/metadata/labels/a~1b', value: 'x' }] };
const labels = { 'a/b': 'x' };
const release = {
  patch: [{ op: 'remove', path: '/metadata/finalizers/0' }],
  before: { metadata: { finalizers: ['ours', 'other'] } },
  deletedAt: NOW,
};
const relist = {
  patch: [
    { op: 'remove', path: '/status/namespaces/2' },
    { op: 'remove', path: '/status/namespaces/0' },
    { op: 'add', path: '/status/namespaces/1', value: 'd' },
  ],
  before: { status: { namespaces: ['a', 'b', 'c'] } },
};
const listing = (...namespaces) => later({}, { status: { namespaces } });
const edit = { patch: { metadata: { annotations: { a: '1', b: null } }, stringData: { namespaces: 'x' } } };
const byOther = [{ manager: 'capsule', time: NOW }];
const longAgo = [{ manager: 'tenure', time: '2030-01-01T00:00:00Z' }];

it.each([
  ['a label that Tenure wrote', label, later({ labels }), 'applied'],
  ['a label that another wrote', label, later({ labels, managedFields: byOther }), 'unknown'],
  ['a label on what Tenure last wrote long ago', label, later({ labels, managedFields: longAgo }), 'unknown'],
  ['a label that may have been taken off again', label, later(), 'unknown'],
  ['a label on an object that has gone', label, absent, 'unknown'],
  ['a label on a namesake', label, later({ labels, uid: 'other' }), 'unknown'],
  ['an object that cannot be read', label, unknown(reset), 'unknown'],
  ['an unanswered write that may still arrive', label, unchanged, 'unknown'],
  [
    'a write that a gateway gave up on',
    { ...label, error: failure('ServerError', { code: 504 }) },
    unchanged,
    'unknown',
  ],
  ['a write that ended in a 503', { ...label, error: refusal }, unchanged, 'failed'],
  ['a write that was stored before its 503', { ...label, error: refusal }, later({ labels }), 'applied'],
  ['the release of the last finalizer', release, absent, 'applied'],
  ['a release on a live object that has gone', { ...release, deletedAt: undefined }, absent, 'unknown'],
  ['the release of one of two', release, later({ finalizers: ['other'], managedFields: [] }), 'applied'],
  ['a release that another release overtook', release, later({ finalizers: ['ours'] }), 'unknown'],
  ['edits to a list', relist, listing('b', 'd'), 'applied'],
  ['edits to a list that has other items', relist, listing('b', 'd', 'c'), 'unknown'],
  ['edits to a list that was not read', { patch: relist.patch }, listing('b', 'd'), 'unknown'],
  ['a merge patch', edit, later({ annotations: { a: '1', c: '3' } }), 'applied'],
  ['a merge patch whose removal does not show', edit, later({ annotations: { a: '1', b: '2' } }), 'unknown'],
  ['a creation', { verb: 'create' }, later(), 'applied'],
  ['a creation that another made', { verb: 'create' }, later({ managedFields: byOther }), 'failed'],
  ['a creation that may still arrive', { verb: 'create' }, absent, 'unknown'],
  ['a deletion', { verb: 'delete' }, absent, 'applied'],
  ['a deletion that a finalizer holds', { verb: 'delete' }, later({ deletionTimestamp: NOW }), 'applied'],
  ['a deletion that its guard must refuse', { verb: 'delete' }, later(), 'failed'],
])('judges %s', (_, write, read, outcome) => expect(judge(write, read)).toBe(outcome));

it('has no doubt about a write that was refused, or found no server', () => {
  const nobodyThere = failure('Unreachable', { cause: { code: 'ECONNREFUSED' } });
  expect([nobodyThere, failure('Throttled'), failure('WebhookUnavailable')].some(leavesDoubt)).toBe(false);
  expect([reset, refusal, failure('Timeout'), failure('Cancelled')].every(leavesDoubt)).toBe(true);
});
