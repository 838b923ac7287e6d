// The namespaces of one run share lists and watches. Neither may hide an object. Each test has a prefix of its own.
import { pause } from '@tenure/async';
import { crd, eventually, namespace, useSandbox } from '../support';
import type { Intercept, ProxiedRequest } from '../support/proxy';
import { CLEANUP, configMap, createNamespaces, object } from '../support/stuck';
import { held, stagingOn } from './staging';

const WIDGETS = 'widgets.example.org/v1';
const sandbox = useSandbox({ nats: false, crds: [crd(WIDGETS, 'Widget')] });
const { teardown, release, untilDeleting, expectLive, expectGone } = stagingOn(sandbox);

const ALL_CONFIG_MAPS = '/api/v1/configmaps';
const isListOf = (path: string) => (request: ProxiedRequest) => request.path === path && !request.watch;
const listOf = (metadata: object) => ({ status: 200, body: { metadata, items: [] } });

async function stage(prefix: string) {
  const names = [`${prefix}-1`, `${prefix}-2`];
  await createNamespaces(sandbox, ...names);
  return { names, holds: await sandbox.apply(...names.map(held)) };
}

async function expectHoldsPlanned(names: string[], KUBECONFIG: string) {
  const { namespaces } = await teardown([...names, '--dry-run'], { KUBECONFIG });
  expect(namespaces).toMatchObject(names.map((name) => ({ steps: [{ object: { namespace: name, name: 'held' } }] })));
}

it.concurrent('lists a kind once for all the namespaces of a plan', async () => {
  const { names } = await stage('a');
  const proxy = await sandbox.startProxy();
  await expectHoldsPlanned(names, proxy.kubeconfig);
  const secrets = proxy.requests.map(({ path }) => path).filter((path) => path.endsWith('/secrets'));
  expect(secrets).toEqual(['/api/v1/secrets']);
});

it.concurrent.each([
  ['fails', 'b', { status: 500 }],
  ['is refused', 'c', { status: 403 }],
  ['has more than a page', 'd', listOf({ resourceVersion: '1', continue: 'more' })],
])('lists in each namespace if the list across the cluster %s', async (_, prefix, fault) => {
  const { names } = await stage(prefix);
  // Only the first such list is the inventory's.
  const proxy = await sandbox.startProxy((request) =>
    proxy.requests.find(isListOf(ALL_CONFIG_MAPS)) === request ? fault : undefined,
  );
  await expectHoldsPlanned(names, proxy.kubeconfig);
  expect(proxy.requests.filter(({ query }) => query.has('continue'))).toEqual([]);
});

it.concurrent('does not trust a list across the cluster that a proxy has filtered for a tenant', async () => {
  const { names } = await stage('e');
  const account = await sandbox.serviceAccount([], { namespace: names[0], name: 'owner' });
  for (const name of names) await account.grant([{ resources: ['*'], verbs: ['get', 'list', 'delete'] }], name);
  const proxy = await sandbox.startProxy((request) =>
    isListOf(ALL_CONFIG_MAPS)(request) ? listOf({ resourceVersion: '1' }) : undefined,
  );
  await expectHoldsPlanned(names, await proxy.kubeconfigFor({ token: account.token }));
});

it.concurrent("sees an object that was created after another namespace's last look", async () => {
  const { names, holds } = await stage('f');
  const running = teardown([...names, '--yes']);
  for (const each of holds) await untilDeleting(each);
  await release(holds[0]);
  await eventually(async () => (await sandbox.read(namespace('f-1')))?.status.phase !== 'Active');
  const [late] = await sandbox.apply(
    object(WIDGETS, 'Widget', { namespace: 'f-2', name: 'late', finalizers: [CLEANUP] }),
  );
  await release(holds[1]);
  await untilDeleting(late);
  await expectLive(namespace('f-2'));
  await release(late);
  expect(await running).toMatchObject({ code: 0, namespaces: [{}, { deleted: [{ name: 'held' }, { name: 'late' }] }] });
});

it.concurrent("plans a namespace again if it has waited long for another namespace's plan", async () => {
  await createNamespaces(sandbox, 'j-1', 'j-2');
  const late = object(WIDGETS, 'Widget', { namespace: 'j-1', name: 'late', finalizers: [CLEANUP] });
  const isDeletionOf = (name: string) => (request: ProxiedRequest) =>
    request.method === 'DELETE' && request.path === `/api/v1/namespaces/${name}`;
  // The first deletion of each is its dry run, which comes after all of its lists.
  const proxy = await sandbox.startProxy(async (request) => {
    if (request !== proxy.requests.find(isDeletionOf('j-2'))) return;
    await created;
    // This only has to outlast the age at which a plan is made again, so a slower machine does no harm.
    await pause(3100);
  });
  const running = teardown(['j-1', 'j-2', '--yes'], { KUBECONFIG: proxy.kubeconfig });
  const created = eventually(() => proxy.requests.some(isDeletionOf('j-1'))).then(() => sandbox.apply(late));
  await created;
  await untilDeleting(late);
  await expectLive(namespace('j-1'));
  await release(late);
  expect(await running).toMatchObject({ code: 0, namespaces: [{ deleted: [{ name: 'late' }] }, { deleted: [] }] });
});

it.concurrent.each<[string, string, (gone: object) => ReturnType<Intercept>]>([
  ['is refused', 'g', () => ({ status: 403 })],
  ['goes silent', 'h', () => 'hang'],
  ['reports a false deletion', 'i', (gone) => ({ status: 200, body: `${JSON.stringify(gone)}\n` })],
])('waits for an object, and sees it go, if the watch %s', async (_, name, fault) => {
  await createNamespaces(sandbox, name);
  const [hold] = await sandbox.apply(configMap(name, 'held', CLEANUP));
  const proxy = await sandbox.startProxy(({ watch }) => (watch ? fault({ type: 'DELETED', object: hold }) : undefined));
  const running = teardown([name, '--yes'], { KUBECONFIG: proxy.kubeconfig });
  const readsAfterWatch = () => {
    const watchedAt = proxy.requests.findIndex(({ watch }) => watch);
    return watchedAt < 0
      ? []
      : proxy.requests.slice(watchedAt).filter(isListOf(`/api/v1/namespaces/${name}/configmaps`));
  };
  await eventually(() => readsAfterWatch().length >= 3);
  await expectLive(namespace(name));
  await release(hold);
  expect(await running).toMatchObject({ code: 0, namespaces: [{ deleted: [{ name: 'held' }] }] });
  await expectGone(namespace(name));
});
