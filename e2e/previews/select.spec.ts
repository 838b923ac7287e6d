// Each test has a prefix of its own, so no pattern reaches another test's namespaces.
import {
  application,
  claim,
  crd,
  eventually,
  namespace,
  ownerReference,
  temporalCluster,
  temporalNamespace,
  tenant,
  TENANT_LABEL,
  tenantStatus,
  testCrds,
  useSandbox,
  volume,
} from '../support';
import { accountWith, workload } from '../support/operators';
import { CLEANUP, createNamespaces, object, report, untilGone } from '../support/stuck';
import { onTerminal } from '../support/terminal';
import { held, KEEP_UNTIL, outcomesOf, sparedOf, stagingOn, withClockOff } from './staging';

/** One test installs an operator for Widgets, which would serve any other test's Widgets too. */
const [WIDGETS, BUCKETS] = ['widgets.example.org/v1', 'storage.example.net/v1'];
const sandbox = useSandbox({ nats: false, crds: [...testCrds(), crd(WIDGETS, 'Widget'), crd(BUCKETS, 'Bucket')] });
const { teardown, annotate, release, untilDeleting, expectLive, expectGone } = stagingOn(sandbox);

const usingClusterOf = (within: string, other: string) =>
  temporalNamespace(within, `${within}-flows`, { cluster: { namespace: other, name: 'own' }, finalizers: [] });
const ownedBy = (...owners) => ({ ownerReferences: owners.map((each) => ownerReference(each)) });
/** The audit log does not tell a dry run from a real deletion, but the request's body does. */
const deletedThrough = ({ requests }) =>
  requests
    .filter(({ method, body }) => method === 'DELETE' && !body.includes('dryRun'))
    .map(({ path }) => path.split('/').slice(-2).join('/'));

describe('--match', () => {
  it.concurrent('deletes what matches, spares what is kept, and goes on past a refusal', async () => {
    const labels = { preview: 'yes' };
    const staying = await sandbox.apply(
      namespace('a-kept', { labels, annotations: { [KEEP_UNTIL]: '2999-01-01' } }),
      namespace('a-typo', { labels, annotations: { [KEEP_UNTIL]: 'next week' } }),
      namespace('a-ignored', { labels, annotations: { 'tenure.dev/ignore': 'true' } }),
      namespace('a-tenure', { labels }),
      namespace('a-unlabelled'),
      namespace('not-a-1', { labels }),
    );
    const going = await sandbox.apply(
      namespace('a-1', { labels }),
      namespace('a-expired', { labels, annotations: { [KEEP_UNTIL]: '2020-01-01T00:00:00+02:00' } }),
    );
    await sandbox.apply(workload('a-tenure', 'watcher', { labels: { 'app.kubernetes.io/name': 'tenure' } }));
    const args = ['--match', 'a-*', '-l', 'preview=yes', '--yes'];

    const tooMany = await teardown([...args, '--max', '2']);
    expect(tooMany).toMatchObject({ code: 1, namespaces: [], selection: { refusal: expect.stringContaining('3 ') } });
    await expectLive(...going);

    const result = await teardown([...args, '--max', '3'], withClockOff(400_000));
    expect(result.code).toBe(1);
    expect(outcomesOf(result)).toEqual({ 'a-1': 'Gone', 'a-expired': 'Gone', 'a-tenure': 'Refused' });
    expect(sparedOf(result)).toEqual({ 'a-kept': 'Kept', 'a-typo': 'KeepUntilUnreadable', 'a-ignored': 'Ignored' });
    await expectLive(...staying);
    await expectGone(...going);
    expect(await teardown(['a-kept', '--yes'])).toMatchObject({ code: 1, namespaces: [{ outcome: 'Refused' }] });
  });

  it.concurrent("measures age by the API server's clock, and spares the system's namespaces", async () => {
    await createNamespaces(sandbox, 'b-new');
    const young = await sandbox.cli(['teardown', '--match', 'b-*', '--older-than', '1d'], { env: withClockOff(30) });
    expect(young).toMatchObject({ code: 0, stdout: 'No namespace matches b-*, older than 1d.\n' });
    await eventually(async () => {
      const old = await teardown(['--match', 'b-*', '--older-than', '1s', '--dry-run'], withClockOff(-30));
      expect(outcomesOf(old)).toEqual({ 'b-new': 'Planned' });
    });
    const system = await teardown(['--match', 'kube*', '--yes']);
    expect(system).toMatchObject({ code: 0, namespaces: [] });
    expect(sparedOf(system)).toMatchObject({ 'kube-system': 'Protected' });
  });

  it.concurrent('leaves a namespace that was made again after it was selected', async () => {
    // Only its finalizer keeps the first one, so that it can be replaced while one request waits.
    const [first] = await sandbox.apply(namespace('c-1', { finalizers: [CLEANUP] }));
    await sandbox.remove(first);
    await eventually(async () => !(await sandbox.read(first)).spec.finalizers);
    let replaced;
    const proxy = await sandbox.startProxy(async ({ path }) => {
      if (path !== '/api/v1/namespaces/c-1') return;
      await (replaced ??= release(first)
        .then(() => untilGone(sandbox, 'c-1'))
        .then(() => createNamespaces(sandbox, 'c-1')));
    });
    const result = await teardown(['--match', 'c-*', '--yes'], { KUBECONFIG: proxy.kubeconfig });
    expect(result).toMatchObject({ code: 1, namespaces: [{ message: expect.stringContaining('made again') }] });
    await expectLive(namespace('c-1'));
  });

  it.concurrent('stops for a namespace that is kept, or loses its label, during the run', async () => {
    const [kept, unlabelled] = await sandbox.apply(
      ...['d-kept', 'd-unlabelled'].map((name) => namespace(name, { labels: { preview: 'yes' } })),
    );
    const holds = await sandbox.apply(held('d-kept'), held('d-unlabelled'));
    const running = teardown(['--match', 'd-*', '-l', 'preview', '--yes']);
    for (const each of holds) await untilDeleting(each);
    await annotate(kept, { [KEEP_UNTIL]: '2999-01-01' });
    await sandbox.patch(unlabelled, { metadata: { labels: { preview: null } } });
    for (const each of holds) await release(each);
    const messages = [KEEP_UNTIL, 'no longer match'].map((words) => ({ message: expect.stringContaining(words) }));
    expect(await running).toMatchObject({ code: 1, namespaces: messages });
    await expectLive(kept, unlabelled);
  });
});

