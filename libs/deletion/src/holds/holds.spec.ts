import { resource } from '@tenure/kube';
import { Catalogue, holdsOn, isFollowed } from '.';

const catalogue = new Catalogue();
const typeOf = (apiVersion: string, plural: string) => resource(apiVersion, 'Kind', plural, 'namespaced');
const QUEUES = typeOf('rabbitmq.com/v1beta1', 'queues');

function queue(namespace: string, server: string, status = {}) {
  const metadata = { namespace, name: 'q', uid: 'u', resourceVersion: '1', creationTimestamp: '' };
  const object = { metadata, spec: { name: 'orders', rabbitmqClusterReference: { name: server } }, status };
  return holdsOn(catalogue, QUEUES, object, ['deletion.finalizers.queues.rabbitmq.com', 'foregroundDeletion'])[0];
}

it.each([
  [true, 'v1', 'persistentvolumes'],
  [true, 'v1', 'services'],
  [true, 'storage.azure.com/v1', 'storageaccounts'],
  [false, 'v1', 'secrets'],
  [false, 'v1', 'persistentvolumeclaims'],
  [false, 'capsule.clastix.io/v1beta2', 'tenants'],
  [false, 'temporal.io/v1beta1', 'temporalnamespaces'],
])('says %s of following %s %s', (expected, apiVersion, plural) => {
  expect(isFollowed(catalogue, typeOf(apiVersion, plural))).toBe(expected);
});

it('takes a plain name for the same thing only in the same namespace and on the same server', () => {
  const claims = [queue('a', 'main'), queue('a', 'main'), queue('b', 'main'), queue('a', 'other')].map(
    ({ claim }) => claim,
  );
  expect(claims.map((each) => claims.indexOf(each))).toEqual([0, 0, 2, 3]);
});

it('keeps no message, and no reason that is more than a word', () => {
  const conditions = [
    { type: 'Ready', status: 'False', reason: 'Deleting', message: 'secret' },
    { type: 'ACK.Recoverable', status: 'True', reason: 'denied: key secret' },
    { type: 'a secret', status: 'True' },
  ];
  const hold = queue('a', 'main', { conditions });
  expect(hold.fault).toEqual({ type: 'ACK.Recoverable', status: 'True' });
  expect(JSON.stringify(hold.conditions)).not.toContain('secret');
});
