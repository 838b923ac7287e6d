import { keyOf } from '@tenure/kube';
import { referencesOf } from './reference-fields';

const kind = (apiVersion: string, name: string, namespaced = true) => ({
  apiVersion,
  kind: name,
  plural: `${name.toLowerCase()}s`,
  namespaced,
});
const KINDS = [
  ...['Secret', 'ConfigMap', 'ServiceAccount', 'PersistentVolumeClaim'].map((name) => kind('v1', name)),
  kind('v1', 'Node', false),
  kind('db.acme.io/v1', 'AcmeCluster'),
  kind('acme.io/v1', 'ProviderConfig', false),
  kind('one.io/v1', 'Issuer'),
  kind('two.io/v1', 'Issuer'),
];

function found(spec: object, ...errors: string[]) {
  const item = {
    type: kind('db.acme.io/v1', 'Backup'),
    object: { metadata: { namespace: 'shop', name: 'nightly' }, spec },
  };
  return referencesOf(item, KINDS, errors).map(
    ({ type, id, blamed }) => `${type.kind} ${keyOf(id)}${blamed ? '!' : ''}`,
  );
}

it.each([
  [{ s3: { credentialsSecret: 'keys' } }, 'Secret shop/keys'],
  [{ secretName: 'keys', secretNamespace: 'vault' }, 'Secret vault/keys'],
  [{ password: { secretKeyRef: { name: 'keys', key: 'p', namespace: 'vault' } } }, 'Secret vault/keys'],
  [{ imagePullSecrets: [{ name: 'keys' }] }, 'Secret shop/keys'],
  [{ configMapRef: { name: 'plan' } }, 'ConfigMap shop/plan'],
  [{ serviceAccountName: 'runner' }, 'ServiceAccount shop/runner'],
  [{ nodeName: 'worker' }, 'Node worker'],
  [{ clusterRef: { name: 'main' } }, 'AcmeCluster shop/main'],
  [{ providerConfigRef: { name: 'default' } }, 'ProviderConfig default'],
  [{ issuerRef: { name: 'ca', kind: 'Issuer', group: 'two.io' } }, 'Issuer shop/ca'],
])('finds the reference in %j', (spec, reference) => expect(found(spec)).toEqual([reference]));

it.each([
  ['a credential', { clientSecret: 'hunter2', secret: 'hunter2', secretKey: 'password' }],
  ['an output', { writeConnectionSecretToRef: { name: 'out' }, targetRef: { kind: 'Secret', name: 'out' } }],
  ['an optional source', { secretRef: { name: 'keys', optional: true } }],
  ["a Pod template's source", { template: { spec: { serviceAccountName: 'web' } } }],
  ['a pointer back', { claimRef: { kind: 'PersistentVolumeClaim', name: 'data', uid: '1' } }],
  ['a Node that may be in another cluster', { nodeRef: { kind: 'Node', name: 'worker' } }],
  ['a kind that two groups have', { issuerRef: { name: 'ca', kind: 'Issuer' } }],
  ["a cloud's account", { serviceAccount: 'ci@project.iam.example.com' }],
  ['a name that no object can have', { secretName: '../keys', configMapName: 'plan', namespace: 'a/b' }],
])('finds none in %s', (_, spec) => expect(found(spec)).toEqual([]));

it('blames the reference that an error names, whatever its field', () => {
  expect(found({ secretName: 'keys', configMapName: 'plan' }, 'the secret keys is missing')).toEqual([
    'Secret shop/keys!',
    'ConfigMap shop/plan',
  ]);
  expect(found({ login: 'keys' }, 'Secret "keys" not found')).toEqual(['Secret shop/keys!']);
  expect(found({}, 'secrets "nightly-admin" not found')).toEqual(['Secret shop/nightly-admin!']);
});

it("blames nothing for another error, or for an object that may be in the controller's own namespace", () => {
  expect(found({ secretName: 'keys' }, 'keys has expired')).toEqual(['Secret shop/keys']);
  expect(found({ secretName: 'nightly' }, 'backup nightly not found in storage')).toEqual(['Secret shop/nightly']);
  expect(found({ secretName: 'keys' }, 'failed to get a token with secret keys: 503')).toEqual(['Secret shop/keys']);
  expect(found({}, 'secrets "operator-login" not found')).toEqual([]);
});
