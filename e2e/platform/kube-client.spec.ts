import { createServer } from 'node:https';
import { gzipSync } from 'node:zlib';
import { onAbort, pause } from '@tenure/async';
import { lookUp } from '@tenure/errors';
import { Election, PAGE_BYTES, resource } from '@tenure/kube';
import { closeServer, eventually, listen, namespace, uniqueName, useSandbox } from '../support';

const CONFIG_MAPS = resource('v1', 'ConfigMap', 'configmaps', 'namespaced');
const NAMESPACES = resource('v1', 'Namespace', 'namespaces', 'cluster');
const DEFAULT = { name: 'default' };

const sandbox = useSandbox({ controllers: false, crds: false, nats: false });

async function proxied(intercept?, options?) {
  const proxy = await sandbox.startProxy(intercept);
  return { proxy, client: sandbox.clientFor(proxy.kubeconfig, options) };
}

describe('the client', () => {
  it.concurrent('sends one request after another over one connection', async () => {
    const { proxy, client } = await proxied();
    for (let count = 0; count < 10; count++) await client.get(NAMESPACES, DEFAULT);
    expect(new Set(proxy.requests.map(({ clientPort }) => clientPort)).size).toBe(1);
  });

  it.concurrent('keeps the fields that typed models drop', async () => {
    const policies = resource('networking.k8s.io/v1', 'NetworkPolicy', 'networkpolicies', 'namespaced');
    const metadata = { namespace: 'default', name: uniqueName() };
    const ingress = [{ from: [{ podSelector: { matchLabels: { app: 'web' } } }] }];
    await sandbox.client.create(policies, { metadata, spec: { podSelector: {}, ingress } });
    expect(await sandbox.client.get(policies, metadata)).toMatchObject({ spec: { ingress } });
  });

  it.concurrent('tells apart the errors that look alike', async () => {
    const { client } = sandbox;
    const name = uniqueName();
    const reasonOf = (call) => call.catch(({ errorClass, reason }) => `${errorClass} ${reason}`);
    const create = (within, labels = {}) =>
      reasonOf(client.create(CONFIG_MAPS, { metadata: { namespace: within, name, labels } }));
    expect(await reasonOf(client.get(NAMESPACES, { name }))).toBe('Gone NotFound');
    expect(await reasonOf(client.get({ ...NAMESPACES, apiVersion: 'absent.test/v1' }, { name }))).toBe(
      'Pending KindMissing',
    );
    expect(await reasonOf(client.get({ ...NAMESPACES, plural: 'absents' }, { name }))).toBe('Pending KindMissing');
    expect(await create(name)).toBe('Gone NamespaceMissing');

    const [made] = await sandbox.apply(namespace(name));
    await sandbox.remove(made);
    const stale = { metadata: { resourceVersion: made.metadata.resourceVersion, labels: { a: 'b' } } };
    expect(await reasonOf(sandbox.patch(made, stale))).toBe('Conflict Conflict');
    await eventually(async () => expect(await create(name)).toBe('Gone NamespaceTerminating'));

    const review = () => ({ code: 404, message: 'no' });
    const webhook = await sandbox.startWebhook({
      resources: ['configmaps'],
      objectSelector: { matchLabels: { name } },
      review,
    });
    expect(await create('default', { name })).toBe('Denied AdmissionRefused');
    await webhook.crash();
    expect(await create('default', { name })).toBe('Transient WebhookUnavailable');
  });

  it.concurrent('has no more requests open than its concurrency, however many wait', async () => {
    const open = [];
    const { proxy, client } = await proxied(
      async () => {
        open.push(proxy.open().length);
        await eventually(() => open.length >= 3);
        await pause(200);
      },
      { concurrency: 3 },
    );
    await Promise.all(Array.from({ length: 12 }, () => client.get(NAMESPACES, DEFAULT)));
    expect(Math.max(...open)).toBe(3);
  });

  it.concurrent("keeps to its rate, after a burst of one second's worth", async () => {
    const times = [];
    const { client } = await proxied(() => void times.push(performance.now()), { requestsPerSecond: 10 });
    const startedAt = performance.now();
    await Promise.all(Array.from({ length: 40 }, () => client.get(NAMESPACES, DEFAULT)));
    expect(times).toHaveLength(40);
    times.forEach((at, index) => expect(at - startedAt).toBeGreaterThan((index - 10) * 100));
  });

  it.concurrent('waits out a 429 and reads again', async () => {
    const times = [];
    const { client } = await proxied(() =>
      times.push(performance.now()) === 1 ? { status: 429, headers: { 'retry-after': '2' } } : undefined,
    );
    expect(await client.get(NAMESPACES, DEFAULT)).toMatchObject({ metadata: DEFAULT });
    expect(times[1] - times[0]).toBeGreaterThan(1990);
  });

  it.concurrent.each([
    ['Throttled', { status: 429 }],
    ['Unreachable', 'reset'],
  ])('never sends a write again by itself after %s', async (reason, fault) => {
    const { proxy, client } = await proxied(({ method }) => (method === 'PATCH' ? fault : undefined));
    await client.get(NAMESPACES, DEFAULT);
    await expect(client.patch(NAMESPACES, DEFAULT, {})).rejects.toMatchObject({ reason });
    expect(proxy.requests.map(({ method }) => method)).toEqual(['GET', 'PATCH']);
  });

  it.concurrent('gives up on a server that hangs, at its deadline or when cancelled', async () => {
    const cancel = new AbortController();
    const { client } = await proxied(({ path }) => {
      if (path.endsWith('cancelled')) cancel.abort();
      return 'hang';
    });
    await expect(client.get(NAMESPACES, DEFAULT, { timeoutMs: 200 })).rejects.toMatchObject({ reason: 'Timeout' });
    await expect(client.get(NAMESPACES, { name: 'cancelled' }, { signal: cancel.signal })).rejects.toMatchObject({
      reason: 'Cancelled',
    });
  });

  it.concurrent('fails a list whose second page fails', async () => {
    const { client } = await proxied(({ query }) =>
      query.has('continue') ? { status: 410 } : { status: 200, body: { items: [{}], metadata: { continue: 'more' } } },
    );
    await expect(client.list(NAMESPACES)).rejects.toMatchObject({ reason: 'Expired' });
  });

  it.concurrent('lists large objects in small pages, compressed, and misses none', async () => {
    const name = uniqueName();
    const names = Array.from({ length: 60 }, (_, index) => `item-${String(index).padStart(2, '0')}`);
    await sandbox.apply(namespace(name));
    for (const [index, each] of names.entries()) {
      const data = { text: 'x'.repeat(index >= 10 && index < 22 ? 1_000_000 : 10) };
      await sandbox.client.create(CONFIG_MAPS, { metadata: { namespace: name, name: each }, data });
    }
    const { proxy, client } = await proxied();
    const listed = [];
    for await (const { items } of client.pages(CONFIG_MAPS, { namespace: name })) {
      expect(JSON.stringify(items).length).toBeLessThan(PAGE_BYTES);
      listed.push(...items.map(({ metadata }) => metadata.name));
    }
    expect(listed).toEqual(names);
    expect(proxy.requests.length).toBeLessThan(20);
    expect(proxy.requests[0].headers['accept-encoding']).toBe('gzip');
  });

  // Its server shares this process, so other tests beside it could delay the answer past the deadline.
  it('waits for an answer that keeps arriving, and not for one that stops or is cut', async () => {
    const bytes = gzipSync(JSON.stringify({ metadata: {}, items: Array.from({ length: 400 }, () => uniqueName()) }));
    const server = createServer(sandbox.cluster.tls, async ({ url }, response) => {
      response.setHeader('content-encoding', 'gzip');
      for (let at = 0; at < bytes.length; at += 100) {
        if (at > 0 && url.includes('stops')) return;
        if (at > 0 && url.includes('cut')) return void response.destroy();
        response.write(bytes.subarray(at, at + 100));
        await pause(200);
      }
      response.end();
    });
    sandbox.defer(() => closeServer(server));
    const url = `https://127.0.0.1:${await listen(server)}`;
    const client = sandbox.clientFor(await sandbox.cluster.kubeconfigFor(undefined, url), { timeoutMs: 3000 });
    const outcomes = ['slow', 'stops', 'cut'].map((each) =>
      client.list(CONFIG_MAPS, { namespace: each }).then(
        ({ length }) => length,
        ({ reason }) => reason,
      ),
    );
    expect(await Promise.all(outcomes)).toEqual([400, 'Timeout', 'Unreachable']);
  });

  it.concurrent('picks up a rotated tokenFile after a 401', async () => {
    const { cluster } = sandbox;
    const file = uniqueName('token');
    const client = sandbox.clientFor(
      await cluster.kubeconfigFor({ tokenFile: cluster.scratch.write(file, 'expired') }),
    );
    expect(await lookUp(client.get(NAMESPACES, DEFAULT))).toMatchObject({
      state: 'unknown',
      error: { reason: 'Unauthorized' },
    });
    cluster.scratch.write(file, cluster.token);
    await eventually(async () => expect(await client.get(NAMESPACES, DEFAULT)).toBeDefined());
  });
});