describe('namespaces that rely on each other', () => {
  it.concurrent('go in order, each only once those that rely on it have gone', async () => {
    await createNamespaces(sandbox, 'e-app', 'e-operator', 'e-temporal');
    const rules = [{ apiGroups: ['widgets.example.org'], resources: ['widgets', 'widgets/status'], verbs: ['*'] }];
    const [widget, operator] = await sandbox.apply(
      object(WIDGETS, 'Widget', { namespace: 'e-app', name: 'one', finalizers: ['widgets.example.org/cleanup'] }),
      workload('e-operator', 'widget-operator', { account: 'widget-operator' }),
      ...accountWith('e-operator', 'widget-operator', rules),
      temporalCluster('e-temporal', 'own'),
      usingClusterOf('e-operator', 'e-temporal'),
    );
    const without = await teardown(['e-operator', 'e-temporal', '--yes']);
    expect(outcomesOf(without)).toEqual({ 'e-operator': 'Refused', 'e-temporal': 'Refused' });

    const proxy = await sandbox.startProxy();
    const running = teardown(['--match', 'e-*', '--yes'], { KUBECONFIG: proxy.kubeconfig });
    await untilDeleting(widget);
    await expectLive(operator, namespace('e-operator'), namespace('e-temporal'));
    await release(widget);
    const gone = { outcome: 'Gone', breaks: [] };
    expect(await running).toMatchObject({
      code: 0,
      namespaces: [[], ['e-app'], ['e-operator']].map((after) => ({ ...gone, after })),
    });
    expect(deletedThrough(proxy)).toEqual([
      'widgets/one',
      ...['app', 'operator', 'temporal'].map((each) => `namespaces/e-${each}`),
    ]);
  });

  it.concurrent('keep a storage driver until it has deleted the disks of the others', async () => {
    await createNamespaces(sandbox, 'm-driver', 'm-user');
    const driver = workload('m-driver', 'disks');
    driver.spec.template.spec.containers[0].args = ['--driver-name=disks.example.org'];
    const [data] = await sandbox.apply(claim('m-user', 'data', { volume: 'm-data' }), driver);
    const { namespace: within, name, uid } = data.metadata;
    const disk = volume('m-data', {
      claim: { namespace: within, name, uid },
      annotations: { 'pv.kubernetes.io/provisioned-by': 'disks.example.org' },
      spec: { csi: { driver: 'disks.example.org', volumeHandle: 'one' }, persistentVolumeReclaimPolicy: 'Delete' },
    });
    await sandbox.apply(disk);
    const running = teardown(['--match', 'm-*', '--yes']);
    await untilGone(sandbox, 'm-user');
    await expectLive(namespace('m-driver'));
    // The test stands in for the provisioner.
    await release(disk);
    await sandbox.remove(disk);
    expect(await running).toMatchObject({ code: 0, namespaces: [{ after: ['m-user'] }, { after: [] }] });
  });

  it.concurrent('delete a namespace before the one that owns it', async () => {
    const [parent] = await sandbox.apply(namespace('n-owner'));
    const [, hold] = await sandbox.apply(namespace('n-part', ownedBy(parent)), held('n-part'));
    const running = teardown(['--match', 'n-*', '--yes']);
    await untilDeleting(hold);
    await expectLive(parent, namespace('n-part'));
    await release(hold);
    expect(await running).toMatchObject({ code: 0, namespaces: [{ after: ['n-part'] }, { after: [] }] });
  });

  it.concurrent('never take a kept namespace along, even with --allow-breakage', async () => {
    const [parent, owner] = await sandbox.apply(namespace('o-owner'), tenant('o'));
    const [role] = await sandbox.apply(
      object('rbac.authorization.k8s.io/v1', 'ClusterRole', { name: 'o-between', ...ownedBy(owner) }),
    );
    const annotations = { [KEEP_UNTIL]: '2999-01-01' };
    const kept = await sandbox.apply(
      namespace('o-kept', { ...ownedBy(parent), annotations }),
      namespace('not-o', { ...ownedBy(role), annotations }),
    );
    const refused = { outcome: 'Refused', message: expect.stringContaining('no flag allows') };
    const flags = ['--yes', '--allow-breakage'];
    expect(await teardown(['--match', 'o-*', ...flags])).toMatchObject({ code: 1, namespaces: [refused] });
    expect(await teardown(['tenant/o', ...flags])).toMatchObject({ code: 1, tenant: refused });
    await expectLive(parent, owner, ...kept);
  });

  it.concurrent('are refused if together they own a namespace that does not match', async () => {
    const owners = await sandbox.apply(namespace('p-1'), namespace('p-2'));
    const [shared] = await sandbox.apply(namespace('not-p', ownedBy(...owners)));
    const refused = { outcome: 'Refused', breaks: [expect.stringContaining('not-p')] };
    expect(await teardown(['--match', 'p-*', '--yes'])).toMatchObject({ code: 1, namespaces: [refused, refused] });
    expect(await teardown(['p-1', '--dry-run'])).toMatchObject({ code: 0 });
    await expectLive(shared, ...owners);
  });

  it.concurrent('are ordered also if one begins to rely on the other while the question is open', async () => {
    await createNamespaces(sandbox, 'l-server', 'l-user');
    await sandbox.apply(temporalCluster('l-server', 'own'), held('l-user'));
    const terminal = onTerminal(['teardown', '--match', 'l-*', '--timeout=1s'], { KUBECONFIG: sandbox.kubeconfig });
    const { code, output } = await terminal.answer('y', () => sandbox.apply(usingClusterOf('l-user', 'l-server')));
    expect([code, output.replace(/\s+/g, ' ')]).toEqual([1, expect.stringContaining('do not go: l-user')]);
    await expectLive(namespace('l-server'));
  });

  it.concurrent('are refused if they form a cycle, or if the first one hangs', async () => {
    const names = ['f-left', 'f-right', 'f-server'];
    await createNamespaces(sandbox, ...names, 'f-hangs');
    await sandbox.apply(
      ...names.map((name) => temporalCluster(name, 'own')),
      usingClusterOf('f-left', 'f-right'),
      usingClusterOf('f-right', 'f-left'),
      usingClusterOf('f-hangs', 'f-server'),
      held('f-hangs'),
    );
    const result = await teardown(['--match', 'f-*', '--yes', '--timeout', '1s']);
    const cycle = {
      outcome: 'Refused',
      message: expect.stringContaining('rely on each other'),
      breaks: [expect.anything()],
    };
    expect(result.namespaces).toMatchObject([
      { name: 'f-hangs', outcome: 'Stuck' },
      cycle,
      cycle,
      { outcome: 'Refused', deleted: [], message: expect.stringContaining('do not go: f-hangs') },
    ]);
    await expectLive(...names.map((name) => namespace(name)));
  });
});

