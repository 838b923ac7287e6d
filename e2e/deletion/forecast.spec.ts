// `explain` and `teardown` judge a live namespace by one forecast. Each test asks both.
import { Claims } from '@tenure/events';
import {
  claim,
  crd,
  eventually,
  namespace,
  temporalCluster,
  temporalNamespace,
  testCrds,
  useSandbox,
  volume,
} from '../support';
import { accountWith, deleting, workload } from '../support/operators';
import { followRemedy } from '../support/remedies';
import { CLEANUP, configMap, createNamespaces, object, report, serviceWebhook } from '../support/stuck';

const [KEDA, FLUX, BACKUPS] = ['keda.sh/v1alpha1', 'kustomize.toolkit.fluxcd.io/v1', 'backup.example.org/v1'];
const sandbox = useSandbox({
  nats: false,
  crds: [...testCrds(), crd(KEDA, 'ScaledObject'), crd(FLUX, 'Kustomization'), crd(BACKUPS, 'Backup')],
});

async function both(name: string) {
  const [explained, planned] = await Promise.all([
    report(sandbox, ['explain', name], { TENURE_STUCK_AFTER: '1h' }),
    report(sandbox, ['teardown', name, '--dry-run'], { TENURE_STUCK_AFTER: '1h' }),
  ]);
  const risks = explained.findings.filter(({ reason }) => reason === 'DeletionRisk');
  const warnings = risks.filter(({ severity }) => severity === 'warning');
  const warned = warnings.map(({ object, message }) => `${object.name}: ${message}`).join('\n');
  return { risks, warnings, warned, plan: planned.namespaces[0] };
}

/** Both commands say these words, and `teardown` refuses. */
async function expectRefusal(name: string, words: RegExp) {
  const answers = await both(name);
  expect(answers.warned).toMatch(words);
  expect(answers.plan).toMatchObject({ outcome: 'Refused', message: expect.stringMatching(words) });
  return answers;
}

it.concurrent('name the users of an operator, also if a second Deployment of it is scaled to zero', async () => {
  await createNamespaces(sandbox, 'keda', 'shop');
  const rules = [{ apiGroups: ['keda.sh'], resources: ['scaledobjects', 'scaledobjects/status'], verbs: ['*'] }];
  await sandbox.apply(
    ...accountWith('keda', 'keda-operator', rules),
    workload('keda', 'keda-operator', { account: 'keda-operator' }),
    workload('keda', 'canary-keda-operator', { account: 'keda-operator', replicas: 0 }),
    object(KEDA, 'ScaledObject', { namespace: 'shop', name: 'web', finalizers: ['finalizer.keda.sh'] }),
  );
  await expectRefusal('keda', /keda-operator: .*objects in other namespaces, such as ScaledObject shop\/web/);
});

it.concurrent("see a dead webhook that would block a finalizer's removal", async () => {
  await createNamespaces(sandbox, 'hooked');
  await sandbox.apply(
    configMap('hooked', 'held', CLEANUP),
    serviceWebhook('hooked', 'UPDATE', { namespace: 'default', name: 'uninstalled' }),
  );
  await expectRefusal('hooked', /would refuse the removal of a finalizer/);
});

it.concurrent("do not take a Deployment named temporal-worker for Temporal's controller", async () => {
  await createNamespaces(sandbox, 'workers');
  await sandbox.apply(workload('workers', 'temporal-worker'), temporalNamespace('workers', 'jobs', { cluster: 'own' }));
  const { risks, warned, plan } = await both('workers');
  expect([warned, plan.outcome, plan.warnings]).toEqual(['', 'Planned', []]);
  expect(risks).toMatchObject([{ object: { name: 'jobs' }, message: expect.not.stringContaining('temporal-worker') }]);
});

it.concurrent('see a Temporal twin that is being deleted, and forbids the deletion of its data', async () => {
  await createNamespaces(sandbox, 'twin', 'keeper', 'temporal');
  const cluster = { namespace: 'temporal', name: 'prod' };
  await sandbox.apply(temporalCluster('temporal', 'prod'), temporalNamespace('twin', 'billing', { cluster }));
  await deleting(
    sandbox,
    temporalNamespace('keeper', 'billing', { cluster, spec: { allowDeletion: false }, finalizers: [CLEANUP] }),
  );
  await expectRefusal('twin', /same Temporal data as keeper\/billing/);
});

it.concurrent('name what a Kustomization would prune elsewhere, until the printed step keeps it', async () => {
  await createNamespaces(sandbox, 'gitops');
  const entries = [{ id: '_live__Namespace' }, { id: 'live_web_apps_Deployment' }, { id: 'gitops_own__ConfigMap' }];
  const metadata = { namespace: 'gitops', name: 'fleet', finalizers: ['finalizers.fluxcd.io'] };
  await sandbox.apply(
    object(FLUX, 'Kustomization', metadata, { spec: { prune: true }, status: { inventory: { entries } } }),
  );
  const { warnings } = await expectRefusal('gitops', /outside the namespace: Namespace live, Deployment live\/web\./);
  await followRemedy(sandbox, 'DeletionRisk', warnings[0]);
  expect((await both('gitops')).plan).toMatchObject({
    outcome: 'Planned',
    breaks: [],
    leaves: [{ object: { name: 'fleet' } }],
  });
});

