import { resource } from '@tenure/kube';
import { claim, eventually, namespace, read, volume } from '../support';
import { commandsIn, followRemedy, paste } from '../support/remedies';
import { Sandbox } from '../support/sandbox';
import {
  binding,
  causesOf,
  CLEANUP,
  conditionsSay,
  configMap,
  createNamespaces,
  deleteNamespaces,
  goesAtNextTry,
  label,
  object,
  onlyIn,
  pod,
  report,
  serviceWebhook,
  untilGone,
} from '../support/stuck';

// Most tests only read what is staged. The remedies undo it, so they get a cluster of their own, staged at the same time.
const [sandbox, remedied] = [new Sandbox(), new Sandbox()];
const HOSTILE = 'kept for \x1b[2Jaudit, ask\nplatform';
const SECRET = 'c2VjcmV0LXZhbHVl';
const ADMISSION = 'admissionregistration.k8s.io/v1';
const STUCK = ['held', 'held-too', 'outage', 'down', 'refusal', 'policy', 'update', 'convert', 'pod-held', 'pod-lost'];
const OWN = ['own-spec', 'own-metadata'];
const config = { stuckAfter: '1s' };
let doctor, refuser, full, narrow, narrowAccount, remediedStaging;

const gadgets = object(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  { name: 'gadgets.example.com' },
  {
    spec: {
      group: 'example.com',
      scope: 'Namespaced',
      names: { kind: 'Gadget', plural: 'gadgets' },
      versions: ['v1', 'v2'].map((name) => ({
        name,
        served: true,
        storage: name === 'v1',
        schema: { openAPIV3Schema: { type: 'object' } },
      })),
    },
  },
);

async function finalize(sandbox: Sandbox, name: string) {
  const body = { ...(await sandbox.read(namespace(name))), spec: { finalizers: [] } };
  await sandbox.client.request('update', {
    action: 'finalize',
    method: 'PUT',
    path: `/api/v1/namespaces/${name}/finalize`,
    body,
  });
}

async function stageAdmission(sandbox: Sandbox) {
  await sandbox.apply(
    ...['outage', 'down', 'refusal', 'policy'].map((name) => configMap(name, 'settings')),
    configMap('update', 'settings', CLEANUP),
    object('v1', 'Service', { namespace: 'bystander', name: 'idle' }, { spec: { ports: [{ port: 443 }] } }),
    serviceWebhook('outage', 'DELETE', { namespace: 'bystander', name: 'missing' }),
    serviceWebhook('down', 'DELETE', { namespace: 'bystander', name: 'idle' }),
    serviceWebhook('update', 'UPDATE', { namespace: 'bystander', name: 'missing' }),
    object(
      ADMISSION,
      'ValidatingAdmissionPolicy',
      { name: 'keep' },
      {
        spec: {
          matchConstraints: {
            namespaceSelector: onlyIn('policy'),
            resourceRules: [
              { apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['DELETE'] },
            ],
          },
          validations: [{ expression: '1 == 2', message: 'settings must be kept' }],
        },
      },
    ),
    object(
      ADMISSION,
      'ValidatingAdmissionPolicyBinding',
      { name: 'keep-here' },
      { spec: { policyName: 'keep', validationActions: ['Deny'] } },
    ),
  );
  const refuser = await sandbox.startWebhook({
    resources: ['configmaps'],
    operations: ['DELETE'],
    namespaceSelector: onlyIn('refusal'),
    review: () => HOSTILE,
  });
  const configMaps = resource('v1', 'ConfigMap', 'configmaps', 'namespaced');
  const tryIt = () =>
    sandbox.client.delete(configMaps, { namespace: 'policy', name: 'settings' }, {}, { dryRun: true });
  await eventually(() => expect(tryIt()).rejects.toThrow('settings must be kept'));
  return refuser;
}

