import { LEDGER_LABEL, readPage } from '@tenure/ledger';
import { crd, eventually, namespace, step, useSandbox } from '../support';
import { effectiveRights } from '../support/effective-rights';
import { CHART, helm } from '../support/helm';
import { Kubelet, type Pod } from '../support/kubelet';
import { accountWith, deleting, workload } from '../support/operators';
import { object } from '../support/stuck';

const HOME = 'tenure-system';
const OURS = /^system:serviceaccount:tenure-system:/;

function managed(apiVersion: string, kind: string, scope: 'Namespaced' | 'Cluster' = 'Namespaced') {
  const definition = crd(apiVersion, kind, { scope });
  definition.spec.names.categories = ['crossplane', 'managed'];
  if (apiVersion.includes('.k8s.io/'))
    definition.metadata.annotations = { 'api-approved.kubernetes.io': 'unapproved, for a test' };
  return definition;
}

const BUCKETS = 's3.aws.m.upbound.io/v1beta1';
const sandbox = useSandbox({
  nats: false,
  crds: [
    managed(BUCKETS, 'Bucket'),
    managed('iam.aws.upbound.io/v1beta1', 'User', 'Cluster'),
    crd('rabbitmq.com/v1beta1', 'Queue'),
    crd('aws.m.upbound.io/v1beta1', 'ProviderConfig'),
  ],
});
let kubelet: Kubelet;
let pods: Pod[] = [];
afterAll(() => kubelet?.stop());

const helmOnCluster = (args: string[], values?: object) =>
  helm([...args, `--namespace=${HOME}`], values, { KUBECONFIG: sandbox.kubeconfig });

async function itemsOf(...args: string[]) {
  return JSON.parse((await sandbox.kubectl(['get', ...args, `--namespace=${HOME}`, '--output=json'])).stdout).items;
}

async function release(values: object) {
  await Promise.all(pods.map((pod) => pod.stop()));
  const nats = { persistence: { enabled: false } };
  await helmOnCluster(['upgrade', '--install', 'tenure', CHART], { nats, ...values });
  kubelet ??= new Kubelet([], sandbox.cluster);
  kubelet.objects = await itemsOf('deployments,statefulsets,services,configmaps,secrets');
}

async function startServices() {
  pods = await Promise.all(
    ['watcher', 'finalizer'].map((service) => kubelet.start(kubelet.find('Deployment', `tenure-${service}`))),
  );
}

const unchecked = async () => JSON.stringify(JSON.parse((await pods[0].exec('status', '-o', 'json')).stdout).unchecked);
const entries = async () =>
  (await itemsOf('configmaps', `--selector=${LEDGER_LABEL}=ledger`)).flatMap((map) => [
    ...readPage(map).entries.values(),
  ]);
const rightsOf = (service: string, where: string) =>
  effectiveRights(sandbox, { serviceAccount: `tenure-${service}`, namespace: HOME }, where);

async function mayList(resource: string, where: string) {
  const as = `--as=system:serviceaccount:${HOME}:tenure-watcher`;
  return (await sandbox.kubectl(['auth', 'can-i', 'list', resource, where, as])).stdout.trim();
}

const CROSSPLANE = 'finalizer.managedresource.crossplane.io';
const bucket = (name: string) =>
  object(BUCKETS, 'Bucket', {
    namespace: 'shop',
    name,
    finalizers: [CROSSPLANE],
    annotations: { 'crossplane.io/external-name': `shop-${name}` },
  });
const queue = (name: string) =>
  object(
    'rabbitmq.com/v1beta1',
    'Queue',
    { namespace: 'shop', name, finalizers: ['deletion.finalizers.queues.rabbitmq.com'] },
    { spec: { name } },
  );

const entryOn = (name: string) =>
  eventually(async () => (await entries()).find((each) => each.object.name === name) ?? false);

/** Creates an object, deletes it, removes its finalizer, and gives the entry that Tenure stores. */
async function strip(manifest) {
  await sandbox.patch(await deleting(sandbox, manifest), { metadata: { finalizers: null } });
  return entryOn(manifest.metadata.name);
}

