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

/** The hold of a finalizer on an object in namespace `a`. `resource` is `PLURAL.GROUP`. */
function holdOf(resource: string, finalizer: string, { metadata = {}, ...rest }: Record<string, object>) {
  const [plural, ...group] = resource.split('.');
  const usual = { namespace: 'a', name: 'x', uid: 'u', resourceVersion: '1', creationTimestamp: '' };
  const object = { metadata: { ...usual, ...metadata }, ...rest };
  return holdsOn(catalogue, typeOf(`${group.join('.')}/v1`, plural), object, [finalizer])[0];
}

const CROSSPLANE = 'finalizer.managedresource.crossplane.io';
const named = (name: string, metadata = {}) => ({
  metadata: { annotations: { 'crossplane.io/external-name': name }, ...metadata },
});
const remoteKeys = (keys: string[]) => ({
  deletionPolicy: 'Delete',
  data: keys.map((remoteKey) => ({ match: { remoteRef: { remoteKey } } })),
});

describe('two things with the same name', () => {
  it.each<[string, string, string, (where: string) => Record<string, object>]>([
    [
      "behind two namespaces' own ProviderConfigs",
      'databases.postgresql.sql.m.crossplane.io',
      CROSSPLANE,
      (namespace) => ({
        ...named('app', { namespace }),
        spec: { providerConfigRef: { kind: 'ProviderConfig', name: 'default' } },
      }),
    ],
    [
      'in two Cloud SQL instances',
      'databases.sql.gcp.upbound.io',
      CROSSPLANE,
      (where) => ({ ...named('app'), status: { atProvider: { id: `instances/${where}/databases/app` } } }),
    ],
    [
      'as Helm releases in two namespaces',
      'releases.helm.crossplane.io',
      CROSSPLANE,
      (namespace) => ({ ...named('app'), spec: { forProvider: { namespace } } }),
    ],
    [
      'as objects of two kinds',
      'objects.kubernetes.crossplane.io',
      CROSSPLANE,
      (kind) => ({ spec: { forProvider: { manifest: { kind, metadata: { name: 'app' } } } } }),
    ],
    [
      'in two virtual hosts',
      'queues.rabbitmq.com',
      'deletion.finalizers.queues.rabbitmq.com',
      (vhost) => ({ spec: { name: 'orders', vhost } }),
    ],
    [
      "in two of Config Connector's instances",
      'sqldatabases.sql.cnrm.cloud.google.com',
      'cnrm.cloud.google.com/finalizer',
      (name) => ({ spec: { resourceID: 'app', instanceRef: { name } } }),
    ],
    [
      'in two Kafka clusters',
      'kafkatopics.kafka.strimzi.io',
      'strimzi.io/topic-operator',
      (name) => ({ metadata: { labels: { 'strimzi.io/cluster': name } }, spec: { topicName: 'orders' } }),
    ],
    [
      'in two secret stores',
      'pushsecrets.external-secrets.io',
      'pushsecret.externalsecrets.io/finalizer',
      (name) => ({ spec: { ...remoteKeys(['login']), secretStoreRefs: [{ name }] } }),
    ],
    [
      'as two leases from one Vault path',
      'vaultdynamicsecrets.secrets.hashicorp.com',
      'vaultdynamicsecret.secrets.hashicorp.com/finalizer',
      (uid) => ({ metadata: { uid }, spec: { path: 'creds/app' } }),
    ],
    [
      'as two replicas on one Node',
      'replicas.longhorn.io',
      'longhorn.io',
      (uid) => ({ metadata: { uid }, spec: { nodeID: 'node-1' } }),
    ],
  ])('are not the same thing %s', (_, resource, finalizer, make) => {
    const [first, again, other] = ['a', 'a', 'b'].map((where) => holdOf(resource, finalizer, make(where)).claim);
    expect([first, again]).toEqual([expect.any(String), first]);
    expect(other).not.toBe(first);
  });

  it("are the same thing behind the cluster's ProviderConfig", () => {
    const spec = { providerConfigRef: { kind: 'ClusterProviderConfig', name: 'default' } };
    const [first, other] = ['a', 'b'].map(
      (namespace) => holdOf('buckets.s3.aws.m.upbound.io', CROSSPLANE, { ...named('app', { namespace }), spec }).claim,
    );
    expect(other).toBe(first);
  });

  it.each(['viewer/user:alice1@example.com', 'x'.repeat(400)])('cannot be told apart if shown in part (%#)', (name) => {
    expect(holdOf('members.gcp.upbound.io', CROSSPLANE, named(name)).claim).toBeUndefined();
  });
});

it('names every key of a PushSecret, or says that it has left some out', () => {
  const thingsOf = (count: number) => {
    const spec = remoteKeys(Array.from({ length: count }, (_, index) => `key-${index}`));
    return holdOf('pushsecrets.external-secrets.io', 'pushsecret.externalsecrets.io/finalizer', { spec }).things;
  };
  expect(thingsOf(40)).toHaveLength(40);
  const many = thingsOf(1000);
  expect(many.at(-1)).toBe(`${1000 - many.length + 1} more that are not named`);
  expect(many.join('').length).toBeLessThan(3100);
});

it.each([
  'Server=db;User Id=sa;Password=hunter2;',
  'host=db user=app password=hunter2',
  'AccountName=media;AccountKey=hunter2==',
  'Endpoint=sb://bus.example.com/;SharedAccessKey=hunter2',
  'https://s3.example.com/media?X-Amz-Signature=hunter2',
  'https://api.example.com/hook?client_secret=hunter2',
])('keeps the credential in %s off the bus', (name) => {
  const hold = holdOf('buckets.s3.aws.upbound.io', CROSSPLANE, named(name));
  expect(hold.things).toEqual([expect.stringContaining('REDACTED')]);
  expect(JSON.stringify(hold)).not.toContain('hunter2');
});

it.each([
  ['volumesnapshotcontents.snapshot', 'snapshot.storage.kubernetes.io/volumesnapshotcontent', 'volumeSnapshotRef'],
  [
    'volumegroupsnapshotcontents.groupsnapshot',
    'groupsnapshot.storage.kubernetes.io/volumegroupsnapshotcontent',
    'volumeGroupSnapshotRef',
  ],
])('knows the namespace that one of %s serves', (resource, finalizer, field) => {
  const content = { metadata: { namespace: undefined }, spec: { [field]: { namespace: 'shop' } } };
  expect(holdOf(`${resource}.storage.k8s.io`, `${finalizer}-bound-protection`, content).serves).toBe('shop');
});

it('sees an error that comes after many other conditions', () => {
  const healthy = Array.from({ length: 20 }, (_, index) => ({ type: `Part${index}`, status: 'True' }));
  const failed = { type: 'Synced', status: 'False', reason: 'ReconcileError' };
  const hold = queue('a', 'main', { conditions: [...healthy, failed] });
  expect([hold.fault, hold.conditions.length]).toEqual([failed, 12]);
});