describe('tenant/NAME', () => {
  it.concurrent('deletes the namespaces that the Tenant owns, and then the Tenant', async () => {
    const [owner] = await sandbox.apply(tenant('g'));
    const [own, labelled] = await sandbox.apply(
      namespace('g-own', { tenant: owner }),
      namespace('g-labelled', { labels: { [TENANT_LABEL]: 'g' } }),
    );
    const result = await teardown(['tenant/g', '--yes']);
    expect(result).toMatchObject({ code: 0, tenant: { outcome: 'Gone' } });
    expect([outcomesOf(result), sparedOf(result)]).toEqual([{ 'g-own': 'Gone' }, { 'g-labelled': 'NotOwned' }]);
    await expectGone(own, owner);
    await expectLive(labelled);
    expect(await sandbox.cli(['teardown', 'tenant/g'])).toMatchObject({ code: 0, stdout: 'Tenant g is gone.\n' });
  });

  it.concurrent('keeps a Tenant that gains a namespace during the run', async () => {
    const [owner] = await sandbox.apply(tenant('h'));
    const [first, hold] = await sandbox.apply(namespace('h-first', { tenant: owner }), held('h-first'));
    const running = teardown(['tenant/h', '--yes']);
    await untilDeleting(hold);
    const [late] = await sandbox.apply(namespace('h-late', { tenant: owner }));
    await release(hold);
    expect(await running).toMatchObject({ code: 1, tenant: { message: expect.stringMatching(/gained.*h-late/) } });
    await expectGone(first);
    await expectLive(owner, late);
  });

  it.concurrent('deletes nothing if the Tenant cannot go as a whole', async () => {
    const [owner] = await sandbox.apply(tenant('i', { status: tenantStatus(['i-own', 'i-listed']) }));
    const all = await sandbox.apply(namespace('i-own', { tenant: owner }), namespace('i-listed'));
    async function expectRefusal(words: RegExp) {
      const result = await teardown(['tenant/i', '--yes']);
      expect(result).toMatchObject({ code: 1, tenant: { outcome: 'Refused', message: expect.stringMatching(words) } });
      await expectLive(owner, ...all);
    }
    await expectRefusal(/i-listed.*Capsule would delete it/);
    await sandbox.patch(all[1], { metadata: { ownerReferences: [ownerReference(owner)] } });
    await annotate(all[1], { [KEEP_UNTIL]: '2999-01-01' });
    await expectRefusal(/nothing was deleted: i-listed/);
  });
});

