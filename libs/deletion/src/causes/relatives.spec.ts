import { isAwaited } from './relatives';

const item = (kind: string, name: string) => ({
  type: { kind, plural: `${kind.toLowerCase()}s` },
  object: { metadata: { name } },
});

it.each([
  ['the server is still in use by nightly', true],
  ['cannot delete: 2 backups still exist', true],
  ['waiting for Backup objects to be deleted', true],
  ['delete nightly first', true],
  ['waiting for the last snapshot of nightly to be uploaded', false],
  ['waiting for backup nightly to complete', false],
  ['ResourceInUseException: the table is being updated', false],
  ['the port is in use', false],
  ['the server is not in use by nightly, deleting it', false],
  ['the server is no longer referenced by backups', false],
])('takes "%s" to wait for Backup nightly: %s', (words, waits) => {
  expect(isAwaited(item('Server', 'main'), item('Backup', 'nightly'), [words])).toBe(waits);
});
