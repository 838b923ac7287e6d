import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { promisify } from 'node:util';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { CONSUMERS_NEEDED } from '@tenure/errors';
import {
  BUNDLE,
  Child,
  cli,
  eventually,
  findProgram,
  freePort,
  namespace,
  openEvents,
  probe,
  removeTenantsAndVolumes,
  tenant,
  TENANT_LABEL,
  uniqueName,
  useSandbox,
  volume,
} from '../support';

const sandbox = useSandbox({ controllers: false });
const file = (content) => sandbox.cluster.scratch.write(uniqueName('file'), content);

async function repairOne() {
  const name = uniqueName();
  const [owner] = await sandbox.apply(tenant(name));
  const [, data] = await sandbox.apply(
    namespace(name, { tenant: owner }),
    volume(name, { claim: { namespace: name, name } }),
  );
  await eventually(async () => expect((await sandbox.read(data)).metadata.labels).toEqual({ [TENANT_LABEL]: name }));
}

describe('bad input', () => {
  const refusal = async (args, cause, options = undefined) => {
    const { code, stdout, stderr } = await sandbox.cli(args, options);
    expect(stderr).toMatch(/^tenure: [^\n]+\n$/);
    expect({ code, stdout, stderr }).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
    expect(stderr).not.toContain('hunter2');
  };

  it.concurrent.each([
    [['rnu'], 'Did you mean run?'],
    [['run', '--mod', 'enforce'], 'Did you mean --mode?'],
    [['run', '--mode', 'fix'], 'observe, enforce'],
    [['run', '--port', 'http'], 'whole number'],
    [['run', 'pvlabel'], 'did you mean "pv-label"?'],
    [['run', 'watcher'], 'pass --nats'],
    [['run', '--nats', 'http://app:hunter2@127.0.0.1'], 'must look like nats://'],
    [['run', '--config', '/no/such.yaml'], 'cannot read config /no/such.yaml: no such file'],
    [['run', '--kubeconfig', '/no/such'], 'cannot read kubeconfig /no/such: no such file'],
    [['run', '--context', 'prod'], 'has no context "prod"'],
    [['status'], 'pass --nats'],
    [['history', '--since', 'yesterday'], '--since must be a duration'],
  ])('%j gets one line and status 2', (args, cause) => refusal(args, cause));

  it('in a file gets one line too, which quotes no credential', async () => {
    await refusal(['run', '--config', file('pvlabel:\n  overwrite: true\n')], 'did you mean "pvLabel"?');
    await refusal(['run', '--kubeconfig', file('users:\n- user: {token: hunter2\n')], 'not valid YAML');
  });

  it('says when NATS is not there, has no such installation, or the port is taken', async () => {
    await refusal(['status', '--nats', `127.0.0.1:${await freePort()}`], 'cannot reach NATS');
    await refusal(
      ['status', '--nats', sandbox.nats.url, '--prefix', 'other'],
      'no Tenure installation with prefix "other"',
    );
    await refusal(['run', '--nats', sandbox.nats.url, '--port', String(sandbox.nats.port)], 'it is in use');
  });
});

it.each(['run', 'status', 'history', 'demo'])('%s --help gives examples', async (command) => {
  expect(await cli([command, '--help'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`Examples:\n  tenure ${command}`),
  });
});