it("keeps the ledger with the chart's default rights, in observe mode", async () => {
  await step('records a stripped Bucket, and that its provider was scaled to zero', async () => {
    await sandbox.apply(
      ...[HOME, 'shop', 'crossplane-system', 'rabbitmq-system'].map((name) => namespace(name)),
      workload('crossplane-system', 'provider-aws-s3', { replicas: 0 }),
    );
    await release({});
    await kubelet.start(kubelet.find('StatefulSet', 'tenure-nats'));
    await startServices();
    expect(await unchecked()).not.toMatch(/upbound|services|ingresses/);
    expect(await strip(bucket('uploads'))).toMatchObject({
      state: 'confirmed',
      things: ['external resource shop-uploads'],
      why: expect.stringContaining('scaled to zero'),
    });
  });

  await step('closes that entry when a live Bucket has its name', async () => {
    await sandbox.apply(bucket('uploads'));
    await eventually(async () => (await entryOn('uploads')).closed?.how === 'claimed');
  });

  await step('learns of a `release` from its Event', async () => {
    await deleting(sandbox, bucket('released'));
    const released = await sandbox.cli([
      'release',
      'bucket/released',
      '-n',
      'shop',
      `--finalizer=${CROSSPLANE}`,
      '--yes',
    ]);
    expect(released).toMatchObject({ code: 0 });
    expect((await entryOn('released')).why).toContain('"tenure release" removed the finalizer');
  });

  await step('tells a controller that is not ready from one that is forbidden, and from one that is gone', async () => {
    const name = 'messaging-topology-operator';
    const mayUse = (verb: string) =>
      accountWith('rabbitmq-system', name, [{ apiGroups: ['rabbitmq.com'], resources: ['queues'], verbs: [verb] }]);
    const [operator, account] = await sandbox.apply(
      workload('rabbitmq-system', name, { account: name, ready: 0 }),
      ...mayUse('patch'),
    );
    expect((await strip(queue('unready'))).why).toContain('had no ready Pod');
    await sandbox.apply(...mayUse('get'));
    expect((await strip(queue('forbidden'))).why).toContain('had no right to remove the finalizer');
    await sandbox.apply(...mayUse('patch'));
    await sandbox.remove(operator);
    await sandbox.remove(account);
    await eventually(async () =>
      expect((await sandbox.kubectl(['get', 'replicasets,pods', '-n', 'rabbitmq-system', '-o', 'name'])).stdout).toBe(
        '',
      ),
    );
    expect((await strip(queue('gone'))).why).toContain('was gone');
  });

  await step('names the kind under `unchecked` without `rights.followLeaks`', async () => {
    await release({ rights: { followLeaks: false } });
    await eventually(async () => expect(await rightsOf('watcher', 'shop')).not.toContain('list buckets'));
    expect(await rightsOf('finalizer', 'shop')).not.toContain('list pods');
    await startServices();
    await eventually(async () => expect(await unchecked()).toContain('buckets.s3.aws.m.upbound.io'));
  });

  await step('was refused nothing, and wrote only the ledger', async () => {
    expect(sandbox.requests({ user: OURS, code: [401, 403] }).map(({ uri }) => uri)).toEqual([]);
    const written = sandbox
      .writes({ user: OURS })
      .map(({ resource, namespace, name }) => `${resource} ${namespace}/${name}`);
    expect(new Set(written.map((each) => each.replace(/-(ledger|followed)-\d+$/, '')))).toEqual(
      new Set([`configmaps ${HOME}/tenure`]),
    );
  });

  await step('grants by scope with `watch.namespaces`, and nothing that a CRD only imitates', async () => {
    const service = { name: 'gone', namespace: 'default' };
    const [aggregated, ...imitations] = await sandbox.apply(
      {
        apiVersion: 'apiregistration.k8s.io/v1',
        kind: 'APIService',
        metadata: { name: 'v1.oauth.example.com' },
        spec: { group: 'oauth.example.com', version: 'v1', service, groupPriorityMinimum: 1, versionPriority: 1 },
      },
      managed('oauth.example.com/v1', 'Token'),
      managed('certificates.k8s.io/v9', 'CertificateSigningRequest', 'Cluster'),
      managed('example.com/v1', 'Secret', 'Cluster'),
      managed('example.com/v1', 'ConfigMap', 'Cluster'),
    );
    await release({ config: { watch: { namespaces: ['shop'] } } });
    await eventually(async () => expect(await rightsOf('watcher', 'shop')).toContain('watch buckets'));
    await sandbox.remove(aggregated);
    const rights = await rightsOf('watcher', 'shop');
    expect(rights.filter((right) => /tokens|certificatesigning|providerconfigs/.test(right))).toEqual([]);
    expect(await rightsOf('watcher', 'default')).not.toContain('watch buckets');
    expect(await rightsOf('finalizer', 'default')).toContain('list events');
    expect(await rightsOf('finalizer', 'crossplane-system')).not.toContain('list events');
    const answers = ['users.iam.aws.upbound.io', 'secrets.example.com'].map((kind) => mayList(kind, '-A'));
    const refusals = ['secrets', 'configmaps'].map((kind) => mayList(kind, '--namespace=shop'));
    expect(await Promise.all([...answers, ...refusals])).toEqual(['yes', 'yes', 'no', 'no']);
    for (const each of imitations) await sandbox.remove(each);
  });

  await step('leaves the ledger after an uninstall, with nothing by which Argo CD would prune it', async () => {
    await helmOnCluster(['uninstall', 'tenure']);
    expect((await entries()).map((each) => each.object.name)).toContain('uploads');
    for (const { metadata } of await itemsOf('configmaps', `--selector=${LEDGER_LABEL}`)) {
      const { labels, annotations, ownerReferences } = metadata;
      expect([Object.keys(labels), annotations, ownerReferences]).toEqual([[LEDGER_LABEL], undefined, undefined]);
    }
  });
}, 300_000);
