import { claim, commandsIn, eventually, namespace, paste, showOnFailure, startArgoCd, useSandbox } from '../support';
import { accountWith, workload } from '../support/operators';
import { object, report } from '../support/stuck';

const sandbox = useSandbox({ nats: false });
const FINALIZER = 'resources-finalizer.argocd.argoproj.io';
const CONTROLLER = 'argocd-application-controller';
let argo;

beforeAll(async () => {
  argo = await startArgoCd(sandbox.cluster, { env: { ARGOCD_K8S_CLIENT_QPS: '500' } });
  sandbox.defer(() => argo.stop());
  showOnFailure(() => [argo.controller, argo.repoServer]);
  await argo.admit('shop', 'billing');
  await argo.register(['shop', 'billing']);
  await argo.commit('first', claim('', 'data'));
}, 240_000);

const project = (name: string) =>
  object(
    'argoproj.io/v1alpha1',
    'AppProject',
    { namespace: 'argocd', name },
    { spec: { sourceRepos: ['*'], destinations: [{ server: '*', namespace: '*' }] } },
  );

/** An Application with the finalizer, in a project of its own, once it has deployed to the namespace of its name. */
async function deployed(name: string) {
  const { metadata, spec, ...rest } = argo.application(name, name);
  const [, app] = await sandbox.apply(project(name), {
    ...rest,
    metadata: { ...metadata, finalizers: [FINALIZER] },
    spec: { ...spec, project: name },
  });
  await eventually(async () => expect(await argo.statusOf(app)).toMatchObject({ sync: 'Synced' }));
  await eventually(async () => expect(await sandbox.read(app)).not.toHaveProperty('operation'));
  return app;
}

const pendingOn = async (name: string) =>
  (await report(sandbox, ['explain', `app/${name}`, '-n', 'argocd'])).findings[0].causes[0];
const untilGone = (app) => eventually(async () => !(await sandbox.read(app)));

// The real controller runs outside the cluster, so a StatefulSet with no Pods stands for it.
const statefulSet = (options = {}) =>
  workload('argocd', CONTROLLER, { kind: 'StatefulSet', account: CONTROLLER, ...options });
const rights = (verbs: string[]) => accountWith('argocd', CONTROLLER, [{ apiGroups: ['*'], resources: ['*'], verbs }]);

it('names the project that Argo CD misses, and restoring it finishes the deletion', async () => {
  const app = await deployed('shop');
  await sandbox.remove(project('shop'));
  await argo.refresh(app);
  await eventually(async () =>
    expect(JSON.stringify((await sandbox.read(app)).status.conditions)).toContain('InvalidSpecError'),
  );
  await sandbox.remove(app);
  await eventually(async () =>
    expect(JSON.stringify((await sandbox.read(app)).status.conditions)).toContain('DeletionError'),
  );
  const pending = await pendingOn('shop');
  expect(pending.controller.state).not.toBe('Gone');
  expect(pending.message).toMatch(/DeletionError says: ".*shop.*not found/);
  expect(pending.causes).toMatchObject([{ reason: 'DependencyMissing', object: { kind: 'AppProject', name: 'shop' } }]);

  // Argo CD does not watch for the project, and a try may come before its cache has it.
  await sandbox.apply(project('shop'));
  await eventually(
    async () => {
      await sandbox.kubectl(['annotate', 'app/shop', '-n', 'argocd', 'tenure.dev/retry-']);
      await paste(sandbox, commandsIn(pending.causes[0].remedy)[0]);
      return !(await sandbox.read(app));
    },
    { interval: 1000 },
  );
  expect(await argo.deployed('shop')).toBeUndefined();
});

it('tells a stopped controller from one without rights, and starting it finishes the deletion', async () => {
  const app = await deployed('billing');
  await argo.controller.kill();
  await sandbox.remove(app);
  await sandbox.apply(...rights(['get']), statefulSet({ replicas: 0 }));
  expect(await pendingOn('billing')).toMatchObject({
    controller: { state: 'ScaledToZero' },
    message: expect.stringContaining('ConfigMap billing/greeting'),
  });
  await sandbox.apply(statefulSet());
  expect((await pendingOn('billing')).controller.state).toBe('Forbidden');
  await sandbox.apply(...rights(['*']));
  expect((await pendingOn('billing')).controller.state).toBe('Running');
  await argo.controller.start();
  await untilGone(app);
});

// This deletes Argo CD's namespace, so it comes last.
it('refuses a teardown that would delete claims elsewhere, and then deletes only the claim that its plan names', async () => {
  const [shop, billing] = await Promise.all(['shop', 'billing'].map(deployed));
  const [kept, lost] = [claim('shop', 'data'), claim('billing', 'data')];
  const teardown = async (...flags: string[]) =>
    (await report(sandbox, ['teardown', 'argocd', '--yes', '--timeout', '60s', ...flags])).namespaces[0];

  const refused = await teardown();
  expect(refused).toMatchObject({ outcome: 'Refused', state: 'Active', deleted: [] });
  expect(refused.message).toMatch(/PersistentVolumeClaim (shop|billing)\/data/);
  expect(refused.breaks.toSorted()).toEqual([
    expect.stringContaining('PersistentVolumeClaim billing/data'),
    expect.stringContaining('PersistentVolumeClaim shop/data'),
  ]);
  for (const each of [shop, billing, kept, lost])
    expect((await sandbox.read(each)).metadata).not.toHaveProperty('deletionTimestamp');

  expect(refused.remedies.map(({ text }) => text)).toContainEqual(
    expect.stringContaining(`remove finalizer ${FINALIZER} from Application`),
  );
  await sandbox.patch(shop, { metadata: { finalizers: null } });
  const allowed = await teardown('--allow-breakage');
  expect(allowed).toMatchObject({
    outcome: 'Gone',
    breaks: [expect.stringContaining('PersistentVolumeClaim billing/data')],
  });
  expect([await sandbox.read(namespace('argocd')), await sandbox.read(lost)]).toEqual([undefined, undefined]);
  expect((await sandbox.read(kept)).metadata).not.toHaveProperty('deletionTimestamp');
  expect([await argo.deployed('shop'), await argo.deployed('billing')]).toEqual(['first', undefined]);
});