it('runs all five from a laptop on a private NATS, with read access alone and no Lease, and restarts that NATS', async () => {
  await removeTenantsAndVolumes(sandbox);
  const account = await sandbox.serviceAccount([{ resources: ['*'], verbs: ['get', 'list', 'watch'] }]);
  const tenure = await sandbox.startTenure({
    oneProcess: true,
    nats: undefined,
    mode: 'observe',
    kubeconfig: account.kubeconfig,
  });
  const [, ...args] = tenure
    .logs()
    .find(({ msg }) => msg === 'private NATS started')
    .status.split(' ');
  await eventually(async () =>
    expect((await cli(args)).stdout).toMatch(
      /^No findings in what was checked\.([^]*1\/1){5}[^]*ledger of leaks: its entries are not kept/,
    ),
  );
  expect(sandbox.requests({ user: account.user, resource: 'leases', verb: /create|patch|update/ })).toEqual([]);

  for (const minutes of [-5, 5]) {
    const env = {
      NODE_OPTIONS: `--import=data:text/javascript,Date.now=(now=>()=>now()+${minutes * 60_000})(Date.now)`,
    };
    expect((await cli(args, { env })).stdout).toMatch(/(1\/1[^]*){5}/);
  }

  const { pid } = tenure.processes[0];
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim().split(' ');
  const server = children.find((child) => readFileSync(`/proc/${child}/comm`, 'utf8').startsWith('nats-server'));
  process.kill(Number(server), 'SIGKILL');
  await eventually(() =>
    expect(tenure.logs().map(({ msg }) => msg)).toEqual(
      expect.arrayContaining(['private NATS ended, restarting', 'NATS available']),
    ),
  );
  await tenure.ready();
  expect(await tenure.processes[0].stop(5000)).toEqual({ code: 0, signal: null });
  expect((await cli(args)).stderr).toContain('cannot reach NATS');
});

it('logs an unreachable API server once, says so on /readyz, and becomes ready when it answers', async () => {
  const proxy = await sandbox.startProxy(() => 'reset');
  await sandbox.withTenure({ oneProcess: true, wait: false, kubeconfig: proxy.kubeconfig }, async (tenure) => {
    const [child] = tenure.processes;
    await eventually(() => proxy.requests.length > 15);
    expect(await child.get('/readyz')).toEqual({
      status: 503,
      body: expect.stringContaining(`watcher: cannot reach the API server at ${proxy.url}`),
    });
    proxy.intercept = undefined;
    await child.ready();
    expect(child.logs().flatMap(({ msg }) => (msg.startsWith('API') ? msg : []))).toEqual([
      'API server unavailable, retrying',
      'API server available',
    ]);

    proxy.intercept = () => 'reset';
    for (const request of proxy.open()) request.reset();
    await eventually(async () => expect((await child.get('/readyz')).body).toContain('cannot reach the API server'));
    expect(await child.stop(5000)).toEqual({ code: 0, signal: null });
  });
});

it('refuses to replicate its streams on a NATS that is too old, or that is alone', async () => {
  const tenure = await sandbox.startTenure({ services: ['watcher'], wait: false, config: { bus: { replicas: 3 } } });
  await eventually(() => expect(tenure.processes[0].log.tail()).toMatch(/needs NATS 2\.10|replicas > 1 not supported/));
  await tenure.stop();
});

it("refuses another cluster's streams, and leaves them as they are", async () => {
  const other = await sandbox.startControlPlane({ controllers: false, crds: false });
  await sandbox.withTenure({ services: ['watcher'] }, async (tenure) => {
    const events = await openEvents(sandbox, tenure.prefix);
    const sequence = await events.lastSequence();
    const { code, stderr } = await cli(['run', '--nats', sandbox.nats.url, '--kubeconfig', other.kubeconfig], {
      env: { TENURE_BUS_PREFIX: tenure.prefix },
    });
    expect({ code, stderr }).toEqual({
      code: 2,
      stderr: expect.stringMatching(/^tenure: .* belong to another cluster.*\n$/),
    });
    expect(await events.lastSequence()).toBe(sequence);
  });
  await other.stop();
});

