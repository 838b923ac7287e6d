import { successorAmong, successorIn } from './renamed';

const type = { apiVersion: 'shop.acme.io/v1', kind: 'Widget', plural: 'widgets', namespaced: true };

function widget(day: number, finalizer: string, manager = 'acme') {
  const fieldsV1 = { 'f:metadata': { 'f:finalizers': { [`v:"${finalizer}"`]: {} } } };
  const metadata = {
    creationTimestamp: `2026-01-0${day}T00:00:00Z`,
    finalizers: [finalizer],
    managedFields: [{ manager, fieldsV1 }],
  };
  return { type, object: { metadata } };
}

it.each([
  ['signer.acme.io', 'signer.acme.io/widget', true],
  ['finalizer.acme.io', 'acme.io/finalizer', true],
  ['widget.former.com/finalizer', 'shop.acme.io/finalizer', true],
  ['acme.io/delete-disks', 'acme.io/delete-backups', false],
  ['acme.io/backup', 'acme.io/finalizer', false],
  ['acme.io/cleanup', 'acme.io/deletion-protection', false],
  ['pre-delete.acme.io', 'post-delete.acme.io', false],
])('takes %s for an old name of %s: %s', (old, recent, isRenamed) => {
  expect(successorAmong([widget(1, old), widget(2, recent)], old)?.finalizer).toBe(isRenamed ? recent : undefined);
});

it.each([
  ['still gives new objects the old name', [widget(2, 'acme.io/finalizer'), widget(3, 'finalizer.acme.io')]],
  ['did not add the other name', [widget(2, 'acme.io/finalizer', 'kubectl-client-side-apply')]],
  ['is not the one that added the other name', [widget(2, 'backups.io/finalizer', 'backups')]],
])('finds no successor if the controller %s', (_, others) => {
  expect(successorAmong([widget(1, 'finalizer.acme.io'), ...others], 'finalizer.acme.io')).toBeUndefined();
});

it('reads the new name from the refusal to add it', () => {
  const refusal =
    'no new finalizers can be added if the object is being deleted, found new finalizers []string{"acme.io/new"}';
  expect([successorIn([refusal], 'old'), successorIn([refusal], 'acme.io/new')]).toEqual([
    { finalizer: 'acme.io/new' },
    undefined,
  ]);
});