it.concurrent(
  "name a retained volume, a Helm release's objects elsewhere, and a Secret that a clean-up needs",
  async () => {
    await createNamespaces(sandbox, 'door');
    const ofRelease = {
      labels: { 'app.kubernetes.io/managed-by': 'Helm' },
      annotations: { 'meta.helm.sh/release-name': 'door', 'meta.helm.sh/release-namespace': 'door' },
    };
    await sandbox.apply(
      object('v1', 'Secret', {
        namespace: 'door',
        name: 'sh.helm.release.v1.door.v1',
        labels: { owner: 'helm', name: 'door' },
      }),
      object('rbac.authorization.k8s.io/v1', 'ClusterRole', { name: 'door-role', ...ofRelease }),
      object('v1', 'Secret', { namespace: 'door', name: 'keys', ...ofRelease }),
      object(
        BACKUPS,
        'Backup',
        { namespace: 'door', name: 'nightly', finalizers: [CLEANUP] },
        { status: { s3: { credentialsSecret: 'keys' } } },
      ),
      volume('kept', { claim: { namespace: 'door', name: 'kept' } }),
      volume('scratch', {
        claim: { namespace: 'door', name: 'scratch' },
        spec: { persistentVolumeReclaimPolicy: 'Delete' },
      }),
      claim('door', 'kept'),
      claim('door', 'scratch'),
    );
    const { warned, warnings, plan } = await both('door');
    const names = (list) => list.map(({ object }) => object.name).sort();
    expect(warned).toMatch(/nightly: .*may hang.*secrets\/keys/);
    // Uninstalling the release first would delete the Secret that the backup needs.
    expect(warnings.find(({ object }) => object.name === 'door-role').remedy).toMatch(
      /helm get manifest door -n door$/,
    );
    expect([plan.outcome, names(plan.destroys), names(plan.leaves)]).toEqual([
      'Planned',
      ['nightly', 'scratch'],
      ['door-role', 'kept'],
    ]);
  },
);

it.concurrent('teardown refuses before anything has gone if a policy forbids the deletion of one claim', async () => {
  await sandbox.apply(namespace('policed'));
  const [held, kept] = await sandbox.apply(
    configMap('policed', 'held', CLEANUP),
    claim('policed', 'ledger', { labels: { keep: 'true' } }),
  );
  const ADMISSION = 'admissionregistration.k8s.io/v1';
  const resourceRules = [
    { apiGroups: [''], apiVersions: ['v1'], operations: ['DELETE'], resources: ['persistentvolumeclaims'] },
  ];
  const matchConstraints = { resourceRules, objectSelector: { matchLabels: { keep: 'true' } } };
  await sandbox.apply(
    object(
      ADMISSION,
      'ValidatingAdmissionPolicy',
      { name: 'keep' },
      { spec: { matchConstraints, validations: [{ expression: 'false', message: 'keep it' }] } },
    ),
    object(
      ADMISSION,
      'ValidatingAdmissionPolicyBinding',
      { name: 'keep' },
      { spec: { policyName: 'keep', validationActions: ['Deny'] } },
    ),
  );
  await eventually(() =>
    expect(sandbox.client.delete(Claims, kept.metadata, {}, { dryRun: true })).rejects.toThrow(/keep it/),
  );
  expect((await report(sandbox, ['teardown', 'policed', '--yes'])).namespaces).toMatchObject([
    { outcome: 'Refused', message: expect.stringMatching(/policed\/ledger.*keep it/) },
  ]);
  expect((await sandbox.read(held)).metadata.deletionTimestamp).toBeUndefined();
});

it.concurrent('release obeys limits.requestsPerSecond, as the other commands do', async () => {
  await createNamespaces(sandbox, 'paced');
  await deleting(sandbox, configMap('paced', 'held', CLEANUP));
  const times: number[] = [];
  const proxy = await sandbox.startProxy(() => void times.push(performance.now()));
  const env = { KUBECONFIG: proxy.kubeconfig, TENURE_LIMITS_REQUESTS_PER_SECOND: '2' };
  const startedAt = performance.now();
  const { code } = await sandbox.cli(
    ['release', 'configmap/held', '-n', 'paced', '--finalizer', CLEANUP, '--dry-run'],
    { env },
  );
  // A slow machine can only make requests later, so this bound cannot fail by chance.
  expect([code, times.length > 12]).toEqual([0, true]);
  expect(times.at(-1) - startedAt).toBeGreaterThan((times.length - 3) * 500);
});