describe('trace export', () => {
  /** Takes connections and never answers. */
  async function frozenBackend() {
    const received = [];
    const server = createServer((socket) => {
      socket.on('data', (chunk) => received.push(chunk)).on('error', () => undefined);
      sandbox.defer(() => socket.destroy());
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    sandbox.defer(() => void server.close());
    return { url: `http://127.0.0.1:${server.address().port}`, text: () => Buffer.concat(received).toString('latin1') };
  }

  it('sends OTLP as protobuf by default, and a backend that never answers delays no repair and no shutdown', async () => {
    const backend = await frozenBackend();
    const env = {
      OTEL_EXPORTER_OTLP_ENDPOINT: backend.url,
      OTEL_EXPORTER_OTLP_TIMEOUT: '600000',
      OTEL_BSP_EXPORT_TIMEOUT: '600000',
    };
    const tenure = await sandbox.startTenure({ services: ['watcher', 'pv-label'], env });
    await repairOne();
    await eventually(() =>
      expect(backend.text()).toMatch(/POST \/v1\/traces[^]*application\/x-protobuf[^]*tenure-pv-label/),
    );
    await repairOne();
    for (const child of tenure.processes) expect(await child.stop(5000)).toEqual({ code: 0, signal: null });
  });

  it('sends OTLP over gRPC, and warns once of a setting that it does not know', async () => {
    const received = [];
    const collector = new Server();
    const same = (bytes) => bytes;
    const method = '/opentelemetry.proto.collector.trace.v1.TraceService/Export';
    const take = ({ request }, answer) => (received.push(request), answer(null, Buffer.alloc(0)));
    collector.register(method, take, same, same, 'unary');
    const port = await promisify(collector.bindAsync.bind(collector))(
      '127.0.0.1:0',
      ServerCredentials.createInsecure(),
    );
    sandbox.defer(() => collector.forceShutdown());
    const env = {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${port}`,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'GRPC',
      OTEL_TRACES_SAMPLER: 'xray',
    };
    await sandbox.withTenure({ oneProcess: true, env }, async (tenure) => {
      await repairOne();
      await eventually(() => expect(Buffer.concat(received).toString()).toContain('repair VolumeUnlabelled'));
      expect(tenure.logs().filter(({ msg }) => msg === 'telemetry setting ignored')).toHaveLength(1);
    });
  });
});

describe('a log that cannot be written', () => {
  /** Runs all five services with standard output as `redirect` leaves it. */
  async function runWith(redirect, fill = '') {
    const port = await freePort();
    const fifo = sandbox.cluster.scratch.path(uniqueName('fifo'));
    const args = [BUNDLE, 'run', '--mode', 'enforce', '--nats', sandbox.nats.url, '--port', String(port)];
    const child = await new Child({
      name: uniqueName('tenure'),
      command: 'sh',
      args: ['-c', `mkfifo "$FIFO"; exec 4<>"$FIFO"; ${fill} exec "$@" ${redirect}`, 'sh', process.execPath, ...args],
      dir: sandbox.cluster.scratch.dir,
      env: { FIFO: fifo, KUBECONFIG: sandbox.kubeconfig, TENURE_BUS_PREFIX: uniqueName('t') },
    }).start();
    sandbox.defer(() => child.kill());
    return { child, get: (path) => probe(`http://127.0.0.1:${port}${path}`) };
  }
  const FILL = 'dd if=/dev/zero of="$FIFO" bs=1 oflag=nonblock 2>/dev/null;';
  let data;

  beforeAll(async () => {
    const name = uniqueName();
    const [owner] = await sandbox.apply(tenant(name));
    [, data] = await sandbox.apply(
      namespace(name, { tenant: owner }),
      volume(name, { claim: { namespace: name, name } }),
    );
  });

  it.concurrent.each([
    ['no space is left on its device', '>/dev/full', ''],
    ['its reader has gone', '>"$FIFO" 4<&-', ''],
    ['nothing has read it for 10 s', '>"$FIFO"', FILL],
  ])('ends the process with one error and no repair: %s', async (why, redirect, fill) => {
    const { child } = await runWith(redirect, fill);
    expect(await child.exited).toEqual({ code: 2, signal: null });
    expect(child.log.lines()).toEqual([`tenure: cannot write the log: ${why}`]);
    expect((await sandbox.read(data)).metadata.labels).toBeUndefined();
  });

  it.concurrent('holds up neither the probes nor SIGTERM', async () => {
    const { child, get } = await runWith('>"$FIFO"', FILL);
    await eventually(async () => expect((await get('/metrics')).body).toContain('tenure_bus_sessions_total'));
    expect((await get('/healthz')).status).toBe(200);
    expect((await child.stop(5000)).signal).toBeNull();
  });
});

describe("someone else's NATS", () => {
  const account = (limits, server = '') =>
    `jetstream { ${server} }\naccounts { A { jetstream { ${limits} }, users: [{user: a, password: a}] } }\nno_auth_user: a`;
  const messages = (tenure) => tenure.logs().filter(({ msg }) => msg.startsWith('NATS'));

  it.each(['nats-server', 'nats-server-2.10'])('is used within its limits, on %s', async (program) => {
    const limits = `max_bytes_required: true, max_file: 32MB, max_consumers: ${CONSUMERS_NEEDED}`;
    const nats = await sandbox.startNats({ program, config: account(limits, 'limits { max_request_batch: 10 }') });
    // The standalone role needs the most consumers.
    await sandbox.withTenure(
      { oneProcess: true, nats: nats.url, config: { tenants: { role: 'standalone' } } },
      async (tenure) => {
        await repairOne();
        await eventually(async () => expect((await tenure.status()).replicas).toHaveLength(5));
        expect(messages(tenure)).toEqual([]);
      },
    );
  });

  it('is reached in its domain, through a leaf node that has no JetStream', async () => {
    const [leafPort, port] = [await freePort(), await freePort()];
    await sandbox.startNats({ config: `jetstream { domain: hub }\nleafnodes { listen: "127.0.0.1:${leafPort}" }` });
    const config = `listen: "127.0.0.1:${port}"\nleafnodes { remotes: [{url: "nats://127.0.0.1:${leafPort}"}] }`;
    const leaf = await new Child({
      name: uniqueName('leaf'),
      command: await findProgram('nats-server'),
      args: ['--config', file(config)],
      dir: sandbox.cluster.scratch.dir,
      ready: /Server is ready/,
    }).start();
    sandbox.defer(() => leaf.kill());
    const env = { TENURE_BUS_DOMAIN: 'hub' };
    await sandbox.withTenure({ oneProcess: true, nats: `127.0.0.1:${port}`, env }, async (tenure) => {
      await repairOne();
      await eventually(async () =>
        expect((await cli(['status', ...tenure.busArgs], { env })).stdout).toMatch(/(1\/1[^]*){5}/),
      );
    });
  });

  it.concurrent('names a limit on consumers, and the number needed', async () => {
    const nats = await sandbox.startNats({ config: account('max_consumers: 10') });
    await sandbox.withTenure({ oneProcess: true, nats: nats.url, wait: false }, (tenure) =>
      eventually(() =>
        expect(messages(tenure)).toMatchObject([
          { why: expect.stringContaining(`max_consumers is too low: Tenure needs ${CONSUMERS_NEEDED}`) },
        ]),
      ),
    );
  });

  it.concurrent.each([
    ['account', account('max_file: 8MB')],
    ['store', 'jetstream { max_file_store: 70MB }'],
  ])(
    'says once that its %s is full, in the log and in status, and carries on when there is room',
    async (_, config) => {
      const nats = await sandbox.startNats({ config });
      const tenure = await sandbox.startTenure({ oneProcess: true, nats: nats.url, mode: 'observe' });
      const other = await connect({ servers: nats.url });
      const manager = await jetstreamManager(other);
      await manager.streams.add({ name: 'other', subjects: ['other'] });
      for (let size = 2 ** 19; size >= 1;)
        await manager
          .jetstream()
          .publish('other', new Uint8Array(size))
          .catch(() => (size /= 2));
      await sandbox.apply(...Array.from({ length: 5 }, () => namespace(uniqueName())));

      await eventually(async () =>
        expect((await tenure.status()).unchecked).toContainEqual({
          what: 'anything new',
          why: expect.stringContaining('NATS is full'),
        }),
      );
      const retries = async () =>
        [
          ...(await tenure.processes[0].get('/metrics')).body.matchAll(/^tenure_errors_total.*BusFull.* (\d+)$/gm),
        ].reduce((sum, [, count]) => sum + Number(count), 0);
      await eventually(async () => expect(await retries()).toBeGreaterThan(3));
      expect(messages(tenure)).toMatchObject([{ level: 'warn', why: expect.stringContaining('NATS is full') }]);

      await manager.streams.delete('other');
      await other.close();
      await tenure.ready();
      expect(messages(tenure).map(({ msg }) => msg)).toEqual([
        'NATS full or at a limit, retrying',
        'NATS has room again',
      ]);
      await tenure.stop();
    },
  );
});
