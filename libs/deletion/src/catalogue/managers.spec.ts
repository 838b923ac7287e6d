import { lastServedAt, statusWrittenAt } from './managers';

const [FINALIZER, TIME] = ['acme.io/cleanup', '2026-01-01T00:00:00Z'];
const STATUS = { 'f:status': {} };
const ADDED = { 'f:metadata': { 'f:finalizers': { [`v:"${FINALIZER}"`]: {} } } };
const author = { manager: 'pipeline', time: TIME, fieldsV1: { 'f:spec': {} } };
const writtenBy = (...entries) => ({
  metadata: { deletionTimestamp: TIME, managedFields: entries.map((each) => ({ time: TIME, ...each })) },
});

it.each([
  ['helm-controller', true],
  ['provider-terraform', true],
  ['kube-ovn-controller', true],
  ['kube-controller-manager', false],
])('says whether a status that %s wrote in the second of the deletion shows life: %s', (manager, showsLife) => {
  const object = writtenBy({ manager, subresource: 'status', fieldsV1: STATUS });
  expect(statusWrittenAt(object)).toBe(showsLife ? TIME : undefined);
  expect(lastServedAt(object, FINALIZER)).toBe(showsLife ? Date.parse(TIME) : 0);
});

it('takes an added finalizer for a sign of life, unless it came with a manifest', () => {
  const servedAt = (...entries) => lastServedAt(writtenBy(...entries), FINALIZER);
  expect(servedAt(author, { manager: 'manager', fieldsV1: ADDED })).toBe(Date.parse(TIME));
  expect(servedAt(author, { manager: 'kubectl-patch', fieldsV1: ADDED })).toBe(0);
  expect(servedAt({ ...author, fieldsV1: { ...author.fieldsV1, ...ADDED } })).toBe(0);
});