describe('--keep-namespace', () => {
  const tracked = (name: string) => ({ 'argocd.argoproj.io/tracking-id': `shop:any/Kind:j-1/${name}` });

  it.concurrent('deletes the held objects, and nothing that runs it or waits for it', async () => {
    await createNamespaces(sandbox, 'j-1');
    const account = await sandbox.serviceAccount([], { namespace: 'j-1', name: 'teardown' });
    await account.grant([{ resources: ['*'], verbs: ['get', 'list', 'delete'] }], 'j-1');
    const pod = {
      serviceAccountName: 'teardown',
      restartPolicy: 'Never',
      containers: [{ name: 'main', image: 'sandbox.invalid/main' }],
    };
    const app = application('j-1', 'shop');
    app.metadata.finalizers = ['pre-delete-finalizer.argocd.argoproj.io', 'resources-finalizer.argocd.argoproj.io'];
    const inside = (name: string, finalizer: string, annotations: object) => ({
      namespace: 'j-1',
      name,
      finalizers: [finalizer],
      annotations,
    });
    const [job, login, bucket, foreign] = await sandbox.apply(
      object(
        'batch/v1',
        'Job',
        inside('teardown', 'argocd.argoproj.io/hook-finalizer', {
          ...tracked('teardown'),
          'argocd.argoproj.io/hook': 'PreDelete',
        }),
        { spec: { template: { spec: pod } } },
      ),
      object('v1', 'Secret', { namespace: 'j-1', name: 'login' }),
      object(BUCKETS, 'Bucket', inside('own', CLEANUP, tracked('own')), { spec: { secretRef: { name: 'login' } } }),
      object(BUCKETS, 'Bucket', inside('foreign', CLEANUP, { 'meta.helm.sh/release-name': 'other' })),
      app,
    );
    await sandbox.remove(app);
    const proxy = await sandbox.startProxy();
    const KUBECONFIG = await proxy.kubeconfigFor({ token: account.token });
    const hook = () => teardown(['j-1', '--keep-namespace', '--yes'], { KUBECONFIG });

    const refused = { outcome: 'Refused', deleted: [], breaks: [expect.stringContaining('Helm release other')] };
    expect(await hook()).toMatchObject({ code: 1, namespaces: [refused] });
    await release(foreign);
    const running = hook();
    await untilDeleting(bucket);
    await release(bucket);
    expect(await running).toMatchObject({ code: 0, namespaces: [{ outcome: 'Cleared', deleted: [{ name: 'own' }] }] });
    await expectLive(namespace('j-1'), job, login, foreign);
    expect(deletedThrough(proxy)).toEqual(['buckets/own']);
  });

  it.concurrent('`explain` warns of a Namespace in the sync wave of an object with a finalizer', async () => {
    const [home] = await sandbox.apply(
      namespace('k-1', { annotations: tracked('k-1') }),
      object(BUCKETS, 'Bucket', { namespace: 'k-1', name: 'one', finalizers: [CLEANUP], annotations: tracked('one') }),
    );
    const warnings = async () =>
      (await report(sandbox, ['explain', 'k-1'])).findings.filter(({ message }) => message.includes('sync wave'));
    expect(await warnings()).toMatchObject([{ severity: 'warning', remedy: expect.stringContaining('"-1"') }]);
    await annotate(home, { 'argocd.argoproj.io/sync-wave': '-1' });
    expect(await warnings()).toEqual([]);
  });
});
