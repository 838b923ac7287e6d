import type { KubeObject } from '@tenure/kube';
import { Catalogue } from '../catalogue';
import { meets, textsAt } from '../fields';
import { objectsNamedIn } from '../named-objects';
import { catalogueEntry, type CatalogueEntry } from '../schema';
import platform from './platform.json' with { type: 'json' };
import storage from './storage.json' with { type: 'json' };

const catalogue = new Catalogue();

function lookUp(resource: string, finalizer: string): CatalogueEntry | undefined {
  const [plural = '', ...group] = resource.split('.');
  return catalogue.entryFor({ plural, apiVersion: group.length > 0 ? `${group.join('.')}/v1` : 'v1' }, finalizer);
}

function entry(resource: string, finalizer: string): CatalogueEntry {
  const found = lookUp(resource, finalizer);
  if (!found) throw new Error(`The catalogue has no entry for ${finalizer} on ${resource}.`);
  return found;
}

/** Whether an object named `it` waits for this other object. */
const waitsFor = (held: CatalogueEntry, other: object) =>
  held.waitsFor.some((rule) => 'field' in rule && textsAt(other, rule.field).includes('it') && meets(other, rule.when));

const deleting = (held: CatalogueEntry, object: object) =>
  held.deleting.find(({ when }) => meets(object, when))?.outcome;

const forcing = ({ forcing }: CatalogueEntry, object: object = {}, state = 'running') =>
  forcing.cases.find(({ when, controller = state }) => controller === state && meets(object, when)) ?? forcing;

const waysOut = (held: CatalogueEntry, object: object) => held.waysOut.filter(({ when }) => meets(object, when));

const SNAPSHOTS = 'volumesnapshots.snapshot.storage.k8s.io';
const CLAIMS = 'persistentvolumeclaims';
const SNAPSHOT_BOUND = 'snapshot.storage.kubernetes.io/volumesnapshot-bound-protection';
const SNAPSHOT_AS_SOURCE = 'snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection';

it('names the repository, files and version that each entry was read in', () => {
  for (const each of [...storage, ...platform])
    expect(catalogueEntry.parse(each).source).toContainEqual(expect.objectContaining({ version: expect.any(String) }));
});

describe('volumes and snapshots', () => {
  it.each([
    [SNAPSHOTS, SNAPSHOT_AS_SOURCE, 'VolumeSnapshot'],
    [SNAPSHOTS, 'provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection', 'VolumeSnapshot'],
    [CLAIMS, 'provisioner.storage.kubernetes.io/cloning-protection', 'PersistentVolumeClaim'],
  ])('lets %s with %s wait only for a Pending claim whose source is a %s', (resource, finalizer, source) => {
    const held = entry(resource, finalizer);
    const claim = (kind: string, phase: string) => ({ spec: { dataSource: { kind, name: 'it' } }, status: { phase } });
    expect(waitsFor(held, claim(source, 'Pending'))).toBe(true);
    expect(waitsFor(held, claim(source, 'Bound'))).toBe(false);
    expect(waitsFor(held, claim('Other', 'Pending'))).toBe(false);
  });

  it('lets a claim wait only for a snapshot that is not ready', () => {
    const held = entry(CLAIMS, 'snapshot.storage.kubernetes.io/pvc-as-source-protection');
    const spec = { source: { persistentVolumeClaimName: 'it' } };
    const statuses = [undefined, { readyToUse: false }, { readyToUse: true }];
    expect(statuses.map((status) => waitsFor(held, { spec, status }))).toEqual([true, true, false]);
  });

  it('says once what deleting a snapshot does, though it has two finalizers', () => {
    const outcomes = (...finalizers: string[]) =>
      finalizers.map((finalizer) =>
        deleting(entry(SNAPSHOTS, finalizer), {
          metadata: { finalizers },
          status: { boundVolumeSnapshotContentName: 'content' },
        }),
      );
    expect(outcomes(SNAPSHOT_AS_SOURCE, SNAPSHOT_BOUND)).toEqual(['nothing', 'destroys']);
    expect(outcomes(SNAPSHOT_AS_SOURCE)).toEqual(['keeps']);
  });

  it.each([
    ['persistentvolumes', 'external-provisioner.volume.kubernetes.io/finalizer', 'persistentVolumeReclaimPolicy'],
    [
      'volumesnapshotcontents.snapshot.storage.k8s.io',
      'snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection',
      'deletionPolicy',
    ],
    [
      'volumegroupsnapshotcontents.groupsnapshot.storage.k8s.io',
      'groupsnapshot.storage.kubernetes.io/volumegroupsnapshotcontent-bound-protection',
      'deletionPolicy',
    ],
  ])('follows the policy of %s', (resource, finalizer, field) => {
    const held = entry(resource, finalizer);
    const [deleted, retained] = [{ spec: { [field]: 'Delete' } }, { spec: { [field]: 'Retain' } }];
    expect([deleting(held, deleted), deleting(held, retained)]).toEqual(['destroys', 'keeps']);
    expect(waysOut(held, deleted).map(({ patch }) => patch)).toEqual([retained]);
    expect(waysOut(held, retained)).toEqual([]);
  });
});