async function stageLeftovers(sandbox: Sandbox) {
  await sandbox.apply(
    binding('left-cluster', 'view', [{ kind: 'ServiceAccount', namespace: 'left', name: 'deployer' }]),
    binding('left-group', 'view', [
      { kind: 'Group', name: 'system:serviceaccounts:left' },
      { kind: 'User', name: 'stays' },
      { kind: 'ServiceAccount', namespace: 'left', name: 'deployer' },
    ]),
    binding('left-user', 'edit', [{ kind: 'User', name: 'system:serviceaccount:left:ci' }], 'bystander'),
    binding('sound', 'view', [
      { kind: 'ServiceAccount', namespace: 'bystander', name: 'default' },
      { kind: 'User', name: 'left' },
    ]),
    serviceWebhook('nowhere', 'CREATE', { namespace: 'left', name: 'hook' }),
    volume('left-data'),
    claim('left', 'data', { volume: 'left-data' }),
    configMap('forced', 'survivor', CLEANUP),
  );
  await eventually(async () => (await sandbox.read(volume('left-data'))).status.phase === 'Bound');
}

/** Stages every cause that can share a control plane at once, since each takes the namespace controller five seconds. */
async function stage(sandbox: Sandbox) {
  await createNamespaces(sandbox, ...STUCK, 'graceful', 'left', 'forced', 'bystander', 'passer-by');
  await sandbox.cluster.installCrds(gadgets);
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': `{"data":{"key":"${SECRET}"}}` };
  await sandbox.apply(
    configMap('held', 'settings', CLEANUP),
    configMap('held', 'plain'),
    object(
      'v1',
      'Secret',
      { namespace: 'held-too', name: 'token', finalizers: [CLEANUP], annotations },
      { data: { key: SECRET } },
    ),
    configMap('bystander', 'settings', CLEANUP),
    { ...namespace('own-spec'), spec: { finalizers: [CLEANUP] } },
    namespace('own-metadata', { finalizers: ['example.com/own'] }),
    object('example.com/v1', 'Gadget', { namespace: 'convert', name: 'one' }),
    volume('pod-data'),
    claim('pod-held', 'data', { volume: 'pod-data' }),
    configMap('pod-held', 'waiting', 'example.com/waiting'),
    pod('pod-held', 'writer', { finalizers: ['example.com/drain'], claimName: 'data' }),
    pod('pod-lost', 'writer'),
    pod('graceful', 'slow', { grace: 3600 }),
  );
  const service = { namespace: 'left', name: 'convert' };
  const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig: { service } } };
  await sandbox.patch(gadgets, { spec: { conversion } });
  const [refuser] = await Promise.all([stageAdmission(sandbox), stageLeftovers(sandbox)]);
  await deleteNamespaces(sandbox, ...STUCK, ...OWN, 'graceful', 'left', 'forced', 'passer-by');

  const full = await sandbox.startTenure({ services: ['watcher', 'namespace'], oneProcess: true, config });
  await Promise.all([...STUCK, ...OWN, 'graceful'].map((name) => conditionsSay(sandbox, name)));
  await conditionsSay(sandbox, 'forced', /SomeFinalizersRemain/);
  // The kubelet's part: it confirms that the Pod has stopped.
  await sandbox.remove(pod('pod-held', 'writer'), { gracePeriodSeconds: 0 });
  await finalize(sandbox, 'forced');
  await Promise.all(['left', 'forced', 'passer-by'].map((name) => untilGone(sandbox, name)));
  await eventually(async () => (await sandbox.read(volume('left-data'))).status.phase === 'Released');
  await eventually(
    async () => Date.parse((await sandbox.read(pod('pod-lost', 'writer'))).metadata.deletionTimestamp) < Date.now(),
  );
  return { refuser, full, doctor: await report(sandbox, ['doctor']) };
}

async function startNarrow() {
  narrowAccount = await sandbox.serviceAccount([{ resources: ['namespaces'], verbs: ['get'] }]);
  narrow = await sandbox.startTenure({ services: ['watcher'], config });
  await narrow.add(['namespace'], { kubeconfig: narrowAccount.kubeconfig, mode: 'observe' });
}

