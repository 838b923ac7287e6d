import { cp, rename, rm } from 'node:fs/promises';
import { childController, pause } from '@tenure/async';
import pLimit from 'p-limit';
import {
  apply,
  eventually,
  namespace,
  openEvents,
  readRemedy,
  startProxy,
  temporalCluster,
  temporalSchedule,
  tenant,
  tenantStatus,
  testCrds,
  uniqueName,
  useSandbox,
  volume,
} from '../support';

const lateCrd = testCrds().find(({ metadata }) => metadata.name.startsWith('temporalschedules'));
const sandbox = useSandbox({ crds: testCrds().filter(({ metadata }) => metadata.name !== lateCrd.metadata.name) });
const services = ['watcher'] as const;
const READ = { resources: ['*'], verbs: ['get', 'list', 'watch'] };
const LEASE = { resources: ['leases'], verbs: ['get', 'create', 'patch'] };

// The proxies all live in this process, and eight watchers connecting at once would keep each other's Leases waiting.
const twoAtATime = pLimit(2);

async function startWatcher(options = {}) {
  const tenure = await twoAtATime(() => sandbox.startTenure({ services, ...options }));
  return { tenure, events: await openEvents(sandbox, tenure.prefix) };
}

const isWatchOf = (plural) => (request) => request.watch && request.path.endsWith(`/${plural}`);
const watchOf = (proxy, plural) => eventually(() => proxy.open().find(isWatchOf(plural)) ?? false);
/** A request for one object is not counted: it only asks for the server's version. */
const listsOf = (proxy, plural) =>
  proxy.requests.filter(
    ({ watch, path, query }) => !watch && path.endsWith(`/${plural}`) && query.get('limit') !== '1',
  );
const about = ({ kind, metadata }) =>
  [kind.toLowerCase(), 'object', metadata.namespace, metadata.name].filter(Boolean).join('.');
const seen = (events, object, type = 'updated', options = undefined) =>
  eventually(async () => expect(await events.typeOf(about(object))).toBe(type), options);
const create = async (manifest) => (await sandbox.apply(manifest))[0];
/** A watcher that is starved for long enough loses its Lease, and starts every list and check again when it has it back. */
const starts = (tenure) => tenure.logs().filter(({ msg }) => msg === 'watcher active').length;
const warnings = (tenure) => tenure.logs().filter(({ level }) => level !== 'info');

/** How many attempts a backoff that has reached its limit of about 30 s has added since then. */
const slowRetriesSince = (time) => Math.floor((Date.now() - time) / 22_000);

async function removeTenant(owner) {
  await sandbox.remove(owner);
  await eventually(async () => expect(await sandbox.read(owner)).toBeUndefined());
}

async function removeLateCrd() {
  if (await sandbox.read(lateCrd)) await sandbox.remove(lateCrd);
  await eventually(async () => expect(await sandbox.read(lateCrd)).toBeUndefined());
}

