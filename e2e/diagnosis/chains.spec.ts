// A chain of causes ends at the object that someone must act on, with advice that fits who acts.
import { claim, crd, eventually, ownerReference, useSandbox, volume } from '../support';
import { accountWith, deleting, workload } from '../support/operators';
import { commandsIn, followRemedy, paste } from '../support/remedies';
import {
  causesOf,
  conditionsSay,
  configMap,
  createNamespaces,
  deleteNamespaces,
  label,
  object,
  pod,
  report,
} from '../support/stuck';

// Everything is staged first, and one `doctor` looks at it. Each test changes only objects of its own.
const sandbox = useSandbox({ nats: false });
const [GROUP, FINALIZER] = ['db.quarry.test', 'quarry.test/cleanup'];
const VERSION = `${GROUP}/v1`;
const PASSWORD = 'hunter2-inline';
let doctor, eagerAfterRemedy;

const held = (kind: string, within: string, name: string, rest = {}, finalizer = FINALIZER) =>
  object(VERSION, kind, { namespace: within, name, finalizers: [finalizer] }, rest);
const failing = (message: string) => ({ conditions: [{ type: 'Ready', status: 'False', reason: 'Failed', message }] });
const controlledBy = (manifest, owner) => ({
  ...manifest,
  metadata: {
    ...manifest.metadata,
    ownerReferences: [{ ...ownerReference(owner), controller: true, blockOwnerDeletion: true }],
  },
});
/** Times are in whole seconds. */
async function aSecondAfterDeletionOf(made) {
  const { deletionTimestamp } = (await sandbox.read(made)).metadata;
  await eventually(() => Date.now() > Date.parse(deletionTimestamp) + 1100);
}

async function stageReferences() {
  const spec = { auth: { secretKeyRef: { name: 'login', key: 'password' } }, clientSecret: PASSWORD };
  await sandbox.apply(
    held('Database', 'closing', 'blamed', { spec, status: failing('cannot log in: secrets "login" not found') }),
    held('Database', 'closing', 'silent', { spec: { serviceAccountName: 'cleaner' } }),
    held('Database', 'closing', 'busy', { spec, status: failing('the database has open sessions') }),
    object('v1', 'Secret', { namespace: 'shop', name: 'present' }),
  );
  await deleting(sandbox, configMap('shop', 'going', 'example.com/going'));
  const refs = { serverRef: { name: 'main' }, secretName: 'present', configMapRef: { name: 'going' } };
  await deleting(
    sandbox,
    held('Database', 'shop', 'orphan', { spec: refs, status: { lastError: 'Server "main" not found' } }),
  );
  await deleteNamespaces(sandbox, 'closing');
  await conditionsSay(sandbox, 'closing', /SomeFinalizersRemain/);
}

const attachment = (name: string, nodeName: string, finalizers: string[], status = {}) =>
  object(
    'storage.k8s.io/v1',
    'VolumeAttachment',
    { name, finalizers },
    {
      spec: { attacher: 'disks.csi.test', nodeName, source: { persistentVolumeName: name } },
      status: { attached: true, ...status },
    },
  );

function disk(name: string, claimed?: { namespace: string; name: string }) {
  const { metadata, spec, ...rest } = volume(name, { claim: claimed });
  const csi = { driver: 'disks.csi.test', volumeHandle: name };
  const finalizers = ['external-attacher/disks-csi-test'];
  return { ...rest, metadata: { ...metadata, finalizers }, spec: { ...spec, hostPath: undefined, csi } };
}

async function stageAttachments() {
  await sandbox.apply(workload('default', 'disks-csi-controller'));
  const detachError = { message: 'NoSuchMachine: the cloud has no such machine' };
  await deleting(sandbox, attachment('stranded', 'retired', ['external-attacher/disks-csi-test'], { detachError }));
  await deleting(sandbox, disk('stranded'));

  await sandbox.apply(claim('shop', 'mounted', { volume: 'mounted' }), attachment('mounted', 'worker', []));
  await sandbox.apply(pod('shop', 'reader', { claimName: 'mounted', node: 'worker' }));
  await deleting(sandbox, disk('mounted', { namespace: 'shop', name: 'mounted' }));
}