beforeAll(async () => {
  await Promise.all([sandbox.start(), remedied.start()]);
  [{ refuser, full, doctor }, remediedStaging] = await Promise.all([stage(sandbox), stage(remedied), startNarrow()]);
}, 240_000);
afterAll(() => Promise.all([sandbox.stop(), remedied.stop()]));

const readersOf = (doctor) => ({
  onlyCause(name: string) {
    expect(causesOf(doctor, name)).toHaveLength(1);
    return causesOf(doctor, name)[0];
  },
  withReason: (reason: string) => doctor.findings.filter((each) => each.reason === reason),
});
const onlyCause = (name: string) => readersOf(doctor).onlyCause(name);
const withReason = (reason: string) => readersOf(doctor).withReason(reason);

it.concurrent(
  'the printed remedies fail once their object has changed, and otherwise clear every finding',
  async () => {
    const sandbox = remedied;
    const { refuser, full, doctor } = remediedStaging;
    const { onlyCause, withReason } = readersOf(doctor);
    const dangling = (name: string) => withReason('DanglingReference').find(({ object }) => object.name === name);
    const stuck = (name: string) => withReason('NamespaceStuck').find(({ object }) => object.name === name);

    const guard = serviceWebhook('nowhere', 'CREATE', { namespace: 'left', name: 'hook' });
    const bound = binding('left-cluster', 'view', [{ kind: 'ServiceAccount', namespace: 'left', name: 'deployer' }]);
    const conversion = (namespace: string) => ({
      spec: { conversion: { webhook: { clientConfig: { service: { namespace } } } } },
    });
    const changes = [
      [guard, serviceWebhook('nowhere', 'CREATE', { namespace: 'bystander', name: 'hook' }), guard],
      [bound, { subjects: [{ kind: 'ServiceAccount', namespace: 'bystander', name: 'deployer' }] }, bound],
      [gadgets, conversion('bystander'), conversion('left')],
    ];
    for (const [target, change, undo] of changes) {
      await sandbox.patch(target, change);
      const [line] = commandsIn(dangling(target.metadata.name).remedy);
      expect(await paste(sandbox, line)).toMatchObject({ code: 1, stderr: expect.stringMatching(/invalid|rejected/) });
      await sandbox.patch(target, undo);
    }

    const answer = 'y';
    await Promise.all([
      followRemedy(sandbox, 'NamespaceStuck', stuck('held'), { answer }),
      ...[onlyCause('held-too'), onlyCause('own-metadata'), onlyCause('own-spec'), onlyCause('pod-held').causes[0]].map(
        (each) => followRemedy(sandbox, 'FinalizerPending', each, { answer }),
      ),
      ...['outage', 'down', 'refusal', 'policy'].map((name) =>
        followRemedy(sandbox, 'AdmissionBlocking', onlyCause(name)),
      ),
      followRemedy(sandbox, 'FinalizerPending', onlyCause('update')),
      followRemedy(sandbox, 'ConversionWebhookFailing', onlyCause('convert')),
      followRemedy(sandbox, 'PodNotTerminating', onlyCause('pod-lost')),
      followRemedy(sandbox, 'OrphanedObject', withReason('OrphanedObject')[0]),
      ...['guard-nowhere', 'left-cluster', 'left-group', 'left-user', 'left-data'].map((name) =>
        followRemedy(sandbox, 'DanglingReference', dangling(name)),
      ),
    ]);
    expect((await sandbox.read(binding('left-group', 'view', []))).subjects).toMatchObject([{ name: 'stays' }]);

    // What those remedies leave to a person, or to another controller.
    await refuser.stop();
    await sandbox.remove(serviceWebhook('down', 'DELETE', { namespace: 'bystander', name: 'idle' }));
    await sandbox.remove(object(ADMISSION, 'ValidatingAdmissionPolicyBinding', { name: 'keep-here' }));
    await sandbox.remove(volume('left-data'));
    await sandbox.patch(volume('pod-data'), { metadata: { finalizers: null } });
    await sandbox.remove(volume('pod-data'));
    await sandbox.patch(configMap('pod-held', 'waiting'), { metadata: { finalizers: null } });
    await eventually(() => sandbox.patch(configMap('update', 'settings'), { metadata: { finalizers: null } }));
    await sandbox.patch(configMap(withReason('OrphanedObject')[0].object.namespace, 'survivor'), {
      metadata: { finalizers: null },
    });
    await finalize(sandbox, 'own-spec');
    await Promise.all([...STUCK, ...OWN].map((name) => goesAtNextTry(sandbox, name)));

    expect((await report(sandbox, ['doctor'])).findings.map(label)).toEqual([]);
    await eventually(async () => expect((await full.findings()).map(label)).toEqual([]));
  },
);