describe('Rook', () => {
  const cluster = entry('cephclusters.ceph.rook.io', 'cephcluster.ceph.rook.io');
  const onClaims = { spec: { storage: { storageClassDeviceSets: [{ name: 'set1' }] } } };

  it('knows that a CephCluster takes along the claims that hold its data', () => {
    expect(forcing(cluster, onClaims)).toMatchObject({ destroys: true, effect: expect.stringContaining('the claims') });
    expect(forcing(cluster, {}).effect).toContain("leaves Ceph's data on the hosts");
  });

  it.each([
    ['cephclusters', {}, 'keeps'],
    ['cephclusters', onClaims.spec, 'destroys'],
    ['cephclusters', { cleanupPolicy: { confirmation: 'yes-really-destroy-data' } }, 'destroys'],
    ['cephfilesystems', { dataPools: [{}] }, 'destroys'],
    ['cephfilesystems', { dataPools: [{}], preservePoolsOnDelete: true }, 'destroys'],
    ['cephfilesystems', { dataPools: [{}], preserveFilesystemOnDelete: true }, 'keeps'],
    ['cephobjectstores', { zone: { name: '' } }, 'destroys'],
    ['cephobjectstores', { zone: { name: 'east' } }, 'keeps'],
    ['cephnfses', {}, undefined],
  ])('says that deleting %s with %j %s', (plural, spec, outcome) => {
    expect(deleting(entry(`${plural}.ceph.rook.io`, 'kind.ceph.rook.io'), { spec })).toBe(outcome);
  });

  it('does not promise that an annotation wakes the controller of subvolume groups', () => {
    expect(entry('cephfilesystemsubvolumegroups.ceph.rook.io', 'kind.ceph.rook.io')).toMatchObject({
      waysOut: [{ wakes: false }],
      retry: { wake: 'restart' },
    });
  });
});

describe('Longhorn', () => {
  it.each(['running', 'stopped'])('never says that forcing a volume saves its data, with the manager %s', (state) => {
    expect(forcing(entry('volumes.longhorn.io', 'longhorn.io'), {}, state).destroys).toBe(true);
  });

  it.each(['backups', 'backupvolumes'])('offers a label that keeps %s in the backup target', (plural) => {
    const held = entry(`${plural}.longhorn.io`, 'longhorn.io');
    const labelled = { metadata: { labels: { 'longhorn.io/delete-custom-resource-only': 'true' } } };
    expect(waysOut(held, {}).map(({ patch }) => patch)).toEqual([labelled]);
    expect([deleting(held, {}), deleting(held, labelled)]).toEqual(['destroys', 'keeps']);
  });
});

describe('Kueue', () => {
  const inUse = (plural: string) => entry(`${plural}.kueue.x-k8s.io`, 'kueue.x-k8s.io/resource-in-use');
  const finished = { conditions: [{ type: 'Admitted' }, { type: 'Finished' }] };

  it('lets a ClusterQueue wait only for the Workloads that hold its quota', () => {
    const admission = { clusterQueue: 'it' };
    const statuses = [{ admission }, { admission, ...finished }, {}];
    expect(statuses.map((status) => waitsFor(inUse('clusterqueues'), { status }))).toEqual([true, false, false]);
  });

  it.each([
    ['resourceflavors', { resourceGroups: [{ flavors: [{ name: 'other' }, { name: 'it' }] }] }],
    ['admissionchecks', { admissionChecksStrategy: { admissionChecks: [{ name: 'it' }] } }],
    ['admissionchecks', { admissionChecks: ['it'] }],
    ['topologies', { topologyName: 'it' }],
  ])('lets %s wait for an object with %j', (plural, spec) => {
    expect(waitsFor(inUse(plural), { spec })).toBe(true);
  });

  it("knows that forcing stops a Workload's job, unless that has finished", () => {
    expect(forcing(inUse('workloads')).destroys).toBe(true);
    expect(forcing(inUse('workloads'), { status: finished })).toMatchObject({ leaves: 'nothing', destroys: false });
  });

  it('tells a Pod of a group from a single Pod', () => {
    const held = entry('pods', 'kueue.x-k8s.io/managed');
    const member = { metadata: { labels: { 'kueue.x-k8s.io/pod-group-name': 'train' } } };
    expect([forcing(held, member).leaves, forcing(held, {}).leaves]).toEqual(['cluster', 'nothing']);
    expect([waysOut(held, member), waysOut(held, {})]).toMatchObject([[{ outcome: 'destroys' }], []]);
  });
});