async function stageClaims() {
  const [web, , , uploads] = await sandbox.apply(
    workload('shop', 'web'),
    volume('uploads'),
    volume('rows'),
    claim('shop', 'uploads', { volume: 'uploads' }),
  );
  const replicas = object('apps/v1', 'ReplicaSet', { namespace: 'shop', name: 'web-5d8f' }, { spec: web.spec });
  const [set, store, rows] = await sandbox.apply(
    controlledBy(replicas, web),
    workload('shop', 'store', { kind: 'StatefulSet' }),
    claim('shop', 'rows', { volume: 'rows' }),
  );
  await sandbox.apply(
    ...['a', 'b'].map((id) =>
      controlledBy(pod('shop', `web-5d8f-${id}`, { claimName: 'uploads', node: 'worker' }), set),
    ),
    controlledBy(pod('shop', 'store-0', { claimName: 'rows', node: 'worker' }), store),
  );
  await Promise.all([sandbox.remove(uploads), sandbox.remove(rows)]);
}

async function stageUsers() {
  const [plan] = await sandbox.apply(object(VERSION, 'Plan', { namespace: 'shop', name: 'nightly' }));
  const user = (name: string, server: string) =>
    object(VERSION, 'Database', { namespace: 'shop', name }, { spec: { serverRef: { name: server } } });
  await sandbox.apply(user('tenant', 'shared'), user('visitor', 'quiet'), controlledBy(user('planned', 'owned'), plan));
  await deleting(
    sandbox,
    held('Server', 'shop', 'shared', { status: failing('the server is still in use by 1 databases') }),
  );
  await deleting(
    sandbox,
    held('Server', 'shop', 'owned', { status: failing('the server is still in use by 1 databases') }),
  );
  await deleting(sandbox, held('Server', 'shop', 'quiet'));

  for (const [name, other] of ['hen', 'egg'].map((each, at, both) => [each, both[1 - at]]))
    await deleting(
      sandbox,
      held('Server', 'shop', name, { spec: { serverRef: { name: other } } }, 'quarry.test/in-use'),
    );

  // Nothing is known of this operator's controller.
  const other = 'net.weir.test/v1';
  await sandbox.apply(crd(other, 'Pool'), crd(other, 'Address'));
  await sandbox.apply(object(other, 'Address', { namespace: 'shop', name: 'one' }, { spec: { poolName: 'hosted' } }));
  await deleting(
    sandbox,
    object(other, 'Pool', { namespace: 'shop', name: 'hosted', finalizers: ['weir.test/in-use'] }),
  );
}

async function stageLateDependents() {
  const migrated = await deleting(sandbox, held('Database', 'shop', 'migrated'));
  const [parent] = await sandbox.apply(object(VERSION, 'Plan', { namespace: 'shop', name: 'eager' }));
  // The garbage collector would delete the late child, which its operator would create again.
  await sandbox.cluster.controllerManager.freeze();
  await sandbox.remove(parent, { propagationPolicy: 'Foreground' });
  await aSecondAfterDeletionOf(parent);
  const child = controlledBy(configMap('shop', 'again'), parent);
  await sandbox.client.create({ apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps', namespaced: true }, child, {
    fieldManager: 'quarry-operator',
  });
  const template = { spec: { ...pod('shop', 'x').spec, restartPolicy: 'Never' } };
  const job = object('batch/v1', 'Job', { namespace: 'shop', name: 'drop-tables' }, { spec: { template } });
  const [made] = await sandbox.apply(controlledBy(job, migrated));
  const runner = controlledBy(pod('shop', 'drop-tables-x', { node: 'worker' }), made);
  const waiting = { reason: 'ImagePullBackOff', message: 'Back-off pulling image "cleaner:9"' };
  await sandbox.apply({
    ...runner,
    metadata: { ...runner.metadata, labels: made.spec.selector.matchLabels },
    status: {
      containerStatuses: [
        { name: 'main', image: 'cleaner:9', imageID: '', ready: false, restartCount: 0, state: { waiting } },
      ],
    },
  });
}

async function stageRenamed() {
  await deleting(sandbox, held('Report', 'shop', 'old', {}, 'finalizer.quarry.test'));
  await deleting(sandbox, held('Report', 'shop', 'archived', {}, 'quarry.test/archive'));
  const [newer] = await sandbox.apply(
    object(VERSION, 'Report', { namespace: 'default', name: 'new' }, { spec: { days: 1 } }),
  );
  await sandbox.patch(newer, { metadata: { finalizers: ['quarry.test/report'] } }, { fieldManager: 'quarry' });
}

