import { KubeClient, loadKubeconfig, type ClientOptions, type WriteOptions } from '@tenure/kube';
import * as real from '@tenure/sandbox';
import { selectRequests, WRITES, type RequestFilter } from './audit';
import { selfSigned } from './certificate';
import { BUNDLE, run, SHORT_LIVED, type RunOptions } from './cli';
import { testCrds } from './crds';
import { showOnFailure } from './failure-logs';
import { Installation } from './installation';
import { startProxy, type Intercept } from './proxy';
import { serviceAccount, type Rule } from './service-account';
import { uniqueName } from './waiting';
import { startWebhook, type WebhookOptions } from './webhook';

export interface SandboxOptions extends real.ControlPlaneOptions {
  /** Default: started. */
  nats?: boolean | real.NatsOptions;
  /** Default: not started. */
  temporal?: boolean | real.TemporalOptions;
}

type InstallOptions = Partial<real.TenureOptions>;

/** The tests are short of processor time. A Go server uses less of it with one thread, and with more memory. */
export const GO_ENV = { GOMAXPROCS: '1', GOGC: '400' };

/** With these, the API server neither queues requests nor turns any away. A test of throttling uses a proxy. */
export const UNTHROTTLED = [
  '--enable-priority-and-fairness=false',
  '--max-requests-inflight=0',
  '--max-mutating-requests-inflight=0',
];

/** Real servers for one spec file. Whatever is started through it is stopped after the last test. */
export class Sandbox {
  cluster!: real.ControlPlane;
  nats!: real.Nats;
  temporal!: real.Temporal;
  private readonly cleanups: (() => unknown)[] = [];

  get client() {
    return this.cluster.client;
  }

  get kubeconfig() {
    return this.cluster.kubeconfig;
  }

  async start({ nats = true, temporal = false, ...options }: SandboxOptions = {}) {
    const outcomes = await Promise.allSettled([
      this.startControlPlane(options).then((cluster) => (this.cluster = cluster)),
      nats && this.startNats(nats === true ? {} : nats).then((server) => (this.nats = server)),
      temporal &&
        real.startTemporal({ env: GO_ENV, ...(temporal === true ? {} : temporal) }).then((server) => {
          this.temporal = server;
          this.defer(() => server.close());
        }),
    ]);
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
    return this;
  }

  async stop() {
    for (const cleanup of this.cleanups.splice(0).reverse()) await cleanup();
  }

  defer(cleanup: () => unknown) {
    this.cleanups.push(cleanup);
  }

  apply = <Objects extends real.Manifest[]>(...objects: Objects) => real.apply(this.client, ...objects);
  read = <T = real.Applied>(object: real.Reference) => real.read<T>(this.client, object);
  patch = (object: real.Reference, change: object, options?: WriteOptions) =>
    real.patch(this.client, object, change, options);
  setStatus = (object: real.Reference, status: object) => this.patch(object, { status }, { subresource: 'status' });
  remove = (object: real.Reference, deleteOptions?: object) => real.remove(this.client, object, deleteOptions);

  /** By default all five services, a process each, in enforce mode, under a `bus.prefix` of their own. */
  async startTenure(options: InstallOptions = {}) {
    const bus = { prefix: uniqueName('t').replace('-', ''), ...(options.config?.bus as object) };
    const defaults = { command: BUNDLE, nodeArgs: SHORT_LIVED, kubeconfig: this.kubeconfig, nats: this.nats?.url };
    const tenure = new Installation({ ...defaults, ...options, config: { ...options.config, bus } }, bus.prefix);
    showOnFailure(() => tenure.processes);
    this.defer(async () => {
      await Promise.all(tenure.processes.map((child) => child.kill()));
      await tenure.stop();
    });
    return tenure.start();
  }

  /** Stops Tenure as soon as `use` ends, so that it cannot touch the objects of later tests. */
  async withTenure<T>(options: InstallOptions, use: (tenure: Installation) => Promise<T>) {
    const tenure = await this.startTenure(options);
    return use(tenure).finally(() => tenure.stop());
  }

  /** Runs `tenure` with KUBECONFIG set to the administrator's. */
  cli(args: string[], options: RunOptions = {}) {
    const env = { KUBECONFIG: this.kubeconfig, ...options.env };
    return run(process.execPath, [...SHORT_LIVED, BUNDLE, ...args], { ...options, env });
  }

  async kubectl(args: string[], options: RunOptions = {}) {
    const env = { KUBECONFIG: this.kubeconfig, HOME: this.cluster.scratch.dir, ...options.env };
    return run(await real.findProgram('kubectl'), args, { ...options, env });
  }

  clientFor(kubeconfig: string, options?: ClientOptions) {
    const client = new KubeClient(() => loadKubeconfig({ kubeconfig }), options);
    this.defer(() => client.close());
    return client;
  }

  /** What the API server's audit log holds. */
  requests(filter: RequestFilter = {}) {
    return selectRequests(this.cluster.auditLog(), filter);
  }

  /** Tenure's writes, refused ones included, except its Lease and its access reviews. */
  writes(filter: RequestFilter = {}) {
    return this.requests({ service: true, verb: WRITES, resource: /^(?!leases$|.*reviews$)/, ...filter });
  }

  serviceAccount(rules?: Rule[], id?: { name?: string; namespace?: string }) {
    return serviceAccount(this.cluster, rules, id);
  }

  /** Another cluster, for a test that needs two or breaks one. */
  async startControlPlane({ crds = testCrds(), apiServerArgs = [], ...options }: real.ControlPlaneOptions = {}) {
    const cluster = await real.startControlPlane({
      audit: true,
      env: GO_ENV,
      // A handshake costs far less with an elliptic key than with the API server's own RSA key.
      certificate: selfSigned(real.LOOPBACK, 'localhost', 'kubernetes', 'kubernetes.default.svc'),
      apiServerArgs: [...UNTHROTTLED, ...apiServerArgs],
      crds,
      ...options,
    });
    this.defer(() => cluster.stop());
    return cluster;
  }

  /** Another NATS, for a test that breaks it. */
  async startNats(options?: real.NatsOptions) {
    const server = await real.startNats({ env: GO_ENV, ...options });
    this.defer(() => server.close());
    return server;
  }

  async startWebhook(options: WebhookOptions) {
    const webhook = await startWebhook(this.cluster, options);
    this.defer(webhook.crash);
    return webhook;
  }

  async startProxy(intercept?: Intercept) {
    const proxy = await startProxy(this.cluster, intercept);
    this.defer(proxy.stop);
    return proxy;
  }

  async startSpanReceiver() {
    const receiver = await real.startSpanReceiver();
    this.defer(() => receiver.stop());
    return receiver;
  }
}

/** Call it at the top of a spec file or a `describe`. The servers are there from the first hook or test on. */
export function useSandbox(options: SandboxOptions = {}) {
  const sandbox = new Sandbox();
  beforeAll(() => sandbox.start(options), 240_000);
  afterAll(() => sandbox.stop());
  return sandbox;
}
