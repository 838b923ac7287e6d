// The ways in which a preview ends, each with a Bucket whose clean-up needs its Secret and its operator.
import { mkdirSync, writeFileSync } from 'node:fs';
import { clusterWideAccess, eventually, namespace, showOnFailure, startArgoCd, testCrds } from '../support';
import { helm } from '../support/helm';
import { configMap, object } from '../support/stuck';
import { useNode } from './support/node';
import { BUCKET_CRD, bucketIn, hookFor, previewIn, startCloud } from './support/previews';
import { CURRENT, HOME, imagesFor, Release } from './support/release';

const sandbox = useNode(async () => ({ ...(await imagesFor(CURRENT)), crds: [...testCrds(), BUCKET_CRD] }));
const SLOW = { timeout: 240_000 };
let cloud: Map<string, number>;
let argo;

beforeAll(async () => {
  cloud = await startCloud(sandbox);
  argo = await startArgoCd(sandbox.cluster, { env: { ARGOCD_K8S_CLIENT_QPS: '500' } });
  sandbox.defer(() => argo.stop());
  showOnFailure(() => [argo.controller, argo.repoServer]);
  const project = object('argoproj.io/v1alpha1', 'AppProject', { namespace: argo.namespace, name: 'default' });
  await sandbox.patch(project, { spec: { clusterResourceWhitelist: [{ group: '', kind: 'Namespace' }] } });
  await sandbox.apply(clusterWideAccess(argo.account));
  await argo.register([]);
  const file = (name: string, ...more) =>
    object('v1', 'List', { name }, { items: [namespace(name), ...previewIn(name), ...more] });
  await argo.commit('previews', file('argo-plain'), file('argo-hooked', ...hookFor('argocd')));
}, 300_000);

const hasBucket = (name: string) => cloud.has(`/${name}/media`);
const untilReady = (name: string) =>
  eventually(async () => expect(await sandbox.read(bucketIn(name))).toMatchObject({ status: { ready: true } }), SLOW);

/** The Bucket is being deleted, and nothing is left that could finish that. */
async function expectHang(name: string) {
  await eventually(async () => {
    expect(await sandbox.output('get', 'pods,secret', `--namespace=${name}`, '--output=name')).toBe('');
    expect((await sandbox.read(bucketIn(name))).metadata.deletionTimestamp).toBeDefined();
  }, SLOW);
  expect(hasBucket(name)).toBe(true);
}

const askedByHook = (name: string) =>
  sandbox.writes({ user: `system:serviceaccount:${name}:tenure-teardown` }).map(({ resource }) => resource);

const test = (name: string, run: () => Promise<void>) => it.concurrent(name, sandbox.explained(run), 480_000);

describe('when an Argo CD Application is deleted', () => {
  async function deployed(name: string) {
    const app = argo.application(name, name);
    app.metadata.finalizers = ['resources-finalizer.argocd.argoproj.io'];
    app.spec.source.directory = { include: `${name}.json` };
    await sandbox.apply(app);
    await untilReady(name);
    await eventually(async () => expect(await sandbox.read(app)).not.toHaveProperty('operation'));
    return app;
  }

  test('the Bucket hangs without the hook', async () => {
    await sandbox.remove(await deployed('argo-plain'));
    await expectHang('argo-plain');
  });

  test('everything goes with the PreDelete hook', async () => {
    const name = 'argo-hooked';
    const app = await deployed(name);
    // Argo CD skips a hook if it tries to create it twice, and is told that it exists. With this quota the second try is
    // an error, which Argo CD retries.
    const hard = { 'count/jobs.batch': '1' };
    const [quota] = await sandbox.apply(
      object('v1', 'ResourceQuota', { namespace: name, name: 'jobs' }, { spec: { hard } }),
    );
    await eventually(async () => {
      expect(await sandbox.read(quota)).toHaveProperty('status.used');
      expect((await sandbox.read(app)).metadata.finalizers).toContain('pre-delete-finalizer.argocd.argoproj.io');
    });
    await sandbox.remove(app);
    await eventually(async () => !(await sandbox.read(namespace(name))) && !(await sandbox.read(app)), SLOW);
    expect(hasBucket(name)).toBe(false);
    expect(askedByHook(name)).toContain('buckets');
  });
});