describe("GitHub's runners", () => {
  it('knows the finalizer that released versions put on an EphemeralRunnerSet', () => {
    const held = entry('ephemeralrunnersets.actions.github.com', 'ephemeralrunner.actions.github.com/finalizer');
    expect(held.waitsFor).toMatchObject([{ owned: true }]);
  });

  it('needs no Secret if the credentials are in a vault', () => {
    const { needs } = entry(
      'autoscalingrunnersets.actions.github.com',
      'autoscalingrunnerset.actions.github.com/finalizer',
    );
    const needed = (more: object) => {
      const set = { metadata: { name: 'ci', namespace: 'ci' }, spec: { githubConfigSecret: 'token', ...more } };
      return objectsNamedIn(needs, set as unknown as KubeObject).map(({ name }) => name);
    };
    expect([needed({}), needed({ vaultConfig: { type: 'azure_key_vault' } })]).toEqual([['token'], []]);
  });
});

it('says that forcing a KafkaChannel leaves its topic, and claims nothing of other channels', () => {
  const held = entry('kafkachannels.messaging.knative.dev', 'kafkachannels.messaging.knative.dev');
  const channel = { status: { annotations: { 'default.topic': 'orders' } } };
  expect([held.forcing.leaves, deleting(held, channel)]).toEqual(['data', 'destroys']);
  expect(held.forcing.identity.flatMap(({ field }) => textsAt(channel, field))).toEqual(['orders']);
  expect(lookUp('natschannels.messaging.knative.dev', 'natschannels.messaging.knative.dev')).toBeUndefined();
});

it("knows that forcing a GatewayClass deletes Envoy's proxies, and not what it does to others", () => {
  const held = entry('gatewayclasses.gateway.networking.k8s.io', 'gateway-exists-finalizer.gateway.networking.k8s.io');
  const of = (controllerName: string) => forcing(held, { spec: { controllerName } });
  expect(of('gateway.envoyproxy.io/gatewayclass-controller').destroys).toBe(true);
  expect(of('example.com/gateway').leaves).toBe('unknown');
});

it('says that a run which Tekton Chains has signed loses nothing', () => {
  const held = entry('taskruns.tekton.dev', 'chains.tekton.dev/taskrun');
  const signed = { metadata: { annotations: { 'chains.tekton.dev/signed': 'true' } } };
  expect([forcing(held).leaves, forcing(held, signed).leaves]).toEqual(['data', 'nothing']);
});

it("does not suggest Rancher's clean-up Job, which deletes much and frees no user's namespace", () => {
  expect(entry('namespaces', 'controller.cattle.io/namespace-auth').waysOut).toEqual([]);
});

it.each([
  ['datauploads.velero.io', 'velero.io/data-upload-download-finalizer', { leaves: 'external' }],
  ['ephemeralrunners.actions.github.com', 'ephemeralrunner.actions.github.com/finalizer', { destroys: true }],
  ['installations.operator.tigera.io', 'tigera.io/operator-cleanup', { destroys: true }],
  ['secrets', 'ceph.rook.io/disaster-protection', { destroys: true }],
  ['cephnfses.ceph.rook.io', 'cephnfs.ceph.rook.io', { leaves: 'unknown' }],
  ['nodes.longhorn.io', 'longhorn.io', { leaves: 'unknown' }],
  ['secrets', 'wrangler.cattle.io/handler', { leaves: 'unknown' }],
  ['secrets', 'kopf.zalando.org/KopfFinalizerMarker', { leaves: 'unknown' }],
])('states the effect of forcing %s with %s', (resource, finalizer, effect) => {
  expect(entry(resource, finalizer).forcing).toMatchObject(effect);
});