beforeAll(async () => {
  await createNamespaces(sandbox, 'shop', 'closing', 'quarry-system');
  await sandbox.apply(
    ...['Database', 'Server', 'Plan', 'Report'].map((kind) => crd(VERSION, kind)),
    ...accountWith('quarry-system', 'quarry-operator', [{ apiGroups: [GROUP], resources: ['*'], verbs: ['*'] }]),
    workload('quarry-system', 'quarry-operator', { account: 'quarry-operator' }),
    object('v1', 'Node', { name: 'worker' }),
  );
  await eventually(
    async () => !!(await sandbox.read(object('v1', 'ServiceAccount', { namespace: 'shop', name: 'default' }))),
  );
  await Promise.all([stageReferences, stageAttachments, stageClaims, stageUsers, stageRenamed].map((stage) => stage()));
  await stageLateDependents();
  doctor = await report(sandbox, ['doctor']);
  // Once the garbage collector runs again, it lets the Plan go by itself.
  await followRemedy(sandbox, 'DependentRemains', endOf(causeOn('Plan', 'eager')));
  eagerAfterRemedy = await sandbox.read(object(VERSION, 'Plan', { namespace: 'shop', name: 'eager' }));
  await sandbox.cluster.controllerManager.thaw();
}, 240_000);

const causeOn = (kind: string, name: string, finalizer = /./) =>
  doctor.findings
    .find(({ reason, object }) => reason === 'DeletionStuck' && object.kind === kind && object.name === name)
    .causes.find(({ message }) => finalizer.test(message));
const inClosing = (name: string) => causesOf(doctor, 'closing').find(({ object }) => object.name === name);
const pathOf = (cause) => [cause, ...(cause.causes?.length ? pathOf(cause.causes[0]) : [])];
const chainOf = (cause) => pathOf(cause).map(label);
const endOf = (cause) => pathOf(cause).at(-1);
const isGone = (manifest) => eventually(async () => !(await sandbox.read(manifest)), { timeout: 60_000 });

describe('what an object refers to', () => {
  it.concurrent('ends the wait for a Secret that went with its namespace, and says what release costs', async () => {
    const blamed = inClosing('blamed');
    expect(chainOf(blamed)).toEqual(['FinalizerPending Database blamed', 'DependencyMissing Secret login']);
    expect(blamed.message).toContain('may be left behind');
    expect(blamed.remedy).toMatch(/^Secret closing\/login cannot be made again/);
    await followRemedy(sandbox, 'DependencyMissing', endOf(blamed), { answer: 'y' });
    await isGone(held('Database', 'closing', 'blamed'));
  });

  it.concurrent('offers release only on a condition if nothing blames the reference', async () => {
    const { message, remedy, causes } = inClosing('silent');
    expect(causes).toBeUndefined();
    expect(message).toMatch(
      /ServiceAccount closing\/cleaner \(spec.serviceAccountName\), which does not exist.*may be left behind/,
    );
    expect(remedy).toMatch(/cannot be made again.*If the controller needs it.*tenure release/);
  });

  it.concurrent('offers no release if the controller fails on something else', async () => {
    expect(inClosing('busy').message).toMatch(/open sessions.*Secret closing\/login .*does not exist/);
    expect(inClosing('busy').remedy).not.toContain('tenure release');
  });

  it.concurrent('says to restore what can be, and tells gone from deleting', async () => {
    const orphan = causeOn('Database', 'orphan');
    expect(orphan.causes.map(label)).toEqual(['DependencyMissing Server main']);
    expect(orphan.message).toMatch(/Field status.lastError says.*ConfigMap shop\/going .*is being deleted/);
    expect(orphan.message).not.toContain('present');
    expect(orphan.remedy).toMatch(/^Restore Server shop\/main/);
  });

  it.concurrent('takes no inline credential for the name of a Secret', async () => {
    expect(doctor.stdout + JSON.stringify(sandbox.requests({ service: 'doctor' }))).not.toContain(PASSWORD);
  });

  it.concurrent("quotes an attachment's error, and offers release once the machine is known to be gone", async () => {
    const end = endOf(causeOn('PersistentVolume', 'stranded', /external-attacher/));
    expect(end.message).toMatch(
      /status.detachError.message says: "NoSuchMachine.*Node retired .*does not exist.*attached to its Node/,
    );
    expect(end.remedy).toContain('Only once you know that the machine of Node retired is gone too');
    await followRemedy(sandbox, 'FinalizerPending', end, { only: /release/, answer: 'y' });
    await isGone(attachment('stranded', 'retired', []));
  });
});

