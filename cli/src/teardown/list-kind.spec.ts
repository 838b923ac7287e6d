import { TenureError } from '@tenure/errors';
import { listKind } from './list-kind';

const vaults = { apiVersion: 'vaults.example.org/v2', kind: 'Vault', plural: 'vaults', namespaced: true };

/** A cluster that no longer serves the planned version, and where version v1 of `group` does not answer. */
function withSilent(group) {
  const items = [{ metadata: { name: group }, versions: [{ version: 'v1', freshness: 'Stale' }] }];
  return {
    list: () => Promise.reject(new TenureError('Pending', 'KindMissing', 'no such kind')),
    request: async (_, { path }) => ({ items: path === '/apis' ? items : [] }),
  };
}

it('does not take objects to be gone while another version of their group does not answer', () =>
  expect(listKind(withSilent('vaults.example.org'), vaults, 'shop')).rejects.toMatchObject({
    errorClass: 'Transient',
    message: 'cannot list vaults.vaults.example.org: vaults.example.org/v1 does not answer',
  }));

it('takes objects to be gone with their kind, although an unrelated group does not answer', () =>
  expect(listKind(withSilent('metrics.k8s.io'), vaults, 'shop')).resolves.toEqual([]));