describe('at helm uninstall', () => {
  async function installAndUninstall(name: string, ...more) {
    const chart = sandbox.cluster.scratch.path(name);
    mkdirSync(`${chart}/templates`, { recursive: true });
    writeFileSync(`${chart}/Chart.yaml`, JSON.stringify({ apiVersion: 'v2', name, version: '1.0.0' }));
    for (const [at, each] of [...previewIn(name), ...more].entries())
      writeFileSync(`${chart}/templates/${at}.yaml`, JSON.stringify(each));
    const run = (...args: string[]) =>
      helm([...args, `--namespace=${name}`], undefined, { KUBECONFIG: sandbox.kubeconfig }, 240_000);
    await run('install', 'shop', chart, '--create-namespace');
    await untilReady(name);
    await run('uninstall', 'shop');
  }

  test('the Bucket hangs without the hook', async () => {
    await installAndUninstall('helm-plain');
    await expectHang('helm-plain');
  });

  test('the Bucket goes with the pre-delete hook, and the namespace stays', async () => {
    const name = 'helm-hooked';
    await installAndUninstall(name, ...hookFor('helm'));
    expect([hasBucket(name), await sandbox.read(bucketIn(name))]).toEqual([false, undefined]);
    expect((await sandbox.read(namespace(name))).metadata.deletionTimestamp).toBeUndefined();
    expect(askedByHook(name)).toContain('buckets');
  });
});

test('a sweep gives notice, then deletes a preview among namespaces that stay, and status says so', async () => {
  const release = new Release(sandbox);
  const staying = await sandbox.apply(
    namespace('pr-kept', { annotations: { 'tenure.dev/keep-until': '2999-01-01' } }),
    namespace('pr-typo', { annotations: { 'tenure.dev/keep-until': 'tomorrow' } }),
    namespace('production'),
    configMap('production', 'settings'),
  );
  await sandbox.apply(namespace('pr-1'), ...previewIn('pr-1'));
  // The test starts each Job itself, from a CronJob that is due only on a leap day.
  const sweeps = [{ match: 'pr-*', olderThan: '1s', schedule: '0 0 29 2 *', mode: 'enforce', notice: '1s' }];
  await release.deploy(CURRENT, {
    sweeps,
    singlePod: { enabled: true },
    rights: { followLeaks: false },
    config: { stuckAfter: '20s' },
  });
  await untilReady('pr-1');
  async function sweep(name: string) {
    await sandbox.output('create', 'job', name, '--from=cronjob/tenure-sweep-pr', `--namespace=${HOME}`);
    const job = object('batch/v1', 'Job', { namespace: HOME, name });
    await eventually(async () => /"(succeeded|failed)":1/.test(JSON.stringify((await sandbox.read(job)).status)), SLOW);
    expect(await sandbox.read(job)).toMatchObject({ status: { succeeded: 1 } });
  }

  await sweep('first');
  const [time] = /\d{4}-\S+Z/.exec((await sandbox.read(namespace('pr-1'))).metadata.annotations['sweep.tenure.dev/pr']);
  expect(hasBucket('pr-1')).toBe(true);
  const firstEnded = Math.max(Date.parse(time), sandbox.client.clock.now() + 3000);
  await eventually(() => sandbox.client.clock.now() > firstEnded + 2000);
  staying.push(...(await sandbox.apply(namespace('pr-late'))));

  await sweep('second');
  expect([hasBucket('pr-1'), await sandbox.read(namespace('pr-1'))]).toEqual([false, undefined]);
  for (const each of staying) expect((await sandbox.read(each)).metadata.deletionTimestamp).toBeUndefined();
  await eventually(async () => {
    const { findings } = await release.exec('all', 'status');
    const seen = findings.map(({ reason, object }) => `${reason} ${object.name}`);
    expect(seen).toEqual(expect.arrayContaining(['SweepDeleted pr-1', 'SweepRefused pr-typo']));
    expect(seen.join()).not.toContain('SweepFailed');
  }, SLOW);
  expect(release.refusals()).toEqual([]);
});