/** The service cannot name the Secret in `held-too`, and `sentinel` belongs to another test. */
const summary = (findings) =>
  findings
    .filter(({ object }) => !['held-too', 'sentinel'].includes(object.name))
    .map((each) => [label(each), each.causes.map(label)]);

it.concurrent(
  'the service reaches the same findings, but for those that take a list of every kind, without ever listing Secrets',
  async () => {
    const expected = summary(
      doctor.findings.filter(({ reason }) => !['OrphanedObject', 'ConversionWebhookFailing'].includes(reason)),
    );
    await eventually(async () => expect(summary(await full.findings())).toEqual(expected), { timeout: 60_000 });
    expect(causesOf(await full.status(), 'held-too')[0].remedy).toBe(
      'Find those objects: kubectl get secrets -n held-too',
    );
    expect(sandbox.requests({ service: 'namespace', resource: 'secrets' })).toEqual([]);
    expect(sandbox.writes({ resource: /^(?!events$|leases$|.*reviews$)/ })).toEqual([]);
  },
);

it.concurrent('the service falls back on the conditions without the right to list, and is never refused', async () => {
  await eventually(
    async () => {
      const status = await narrow.status();
      expect(causesOf(status, 'held')[0].message).toMatch(/example\.com\/cleanup holds an object among its configmaps/);
      expect(causesOf(status, 'policy').map(label)).toEqual(['AdmissionBlocking ValidatingAdmissionPolicy keep']);
      expect(causesOf(status, 'pod-held').map(label)).toEqual(['PodNotTerminating Namespace pod-held']);
      const severityOf = (name) => status.findings.find(({ object }) => object.name === name).severity;
      expect(['graceful', 'pod-lost'].map(severityOf)).toEqual(['warning', 'error']);
      expect(JSON.stringify(status.unchecked)).toContain('lacks the right to list');
    },
    { timeout: 60_000 },
  );
  expect(sandbox.requests({ user: narrowAccount.user, code: 403 })).toEqual([]);
});

it.concurrent('the service opens no finding for a binding made just before its namespace', async () => {
  const sentinel = binding('sentinel', 'view', [{ kind: 'Group', name: 'system:serviceaccounts:never' }]);
  await sandbox.apply(binding('early', 'view', [{ kind: 'ServiceAccount', namespace: 'late', name: 'default' }]));
  await sandbox.apply(namespace('late'), sentinel);
  await eventually(async () => expect(await full.findings({ name: 'sentinel' })).toHaveLength(1));
  expect(JSON.stringify(full.logs())).not.toContain('"early"');
  await sandbox.remove(sentinel);
});

it.concurrent(
  'doctor finds every stuck namespace, and neither a bystander nor one whose Pod is within its grace period',
  () => {
    expect(doctor.code).toBe(1);
    expect(
      withReason('NamespaceStuck')
        .map(({ object }) => object.name)
        .sort(),
    ).toEqual([...STUCK, ...OWN].sort());
    expect(doctor.findings.filter(({ object }) => object.namespace === 'bystander').map(label)).toEqual([
      'DanglingReference RoleBinding left-user',
    ]);
  },
);