describe('a dependent that nobody has deleted', () => {
  it.concurrent('leads from a claim to the Deployment whose Pods use it', async () => {
    const uploads = causeOn('PersistentVolumeClaim', 'uploads');
    expect(chainOf(uploads).slice(1)).toEqual(['DependentRemains Pod web-5d8f-a', 'DependentRemains Deployment web']);
    await followRemedy(sandbox, 'DependentRemains', endOf(uploads));
    expect((await sandbox.read(workload('shop', 'web'))).spec.replicas).toBe(0);
  });

  it.concurrent("stops only a StatefulSet's one Pod, and says that its data will be lost", async () => {
    const { message, steps } = endOf(causeOn('PersistentVolumeClaim', 'rows'));
    expect(message).toContain('creates the Pod again, with a new and empty claim');
    expect(steps.at(-1)).toMatchObject({ effect: 'destroys', command: expect.stringContaining('/pods/store-0 ') });
  });

  it.concurrent('never offers to delete a VolumeAttachment, and goes on to the Pod', async () => {
    const mounted = causeOn('PersistentVolume', 'mounted', /external-attacher/);
    expect(chainOf(mounted).slice(1)).toEqual([
      'DependentRemains VolumeAttachment mounted',
      'DependentRemains Pod reader',
    ]);
    expect(commandsIn(mounted.remedy).join()).not.toContain('volumeattachments');
  });

  it.concurrent('is found for an operator that no catalogue knows, and is deleted only by its UID', async () => {
    const end = endOf(causeOn('Server', 'shared'));
    expect(label(end)).toBe('DependentRemains Database tenant');
    const user = object(VERSION, 'Database', { namespace: 'shop', name: 'tenant' });
    await followRemedy(sandbox, 'DependentRemains', end);
    await isGone(user);
    await sandbox.apply(user);
    expect(await paste(sandbox, end.steps.at(-1).command)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('UID'),
    });
    expect(await sandbox.read(user)).toBeDefined();
  });

  it.concurrent('is only mentioned if nothing shows that the controller waits for it', async () => {
    const { causes, message, steps } = causeOn('Server', 'quiet');
    expect([causes, steps.filter(({ effect }) => effect === 'destroys')]).toEqual([undefined, []]);
    expect(message).toContain('still named by Database shop/visitor');
  });

  it.concurrent('is called a deadlock if it waits for the first object in turn', async () => {
    const { causes } = doctor.findings.find(({ object }) => ['hen', 'egg'].includes(object.name));
    expect(endOf(causes[0])).toMatchObject({
      message: expect.stringContaining('in turn waits for this object, so neither can finish'),
      remedy: expect.stringMatching(/^To end the deadlock.*tenure release/),
    });
  });

  it.concurrent('leads to the owner that would create it again', async () => {
    expect(chainOf(causeOn('Server', 'owned')).slice(1)).toEqual([
      'DependentRemains Database planned',
      'DependentRemains Plan nightly',
    ]);
  });

  it.concurrent('is not offered for deletion if no controller is known to notice', async () => {
    const { remedy, object } = endOf(causeOn('Pool', 'hosted'));
    expect(object.kind).toBe('Address');
    expect(remedy).toContain('helps only if the controller of Pool shop/hosted is there to notice');
    expect(remedy).not.toContain('kubectl delete');
  });
});

describe('a dependent that was created after the deletion began', () => {
  it.concurrent('is not waited for, and the deletion moves to the background', async () => {
    const end = endOf(causeOn('Plan', 'eager'));
    expect(end.message).toMatch(
      /ConfigMap shop\/again was created by field manager "quarry-operator".*waiting does not help/,
    );
    expect(commandsIn(end.remedy).at(-1)).toMatch(/plans\/eager .*"Background"/);
    expect(eagerAfterRemedy).toBeUndefined();
  });

  it.concurrent("is the controller's own clean-up if it is a Job, and its Pod says what stops it", async () => {
    const end = endOf(causeOn('Database', 'migrated'));
    expect(label(end)).toBe('DependentRemains Job drop-tables');
    expect(end.message).toMatch(/ImagePullBackOff.*Back-off pulling image "cleaner:9"/);
  });
});

describe('a finalizer that the running controller may no longer know', () => {
  it.concurrent('is told from a newer object, in any namespace', async () => {
    const { message, remedy } = causeOn('Report', 'old');
    expect(message).toContain('now uses finalizer quarry.test/report, as the newer Report default/new shows');
    expect(remedy).toMatch(/removes both finalizers.*tenure release/);
  });

  it.concurrent('is not one that has another job', async () => {
    expect(JSON.stringify(causeOn('Report', 'archived'))).not.toMatch(/now uses|tenure release/);
  });
});
