import { existsSync } from 'node:fs';
import { createServer } from 'node:https';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { accessTo, closeServer, eventually, listen, namespace, uniqueName, useSandbox } from '../support';
import { clusterSecretsIn, findingOn, newNamespace, reasonsOn, uncheckedOn } from '../support/argocd';

// Neither cluster has the Application CRD.
const bare = { controllers: false, crds: [] };
const sandbox = useSandbox(bare);
const remote = useSandbox({ ...bare, nats: false });
const probed = clusterSecretsIn(sandbox, 'probed');
const unprobed = clusterSecretsIn(sandbox, 'unprobed');
const base64 = (text) => Buffer.from(text).toString('base64');
const gone = () => uniqueName('gone');
let probing, cautious, spans;

const login = (bearerToken, server = remote.cluster.url, more = {}) => ({
  server,
  config: { bearerToken, tlsClientConfig: { caData: base64(remote.cluster.tls.ca) }, ...more },
});

beforeAll(async () => {
  await sandbox.apply(namespace('probed'), namespace('unprobed'));
  spans = await sandbox.startSpanReceiver();
  const start = (argocd) =>
    sandbox.startTenure({
      services: ['watcher', 'namespace'],
      oneProcess: true,
      config: { argocd: { minEditInterval: 0, ...argocd }, stuckAfter: '3s', log: { level: 'debug' } },
      env: spans.env,
    });
  [probing, cautious] = await Promise.all([
    start({ namespaces: ['probed'], useClusterCredentials: true }),
    start({ namespaces: ['unprobed'] }),
  ]);
});

it.concurrent("a remote Secret is unchecked by default, and never judged by this cluster's namespaces", async () => {
  const { token, user } = await remote.serviceAccount();
  const secret = await unprobed.add(['default', await newNamespace(remote)], {
    ...login(token),
    prune: 'inaccessible',
  });
  await uncheckedOn(cautious, secret, /another cluster/);
  await unprobed.sentinel();
  await reasonsOn(cautious, secret);
  expect(unprobed.editsOf(secret)).toEqual([]);
  expect(remote.requests({ user })).toEqual([]);
});

it.concurrent('a remote Secret is pruned and restored by what that cluster says, with its token', async () => {
  const [onlyThere, onlyHere] = [await newNamespace(remote), await newNamespace(sandbox)];
  const secret = await probed.add([onlyHere, onlyThere], { ...login(remote.cluster.token), prune: 'missing' });
  await probed.lists(secret, onlyThere);
  await reasonsOn(probing, secret, 'ManagedNamespaceSuspended');
  await remote.apply(namespace(onlyHere));
  await probed.lists(secret, onlyThere, onlyHere);
  await remote.remove(namespace(onlyThere));
  expect(await findingOn(probing, secret, 'ManagedNamespaceTerminating')).toMatchObject({
    severity: 'info',
    namespaces: [onlyThere],
    remedy: expect.not.stringContaining('kubectl wait'),
  });
  expect(remote.writes()).toEqual([]);
});

it.concurrent('a remote 403 means forbidden, and never missing', async () => {
  const { name, token, grant } = await remote.serviceAccount();
  const [open, narrow, dead] = [await newNamespace(remote), await newNamespace(remote), gone()];
  await remote.apply(accessTo(open, { namespace: 'default', name }));
  // This role cannot read its own namespace, and that is no lack of access.
  await grant([{ resources: ['configmaps'], verbs: ['list'] }], narrow);
  const secret = await probed.add([open, narrow, dead], { ...login(token), prune: 'missing' });
  expect((await findingOn(probing, secret, 'ManagedNamespaceForbidden')).message).toContain(`access: ${dead}.`);
  await reasonsOn(probing, secret, 'ManagedNamespaceForbidden');
  expect(probed.editsOf(secret)).toEqual([]);
  await sandbox.patch(secret, { metadata: { annotations: { 'tenure.dev/prune': 'inaccessible' } } });
  await probed.lists(secret, open, narrow);
});

it.concurrent('a remote deletion is timed by the clock of that cluster', async () => {
  const name = await newNamespace(remote);
  // This server is five minutes behind, and has only just stamped the deletion.
  const { cert, key } = remote.cluster.tls;
  const behind = (time) => new Date(time - 300_000);
  const { metadata } = await remote.read(namespace(name));
  let deletedAt;
  const server = createServer({ cert, key }, ({ url }, response) => {
    const terminating = url.endsWith(name) && { deletionTimestamp: behind((deletedAt ??= Date.now())).toISOString() };
    response.writeHead(200, { date: behind(Date.now()).toUTCString(), 'content-type': 'application/json' });
    response.end(JSON.stringify({ metadata: { ...metadata, ...terminating }, status: { allowed: true } }));
  });
  sandbox.defer(() => closeServer(server));
  const secret = await probed.add(['default', name], {
    ...login('token', `https://127.0.0.1:${await listen(server)}`),
    prune: 'inaccessible',
  });
  await probed.lists(secret, 'default');
  expect(Date.now() - deletedAt).toBeGreaterThan(1500);
});