it.concurrent('doctor names the object, the finalizer and the field manager that added it', () => {
  expect(onlyCause('held')).toMatchObject({
    reason: 'FinalizerPending',
    object: { kind: 'ConfigMap', namespace: 'held', name: 'settings' },
    message: expect.stringMatching(/example\.com\/cleanup.*"sandbox"/),
    remedy: expect.stringContaining(`tenure release configmaps/settings -n held --finalizer ${CLEANUP}`),
  });
  expect(onlyCause('held').causes).toBeUndefined();
});

it.concurrent("doctor finds a namespace's own finalizers, which no condition shows", () => {
  expect(OWN.map((name) => label(onlyCause(name)))).toEqual(OWN.map((name) => `FinalizerPending Namespace ${name}`));
  expect(onlyCause('own-spec').remedy).not.toContain('tenure release');
  expect(onlyCause('own-metadata').remedy).toContain(
    'tenure release namespaces/own-metadata --finalizer example.com/own',
  );
});

it.concurrent(
  'doctor tells a webhook whose Service is gone from one that is only down, and offers to remove only the first',
  () => {
    expect(label(onlyCause('outage'))).toBe('AdmissionBlocking ValidatingWebhookConfiguration guard-outage');
    expect(onlyCause('outage').message).toMatch(/outage\.example\.com is in an outage.*bystander\/missing is gone/);
    expect(onlyCause('outage').remedy).toContain('kubectl patch');
    expect(onlyCause('down').message).toMatch(/bystander\/idle exists, but is down/);
    expect(onlyCause('down').remedy).not.toContain('kubectl patch');
  },
);

it.concurrent('doctor quotes the refusal of a webhook and of a policy', () => {
  expect(label(onlyCause('refusal'))).toBe(`AdmissionBlocking ValidatingWebhookConfiguration ${refuser.name}`);
  expect(onlyCause('refusal').message).toContain(`refuses a deletion. The webhook says: "${HOSTILE}"`);
  expect(label(onlyCause('policy'))).toBe('AdmissionBlocking ValidatingAdmissionPolicy keep');
  expect(onlyCause('policy').message).toMatch(/keep-here.*"settings must be kept"/);
});

it.concurrent('doctor follows a finalizer on to the dead webhook that would refuse its removal', () => {
  expect(onlyCause('update').causes.map(label)).toEqual([
    'AdmissionBlocking ValidatingWebhookConfiguration guard-update',
  ]);
  expect(onlyCause('update').remedy).not.toContain('tenure release');
});

it.concurrent(
  'doctor blames a dead conversion webhook only where it has objects, and lists its kind as unchecked',
  () => {
    expect(label(onlyCause('convert'))).toBe('ConversionWebhookFailing CustomResourceDefinition gadgets.example.com');
    expect(onlyCause('convert').message).toContain('left/convert is gone');
    expect(doctor.unchecked.map(({ what }) => what)).toEqual(['gadgets.example.com']);
  },
);

it.concurrent('doctor blames the Pod, and nothing that only waits behind it', () => {
  expect(label(onlyCause('pod-held'))).toBe('PodNotTerminating Pod writer');
  expect(onlyCause('pod-held').message).toMatch(/Node lost.*Claim data/);
  expect(onlyCause('pod-held').causes[0].message).toContain('example.com/drain');
  expect(onlyCause('pod-lost').message).toContain('Node lost, which is gone');
});

it.concurrent('doctor finds what points into a namespace that is gone', () => {
  expect(
    withReason('DanglingReference')
      .map(({ object, severity }) => `${object.name} ${severity}`)
      .sort(),
  ).toEqual([
    'gadgets.example.com warning',
    'guard-nowhere warning',
    'left-cluster warning',
    'left-data info',
    'left-group warning',
    'left-user warning',
  ]);
  expect(doctor.findings.find(({ object }) => object.name === 'left-user').message).toContain(
    'inherits ClusterRole edit',
  );
});