describe('an election', () => {
  function stand(client, name, candidate) {
    const stop = new AbortController();
    const state = { term: undefined, failedBids: 0, stop };
    const lead = (term) => {
      state.term = term;
      return new Promise((resolve) => onAbort(term.signal, resolve));
    };
    const served = new Election(client, { namespace: 'default', name }, candidate).serve(
      stop.signal,
      () => state.failedBids++,
      lead,
    );
    sandbox.defer(() => stop.abort());
    return Object.assign(state, { served });
  }

  it.concurrent('has one winner, who frees the Lease on leaving', async () => {
    const name = uniqueName('lease');
    const candidates = ['a', 'b'].map((candidate) => stand(sandbox.client, name, candidate));
    await eventually(() => candidates.some(({ failedBids }) => failedBids >= 3));
    const leaders = candidates.filter(({ term }) => term);
    expect(leaders).toHaveLength(1);
    leaders[0].stop.abort();
    await leaders[0].served;
    const failedBids = () => candidates[0].failedBids + candidates[1].failedBids;
    const before = failedBids();
    await eventually(() => candidates.every(({ term }) => term));
    // Waiting for the Lease to expire would take eight bids or more.
    expect(failedBids() - before).toBeLessThanOrEqual(2);
  });

  it.concurrent('keeps renewing while the same client has every slot taken by a list that hangs', async () => {
    const name = uniqueName('lease');
    const proxy = await sandbox.startProxy(({ path }) => (path.endsWith('/namespaces') ? 'hang' : undefined));
    const client = sandbox.clientFor(proxy.kubeconfig, { concurrency: 1, timeoutMs: 100_000 });
    const leader = stand(client, name, 'only');
    await eventually(() => leader.term !== undefined);
    client.list(NAMESPACES, { signal: leader.stop.signal }).catch(() => undefined);
    const renewals = () => proxy.requests.filter(({ method }) => method === 'PATCH').length;
    const before = renewals();
    await eventually(() => renewals() >= before + 2);
    expect(leader.term.holds()).toBe(true);
    leader.stop.abort();
  });

  it.concurrent("ends a cut-off leader's term before another begins", async () => {
    const name = uniqueName('lease');
    const { proxy, client } = await proxied();
    const first = stand(client, name, 'first');
    await eventually(() => first.term !== undefined);
    proxy.intercept = () => 'hang';
    let overlapped;
    const lead = async () => void (overlapped = first.term.holds());
    await new Election(sandbox.client, { namespace: 'default', name }, 'second').serve(
      AbortSignal.timeout(60_000),
      () => undefined,
      lead,
    );
    expect(overlapped).toBe(false);
  });
});