it.concurrent.each([
  ['401', { status: 401 }, /rejects the Secret's credential/],
  ['503', { status: 503 }, /answered 503/],
  ['timeout', 'hang', /no answer/],
])('a remote %s changes nothing', async (_, fault, why) => {
  const proxy = await remote.startProxy();
  const secret = await probed.add(['default', gone()], login(remote.cluster.token, proxy.url));
  await findingOn(probing, secret, 'ManagedNamespaceMissing');
  proxy.intercept = () => fault;
  await sandbox.patch(secret, { metadata: { annotations: { 'tenure.dev/prune': 'inaccessible' } } });
  await uncheckedOn(probing, secret, why);
  await probed.sentinel();
  await reasonsOn(probing, secret, 'ManagedNamespaceMissing');
  expect(probed.editsOf(secret)).toEqual([]);
  proxy.intercept = undefined;
  await probed.lists(secret, 'default');
});

it.concurrent('a remote cluster is shown the client certificate', async () => {
  const { ca, cert, key } = remote.cluster.tls;
  const presented = [];
  const server = createServer({ cert, key, requestCert: true, rejectUnauthorized: false }, (request, response) => {
    presented.push(request.socket.getPeerCertificate().raw?.toString('base64'));
    response.writeHead(503).end();
  });
  sandbox.defer(() => closeServer(server));
  const tlsClientConfig = { caData: base64(ca), certData: base64(cert), keyData: base64(key) };
  await probed.add(['default'], { server: `https://127.0.0.1:${await listen(server)}`, config: { tlsClientConfig } });
  await eventually(() => expect(cert.replaceAll('\n', '')).toContain(presented[0]));
});

it.concurrent('what a Secret names is never run', async () => {
  const trace = sandbox.cluster.scratch.path('ran');
  const execProviderConfig = { apiVersion: 'client.authentication.k8s.io/v1', command: 'touch', args: [trace] };
  for (const plugin of [{ execProviderConfig }, { awsAuthConfig: { clusterName: 'prod' } }]) {
    const secret = await probed.add(['default', gone()], {
      ...login(remote.cluster.token, undefined, plugin),
      prune: 'missing',
    });
    await uncheckedOn(probing, secret, /never runs/);
    expect(probed.editsOf(secret)).toEqual([]);
  }
  expect(existsSync(trace)).toBe(false);
});

it.concurrent(
  'what a Secret names gets no token if it is a proxy, plain HTTP or a server that cannot be verified',
  async () => {
    const [proxy, stranger] = [await remote.startProxy(), await sandbox.startProxy()];
    const { token } = remote.cluster;
    const proxied = await probed.add(['default', gone()], {
      ...login(token, undefined, { proxyUrl: proxy.url }),
      prune: 'missing',
    });
    const plain = await probed.add(['default'], login(token, proxy.url.replace('https', 'http')));
    const unverified = await probed.add(['default'], login(token, stranger.url));
    await probed.lists(proxied, 'default');
    await uncheckedOn(probing, plain, /only to an https/);
    await uncheckedOn(probing, unverified, /certificate/);
    expect([...proxy.requests, ...stranger.requests]).toEqual([]);
  },
);

it.concurrent('lets no credential reach the bus, a log, a span or a metric', async () => {
  const planted = uniqueName('planted');
  const withPassword = (url) => url.replace('//', `//admin:${planted}@`);
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': planted };
  const server = withPassword(sandbox.cluster.url);
  const local = await probed.add(['default', gone()], {
    server,
    config: { bearerToken: planted },
    annotations,
    prune: 'missing',
  });
  const echo = await remote.startProxy(({ headers }) => ({ status: 500, message: `bad ${headers.authorization}` }));
  const echoed = await probed.add(['default'], login(planted, withPassword(echo.url)));
  const torn = await probed.add(['default'], login(planted));
  await sandbox.patch(torn, { stringData: { config: `{"bearerToken": ${planted}}` } });
  const unescaped = await probed.add(['default'], login(planted, `https://127.0.0.1:1/${planted}@127.0.0.1`));
  await probed.lists(local, 'default');
  await findingOn(probing, local, 'ManagedNamespaceSuspended');
  await uncheckedOn(probing, echoed, /answered 500/);
  await uncheckedOn(probing, torn, /not valid/);
  await uncheckedOn(probing, unescaped, /not an address/);
  expect(echo.requests[0].headers.authorization).toContain(planted);
  await eventually(() => JSON.stringify(spans.spans).includes(`Secret probed/${local.metadata.name}`));

  const connection = await connect({ servers: sandbox.nats.url });
  sandbox.defer(() => connection.close());
  const { streams } = await jetstreamManager(connection);
  const messagesOf = async (role) => {
    const stream = `${probing.prefix}_${role}`;
    const { subjects } = (await streams.info(stream, { subjects_filter: '>' })).state;
    const { first_seq, last_seq } = (await streams.info(stream)).state;
    const queries =
      role === 'audit'
        ? Array.from({ length: last_seq - first_seq + 1 }, (_, at) => ({ seq: first_seq + at }))
        : Object.keys(subjects).map((subject) => ({ last_by_subj: subject }));
    const messages = await Promise.all(queries.map((query) => streams.getMessage(stream, query)));
    return messages.map((message) => `${message?.subject} ${message?.string()}`).join('\n');
  };
  const outputs = [
    ...(await Promise.all(['events', 'state', 'audit'].map(messagesOf))),
    probing.processes[0].log.lines().join('\n'),
    JSON.stringify(spans.spans),
  ];
  for (const output of outputs) expect(output).toContain(local.metadata.name);
  outputs.push((await probing.processes[0].get('/metrics')).body);
  for (const output of outputs)
    for (const credential of [planted, local.data.config, remote.cluster.token])
      expect(output).not.toContain(credential);
});