describe('watching', () => {
  beforeAll(removeLateCrd);
  // These Tenants fill more than one page of a list.
  beforeAll(() => Promise.all(Array.from({ length: 110 }, (_, index) => create(tenant(`filler-${index}`)))));

  it.concurrent('gives up on a connection that has gone silent', async () => {
    const proxy = await sandbox.startProxy();
    const { tenure, events } = await startWatcher({ kubeconfig: proxy.kubeconfig });
    (await watchOf(proxy, 'tenants')).stall();
    await seen(events, await create(tenant(uniqueName())), 'updated', { timeout: 100_000 });
    await tenure.stop();
  });

  it.concurrent(
    'hands over within 15 s when the active replica freezes or dies, and the old one stands by when it wakes',
    async () => {
      const owner = await create(tenant(uniqueName(), { status: tenantStatus(['before']) }));
      const { tenure, events } = await startWatcher();
      const [first, second] = [tenure.processes[0], ...(await tenure.add(services))];
      const roles = (child) => child.logs().flatMap(({ msg }) => /^watcher (active|standing by)/.exec(msg)?.[1] ?? []);
      const metadata = { name: `${tenure.prefix}-watcher` };
      const duration = async () =>
        (await sandbox.read({ apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata })).spec
          .leaseDurationSeconds;
      const looks = () => sandbox.requests({ service: 'watcher', verb: 'get', resource: 'leases', ...metadata });
      /** The time is counted in the standby's looks at the Lease, a second apart. A busy machine only makes them fewer. */
      const takeover = async (to, interrupt) => {
        await eventually(async () => (await duration()) === 10);
        await interrupt();
        const [before, seconds] = [looks().length, await duration()];
        await eventually(() => roles(to).at(-1) === 'active');
        const times = looks().map(({ time }) => Date.parse(time));
        expect(times.length - before).toBeLessThanOrEqual(seconds + 3);
        expect(Math.min(...times.slice(2).map((time, at) => time - times[at + 1]))).toBeLessThan(1500);
      };
      expect(roles(second)).toEqual(['standing by']);

      await takeover(second, async () => {
        first.freeze();
        // The frozen replica's socket holds a change that the stream must never end on.
        await sandbox.setStatus(owner, tenantStatus(['stale']));
        await sandbox.setStatus(owner, tenantStatus(['before']));
      });
      await sandbox.setStatus(owner, tenantStatus(['after']));
      await eventually(async () => expect((await events.last(about(owner))).data.namespaces).toEqual(['after']));
      first.thaw();
      await eventually(() => roles(first).at(-1) === 'standing by');
      expect((await events.last(about(owner))).data.namespaces).toEqual(['after']);

      await takeover(first, () => second.kill());
      await seen(events, await create(tenant(uniqueName())));
      await tenure.stop();
    },
  );

  it.concurrent('keeps the Lease on an API server that takes 3.5 s to answer', async () => {
    const isLease = ({ path }) => path.includes('/leases/');
    const proxy = await sandbox.startProxy((request) => (isLease(request) ? pause(3500) : undefined));
    const tenure = await sandbox.startTenure({ services, kubeconfig: proxy.kubeconfig });
    await eventually(() => proxy.requests.filter((each) => isLease(each) && each.method === 'PATCH').length > 4);
    await seen(await openEvents(sandbox, tenure.prefix), await create(tenant(uniqueName())));
    expect(tenure.logs().flatMap(({ msg }) => (/^(Lease|watcher)/.test(msg) ? msg : []))).toEqual([
      'Lease unavailable, retrying',
      'Lease available',
      'watcher active',
    ]);
    await tenure.stop();
  });

  it.concurrent('lists again after a restore of etcd that a proxy has hidden', async () => {
    const cluster = await sandbox.startControlPlane({ controllers: false, crds: false });
    const proxy = await startProxy(cluster);
    sandbox.defer(proxy.stop);
    const [data, backup] = ['etcd', 'backup'].map((name) => cluster.scratch.path(name));
    cluster.etcd.freeze();
    // A copy that blocked this process would stall the other tests' proxies, and cost their watchers the Lease.
    await cp(data, backup, { recursive: true, filter: (path) => !path.endsWith('.tmp') });
    cluster.etcd.thaw();
    await Promise.all(Array.from({ length: 100 }, (_, index) => apply(cluster.client, namespace(`lost-${index}`))));
    const tenure = await sandbox.startTenure({ oneProcess: true, nats: undefined, kubeconfig: proxy.kubeconfig });
    await watchOf(proxy, 'namespaces');

    const restored = childController();
    proxy.intercept = () => pause(100_000, restored.signal);
    await Promise.all([cluster.apiServer.kill(), cluster.etcd.kill()]);
    await rm(data, { recursive: true });
    await rename(backup, data);
    await cluster.etcd.start();
    await cluster.apiServer.start();
    restored.abort();

    await apply(cluster.client, namespace('after'));
    const { status } = tenure.logs().find(({ msg }) => msg === 'private NATS started');
    const events = await openEvents(sandbox, tenure.prefix, status.split(' ')[3]);
    await seen(events, namespace('after'));
    await seen(events, namespace('lost-0'), 'deleted');
    await tenure.stop();
    await cluster.stop();
  });

  it.concurrent('lists in pages, watches from the list, and says nothing of a kind that is not installed', async () => {
    const proxy = await sandbox.startProxy();
    const { tenure, events } = await startWatcher({ kubeconfig: proxy.kubeconfig });
    const { query } = await watchOf(proxy, 'tenants');
    const continues = listsOf(proxy, 'tenants').map(({ query }) => query.has('continue'));
    expect(continues.slice(-2)).toEqual([false, true]);
    expect(continues.length).toBeLessThanOrEqual(2 * starts(tenure));
    expect([query.get('resourceVersion'), query.get('allowWatchBookmarks')]).toEqual([
      expect.stringMatching(/^[1-9]/),
      'true',
    ]);
    expect(await events.typeOf('tenant.object.filler-99')).toBe('updated');
    expect(await events.scopes('temporalschedule')).toMatchObject([{ state: 'absent' }]);
    expect(listsOf(proxy, 'temporalschedules')).toEqual([]);
    expect([await tenure.findings(), warnings(tenure)]).toEqual([[], []]);
    await tenure.stop();
  });

  it.concurrent('resumes after a reset, and lists again after a 410 or an error in the stream', async () => {
    const proxy = await sandbox.startProxy();
    const { tenure, events } = await startWatcher({ kubeconfig: proxy.kubeconfig });
    const inStream = (code) => ({
      status: 200,
      body: `${JSON.stringify({ type: 'ERROR', object: { kind: 'Status', code, message: 'no' } })}\n`,
    });
    for (const [fault, lists] of [
      [undefined, 1],
      [inStream(500), 1],
      [inStream(410), 2],
      [{ status: 410 }, 3],
    ]) {
      const faults = [fault];
      const watch = await watchOf(proxy, 'persistentvolumes');
      proxy.intercept = (request) => (isWatchOf('persistentvolumes')(request) ? faults.pop() : undefined);
      watch.reset();
      await seen(events, await create(volume(uniqueName())));
      const { length } = listsOf(proxy, 'persistentvolumes');
      expect(length).toBeGreaterThanOrEqual(lists);
      expect(length).toBeLessThan(lists + starts(tenure));
    }
    await tenure.stop();
  });

  it.concurrent('lists again at the interval, and publishes only what a rule could tell apart', async () => {
    const proxy = await sandbox.startProxy();
    const owner = await create(tenant(uniqueName()));
    const { tenure, events } = await startWatcher({
      kubeconfig: proxy.kubeconfig,
      config: { watch: { relistInterval: '3s' } },
    });
    const before = await events.last(about(owner));
    await sandbox.patch(owner, { metadata: { labels: { colour: 'red' } } });
    const lists = listsOf(proxy, 'tenants').length;
    await eventually(() => listsOf(proxy, 'tenants').length >= lists + 2);
    await seen(events, await create(tenant(uniqueName())));
    expect(await events.last(about(owner))).toEqual(before);
    await tenure.stop();
  });

  it.concurrent('publishes deletions that it missed while stopped, but only after a complete list', async () => {
    const [gone, reborn, kept] = await sandbox.apply(
      tenant(uniqueName('a')),
      tenant(uniqueName('a')),
      tenant(uniqueName('z')),
    );
    const proxy = await sandbox.startProxy();
    const { tenure, events } = await startWatcher({ kubeconfig: proxy.kubeconfig });
    const keptEvent = await events.last(about(kept));
    await tenure.processes[0].stop();
    await Promise.all([gone, reborn].map(removeTenant));
    const namesake = await create(tenant(reborn.metadata.name));

    proxy.intercept = ({ path, query }) =>
      path.endsWith('/tenants') && query.has('continue') ? { status: 500 } : undefined;
    await tenure.processes[0].start();
    expect(await events.scopes('tenant')).toMatchObject([{ state: 'unavailable' }]);
    expect(await events.typeOf(about(gone))).toBe('updated');

    proxy.intercept = undefined;
    await seen(events, gone, 'deleted');
    expect((await events.last(about(gone))).data.uid).toBe(gone.metadata.uid);
    expect((await events.last(about(reborn))).data.uid).toBe(namesake.metadata.uid);
    expect(await events.last(about(kept))).toEqual(keptEvent);
    await tenure.stop();
  });

  it.concurrent('corrects what another publisher leaves on the stream', async () => {
    const owner = await create(tenant(uniqueName(), { status: tenantStatus(['old']) }));
    const { tenure, events } = await startWatcher();
    const stale = await events.last(about(owner));
    await sandbox.setStatus(owner, tenantStatus(['new']));
    await eventually(async () => expect((await events.last(about(owner))).data.namespaces).toEqual(['new']));
    await events.publish(about(owner), JSON.stringify(stale));
    await events.publish(
      'tenant.object.phantom',
      JSON.stringify({ ...stale, data: { ...stale.data, name: 'phantom' } }),
    );
    await seen(events, tenant('phantom'), 'deleted');
    await eventually(async () => expect((await events.last(about(owner))).data.namespaces).toEqual(['new']));
    await tenure.stop();
  });

  it.concurrent(
    'degrades only the kind that it loses access to, with no deletion events and few retries, and recovers',
    async () => {
      const account = await sandbox.serviceAccount([READ, LEASE]);
      const proxy = await sandbox.startProxy();
      const { tenure, events } = await startWatcher({
        kubeconfig: await proxy.kubeconfigFor({ token: account.token }),
      });
      const groups = new Set(proxy.requests.map(({ path }) => (path.startsWith('/apis/') ? path.split('/')[2] : '')));
      await account.grant([{ ...READ, apiGroups: [...groups].filter((group) => !group.startsWith('capsule')) }, LEASE]);
      const deniedAt = Date.now();
      (await watchOf(proxy, 'tenants')).reset();
      await eventually(async () =>
        expect(await tenure.findings()).toMatchObject([
          {
            reason: 'WatchScopeUnavailable',
            object: { kind: 'Tenant' },
            message: expect.stringContaining('is forbidden'),
          },
        ]),
      );
      await seen(events, await create(volume(uniqueName())));
      expect(await events.typeOf('tenant.object.filler-0')).toBe('updated');
      expect((await tenure.processes[0].get('/readyz')).status).toBe(200);
      expect(sandbox.requests({ user: account.user, code: 403 }).length).toBeLessThan(8 + slowRetriesSince(deniedAt));

      readRemedy('WatchScopeUnavailable', (await tenure.findings())[0], /^Grant Tenure the right/);
      await account.grant([READ, LEASE]);
      await eventually(async () => expect(await tenure.findings()).toEqual([]), { timeout: 60_000 });
      await tenure.stop();
    },
  );
});