it.concurrent('doctor finds what outlived a forced namespace, and warns of its Secrets', () => {
  expect(withReason('OrphanedObject').map(label)).toEqual(['OrphanedObject ConfigMap survivor']);
  expect(withReason('OrphanedObject')[0].remedy).toMatch(/^Re-create.*old Secrets.*kubectl create namespace forced$/);
});

it.concurrent('doctor shows people a cause once, with no control character and no secret', async () => {
  const { stdout } = await sandbox.cli(['doctor'], { env: { TENURE_STUCK_AFTER: '0' } });
  expect(stdout).toMatch(
    /^\d+ open findings.*\n\nerror .*FinalizerPending\n( .*\n)+ {2}holds +3 namespaces: held, held-too, own-spec\n/,
  );
  expect(stdout).toContain('kept for \\x1b[2Jaudit, ask\\nplatform');
  for (const text of [stdout, doctor.stdout])
    for (const hidden of ['\x1b', SECRET, 'pod-password']) expect(text).not.toContain(hidden);
  expect(sandbox.writes({ service: 'doctor' })).toEqual([]);
});

it.concurrent('doctor waits for stuckAfter, while explain waits neither for that nor for a grace period', async () => {
  const patient = { TENURE_STUCK_AFTER: '1h' };
  expect(await report(sandbox, ['doctor', '-n', 'held'], patient)).toMatchObject({ code: 0, findings: [] });
  const { findings } = await report(sandbox, ['explain', 'graceful'], patient);
  expect(findings).toMatchObject([
    { causes: [{ reason: 'PodNotTerminating', message: expect.stringContaining('within its grace period') }] },
  ]);
});

it.concurrent('explain calls nothing stuck that only waits for a grace period', async () => {
  const waiting = {
    code: 0,
    findings: [{ severity: 'info', message: expect.stringContaining('The deletion is not stuck') }],
  };
  expect(await report(sandbox, ['explain', 'graceful'])).toMatchObject(waiting);
  expect(await report(sandbox, ['explain', 'pod/slow', '-n', 'graceful'])).toMatchObject(waiting);
  expect(await report(sandbox, ['explain', 'pod-lost'])).toMatchObject({ code: 1, findings: [{ severity: 'error' }] });
});

it.concurrent('doctor reports on one namespace, even one that is gone', async () => {
  const { findings } = await report(sandbox, ['doctor', '-n', 'left']);
  expect(findings.map(label)).toEqual(withReason('DanglingReference').map(label));
  expect((await report(sandbox, ['explain', 'forced'])).findings.map(label)).toEqual([
    'OrphanedObject ConfigMap survivor',
  ]);
});

it.concurrent('doctor reports what it can with only the view role, and names the rights that it lacks', async () => {
  const { kubeconfig, name } = await sandbox.serviceAccount();
  await sandbox.apply(binding(name, 'view', [{ kind: 'ServiceAccount', namespace: 'default', name }]));
  const viewer = sandbox.clientFor(kubeconfig);
  await eventually(() => read(viewer, namespace('default')));
  const viewed = await report(sandbox, ['doctor', '--kubeconfig', kubeconfig]);
  expect(causesOf(viewed, 'held').map(label)).toEqual(['FinalizerPending ConfigMap settings']);
  expect(causesOf(viewed, 'held-too')[0].message).toMatch(/example\.com\/cleanup holds an object among its secrets/);
  expect(causesOf(viewed, 'outage')[0].message).toContain('outage.example.com');
  for (const what of ['secrets', 'rolebindings.rbac.authorization.k8s.io', 'persistentvolumes'])
    expect(viewed.unchecked.filter((each) => each.what === what)).toEqual([
      { what, why: expect.stringContaining(`right to list ${what}`) },
    ]);

  const { code, stdout } = await sandbox.cli(['doctor', '-n', 'bystander', '--kubeconfig', kubeconfig]);
  expect([code, stdout]).toEqual([3, expect.stringMatching(/^No findings in what was checked\.\n\nNot checked\n/)]);
});
