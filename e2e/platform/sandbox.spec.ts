import { Connection } from '@temporalio/client';
import { connect } from '@nats-io/transport-node';
import { jetstreamManager } from '@nats-io/jetstream';
import {
  claim,
  clusterSecret,
  eventually,
  namespace,
  read,
  resourceOf,
  temporalCluster,
  temporalNamespace,
  temporalSchedule,
  tenant,
  tenantStatus,
  uniqueName,
  useSandbox,
  volume,
  apply,
} from '../support';

const sandbox = useSandbox({ temporal: true });
const configMap = (name, labels = {}) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, labels } });

describe('the control plane', () => {
  it.concurrent('binds a claim to its volume', async () => {
    const name = uniqueName();
    const [, made] = await sandbox.apply(
      volume(name, { claim: { namespace: 'default', name } }),
      claim('default', name, { volume: name }),
    );
    await eventually(async () => expect(await sandbox.read(made)).toMatchObject({ status: { phase: 'Bound' } }));
  });

  it.concurrent(
    "deletes a deleted Tenant's namespace, without waiting for the collector's next discovery",
    async () => {
      const name = uniqueName();
      const [owner] = await sandbox.apply(tenant(name, { status: tenantStatus([name]) }));
      expect(owner).toMatchObject({ status: { size: 1, spaces: [{ name }] } });
      const [member] = await sandbox.apply(namespace(name, { tenant: owner }));
      await sandbox.remove(owner);
      await eventually(async () => expect(await sandbox.read(member)).toBeUndefined());
    },
  );

  it.concurrent('takes what the builders make, and keeps it whole', async () => {
    const name = uniqueName();
    const objects = [
      temporalCluster('default', name, { ready: false }),
      temporalNamespace('default', name, { cluster: name }),
      temporalSchedule('default', name, { temporalNamespace: name }),
    ];
    expect(await sandbox.apply(...objects)).toMatchObject(JSON.parse(JSON.stringify(objects)));
    const [secret] = await sandbox.apply(clusterSecret('default', name, { namespaces: ['a', 'b'] }));
    expect(secret).toMatchObject({ data: { namespaces: btoa('a,b') } });
  });

  it.concurrent('answers kubectl', async () => {
    expect(await sandbox.kubectl(['get', 'namespace', 'default', '-o', 'name'])).toEqual({
      code: 0,
      stdout: 'namespace/default\n',
      stderr: '',
    });
  });

  it.concurrent('grants and revokes rights, and audits the refusals', async () => {
    const account = await sandbox.serviceAccount([{ resources: ['namespaces'], verbs: ['get'] }]);
    const client = sandbox.clientFor(account.kubeconfig, { userAgent: 'tenure/0 (watcher)' });
    expect(await read(client, namespace('default'))).toBeDefined();
    await account.grant([]);
    await expect(read(client, namespace('default'))).rejects.toMatchObject({ reason: 'Forbidden' });
    const filter = { user: account.user, service: 'watcher', resource: 'namespaces' };
    await eventually(() => expect(sandbox.requests(filter).map(({ code }) => code)).toEqual([200, 403]));
    expect(sandbox.requests({ ...filter, service: 'pv-label' })).toEqual([]);
  });

  it.concurrent('calls a webhook from its start to its stop', async () => {
    const name = uniqueName();
    const webhook = await sandbox.startWebhook({
      resources: ['configmaps'],
      objectSelector: { matchLabels: { name } },
      review: () => 'not today',
    });
    await expect(sandbox.apply(configMap(name, { name }))).rejects.toThrow('not today');
    await webhook.stop();
    await sandbox.apply(configMap(name, { name }));
    expect(webhook.requests).toHaveLength(1);
  });
});

describe('the proxy', () => {
  it.concurrent('loses the reply to a write that succeeds', async () => {
    const proxy = await sandbox.startProxy(({ method }) => (method === 'POST' ? 'lose-reply' : undefined));
    const object = configMap(uniqueName());
    await expect(apply(sandbox.clientFor(proxy.kubeconfig), object)).rejects.toMatchObject({ reason: 'Unreachable' });
    expect(await sandbox.read(object)).toBeDefined();
  });

  it.concurrent('streams a watch, holds it back, and breaks it', async () => {
    const proxy = await sandbox.startProxy();
    const name = uniqueName();
    const [object] = await sandbox.apply(configMap(name));
    const client = sandbox.clientFor(proxy.kubeconfig);
    const configMaps = await resourceOf(client, object);
    const options = {
      fieldSelector: `metadata.name=${name}`,
      resourceVersion: object.metadata.resourceVersion,
      seconds: 100,
    };
    const [held, free] = [[], []];
    const ended = client.watch(configMaps, options, (event) => void held.push(event.type)).catch((error) => error);
    await sandbox.patch(object, { data: { a: 'b' } });
    await eventually(() => expect(held).toEqual(['MODIFIED']));
    const [watch] = proxy.open();
    watch.stall();
    client.watch(configMaps, options, (event) => void free.push(event.type)).catch(() => undefined);
    await sandbox.remove(object);
    await eventually(() => expect(free).toEqual(['MODIFIED', 'DELETED']));
    expect(held).toEqual(['MODIFIED']);
    watch.resume();
    await eventually(() => expect(held).toEqual(['MODIFIED', 'DELETED']));
    watch.reset();
    expect(await ended).toMatchObject({ reason: 'Unreachable' });
  });
});

it.concurrent('NATS keeps its streams over a restart, unless its store is emptied', async () => {
  const nats = await sandbox.startNats();
  const streams = async (add?: string) => {
    const connection = await connect({ servers: nats.url });
    const manager = await jetstreamManager(connection);
    if (add) await manager.streams.add({ name: add });
    return manager.streams
      .names()
      .next()
      .finally(() => connection.close());
  };
  await streams('kept');
  await nats.restart();
  expect(await streams()).toEqual(['kept']);
  await nats.restart({ emptyStore: true });
  expect(await streams()).toEqual([]);
});

it.concurrent('Temporal comes back on the same port with its data', async () => {
  const call = async (method, request) => {
    const connection = Connection.lazy({ address: sandbox.temporal.address, interceptors: [] });
    return connection
      .withDeadline(Date.now() + 30_000, () => connection.workflowService[method](request))
      .finally(() => connection.close());
  };
  await call('registerNamespace', { namespace: 'kept', workflowExecutionRetentionPeriod: { seconds: 86_400 } });
  await sandbox.temporal.kill();
  await expect(call('describeNamespace', { namespace: 'kept' })).rejects.toMatchObject({ code: 14 });
  await sandbox.temporal.start();
  expect(await eventually(() => call('describeNamespace', { namespace: 'kept' }))).toMatchObject({
    namespaceInfo: { name: 'kept' },
  });
});