describe('coming and going', () => {
  const NAMES = Array.from({ length: 50 }, (_, index) => `team-${index}`);
  const BAD = 'team-7';

  it('syncs 49 of 50 namespaces when one is deleted, follows a new CRD in them, and takes up the 50th when it is back', async () => {
    await removeLateCrd();
    const account = await sandbox.serviceAccount();
    await account.grant([LEASE], 'default');
    const open = async (name) => {
      await create(namespace(name));
      await account.grant([READ], name);
      await create(temporalCluster(name, 'prod'));
    };
    await Promise.all(NAMES.map(open));
    await sandbox.remove(namespace(BAD));
    const proxy = await sandbox.startProxy();
    const kubeconfig = await proxy.kubeconfigFor({ token: account.token });
    await eventually(async () => expect(await sandbox.read(namespace(BAD))).toBeUndefined());
    const startedAt = Date.now();
    const { tenure, events } = await startWatcher({
      kubeconfig,
      config: { watch: { namespaces: NAMES }, argocd: { namespaces: [] } },
    });
    const syncedIn = async (kind) =>
      (await events.scopes(kind)).filter(({ state }) => state === 'synced').map((scope) => scope.namespace);
    const good = NAMES.filter((name) => name !== BAD);
    const badNamespaces = async () =>
      (await tenure.findings({ kind: 'Namespace' }))
        .map(({ object }) => object.name)
        .filter((name) => name !== 'namespaces');
    const requestsFor = (name) =>
      proxy.requests.filter(({ path, body }) => path.split('/').includes(name) || body.includes(`"${name}"`));

    expect(await syncedIn('temporalcluster')).toEqual(good);
    await seen(events, temporalCluster('team-49', 'prod'));
    await eventually(async () => expect(await badNamespaces()).toEqual([BAD]));
    expect((await tenure.processes[0].get('/metrics')).body).toMatch(
      /^tenure_watch_scopes\{.*kind="TemporalCluster",state="unavailable".*\} 1$/m,
    );
    const reviews = requestsFor('team-8').filter(({ method }) => method === 'POST');
    expect(reviews.length).toBeGreaterThan(0);
    expect(reviews.length).toBeLessThanOrEqual(starts(tenure));

    await sandbox.cluster.installCrds(lateCrd);
    await eventually(async () => expect(await syncedIn('temporalschedule')).toEqual(good));
    // All that the bad namespace has cost is one review for each attempt, and attempts back off.
    expect(new Set(requestsFor(BAD).map(({ path }) => path.split('/').at(-1)))).toEqual(
      new Set(['selfsubjectrulesreviews']),
    );
    expect(requestsFor(BAD).length).toBeLessThan(9 * starts(tenure) + slowRetriesSince(startedAt));

    readRemedy('WatchScopeUnavailable', (await tenure.findings({ name: BAD }))[0], /^Restore the namespace/);
    await open(BAD);
    const schedule = await create(temporalSchedule(BAD, 'nightly', { temporalNamespace: 'orders', finalizers: [] }));
    await seen(events, schedule, 'updated', { timeout: 60_000 });
    await eventually(async () => expect(await badNamespaces()).toEqual([]));

    // Losing a namespace in the middle of its watches is told apart from losing its objects.
    await account.grant([], 'team-9');
    for (const request of proxy.open()) if (request.path.includes('/team-9/')) request.reset();
    await eventually(async () => expect(await badNamespaces()).toEqual(['team-9']));
    expect(await events.typeOf(about(temporalCluster('team-9', 'prod')))).toBe('updated');
    await tenure.stop();
  });

  it("starts and stops a watch at its CRD's events, with no timer due", async () => {
    await removeLateCrd();
    const proxy = await sandbox.startProxy();
    const config = { watch: { relistInterval: '1h' } };
    const { tenure, events } = await startWatcher({ kubeconfig: proxy.kubeconfig, config });
    const becomes = (state) =>
      eventually(async () => expect(await events.scopes('temporalschedule')).toMatchObject([{ state }]));
    await becomes('absent');
    // The two Temporal kinds that are served are checked once. The absent one is checked six times, and then in an hour.
    await eventually(() => proxy.requests.filter(({ path }) => path === '/apis/temporal.io/v1beta1').length >= 8);
    await sandbox.cluster.installCrds(lateCrd);
    await becomes('synced');
    await removeLateCrd();
    await becomes('absent');
    expect(warnings(tenure)).toEqual([]);
    await tenure.stop();
  });

  it('ends within 5 s of SIGTERM while a namespace check hangs', async () => {
    const isCheck = ({ path }) => path.endsWith('/selfsubjectrulesreviews');
    const proxy = await sandbox.startProxy((request) => (isCheck(request) ? 'hang' : undefined));
    const tenure = await sandbox.startTenure({
      services,
      kubeconfig: proxy.kubeconfig,
      wait: false,
      config: { watch: { namespaces: ['default'] } },
    });
    await eventually(() => proxy.open().some(isCheck));
    expect(await tenure.processes[0].stop(5000)).toEqual({ code: 0, signal: null });
  });
});
