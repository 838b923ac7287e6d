import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { KubeClient, loadKubeconfig } from '@tenure/kube';
import * as real from '@tenure/sandbox';
import { selectRequests, type RequestFilter } from '../support/audit';
import { BUNDLE, ROOT } from '../support/cli';
import { testCrds } from '../support/crds';

export type Baseline = 'floor' | 'status-floor' | 'list';

const installations: real.Tenure[] = [];

/** A service writes its profile only if it is stopped in good order. */
export const stopServices = () => Promise.all(installations.map((tenure) => tenure.stop()));

/** The version that the chart bundles, unless `--old-nats` was given. */
export const startNats = () => real.startNats({ program: process.env.OLD_NATS ? 'nats-server' : 'nats-server-2.10' });

/** One control plane, and what is run against it. All of it ends with the scenario's process at the latest. */
export class Rig {
  readonly client: KubeClient;
  /** How many of the watcher's root spans have reached the receiver. */
  traces = 0;
  private tracesUrl = '';
  private baselines = 0;

  private constructor(readonly cluster: real.ControlPlane) {
    const limits = { userAgent: 'bench', requestsPerSecond: 1e6, concurrency: 64, timeoutMs: 60_000 };
    this.client = new KubeClient(() => loadKubeconfig({ kubeconfig: cluster.kubeconfig }), limits);
  }

  /** Unless asked for, there is no audit log and no controller manager: both would slow the baselines down. */
  static async start(options: real.ControlPlaneOptions = {}) {
    const cluster = await real.startControlPlane({
      crds: testCrds(),
      controllers: false,
      // Kubernetes' own default. The sandbox's is for tests.
      controllerManagerArgs: ['--pvclaimbinder-sync-period=15s'],
      ...options,
    });
    const rig = new Rig(cluster);
    const receiver = createServer(async (request, response) => {
      const body = await buffer(request).catch(() => Buffer.alloc(0));
      for (let at = 0; (at = body.indexOf('tenure.origin', at) + 1) > 0;) rig.traces++;
      response.end();
    });
    rig.tracesUrl = `http://${real.LOOPBACK}:${await real.listen(receiver)}`;
    return rig;
  }

  /** By default all five services, a process each, enforcing, on an empty NATS, with every trace exported. */
  async startTenure(options: Partial<real.TenureOptions> = {}) {
    const profiling = process.env.PROFILE_PREFIX && {
      PROFILE_PREFIX: process.env.PROFILE_PREFIX,
      NODE_OPTIONS: `--import=${JSON.stringify(`${ROOT}e2e/bench/profiler.mjs`)}`,
    };
    const tenure = await real.startTenure({
      command: BUNDLE,
      kubeconfig: this.cluster.kubeconfig,
      nats: options.nats ?? (await startNats()).url,
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: this.tracesUrl, ...profiling },
      ...options,
    });
    installations.push(tenure);
    return tenure;
  }

  startBaseline(name: Baseline, env: NodeJS.ProcessEnv = {}) {
    const { url, tls, token, scratch } = this.cluster;
    return new real.Child({
      name: `${name}-${++this.baselines}`,
      command: process.execPath,
      args: [`${ROOT}e2e/bench/baselines/controllers.mjs`, name],
      dir: scratch.dir,
      env: { API_URL: url, API_CA: tls.ca, API_TOKEN: token, ...env },
      ready: name === 'list' ? undefined : /^ready$/,
    }).start();
  }

  /** Gives a way to ask the audit log what Tenure has requested from now on. */
  recordRequests() {
    const earlier = this.cluster.auditLog().length;
    return (filter: RequestFilter = {}) =>
      selectRequests(this.cluster.auditLog().slice(earlier), { service: true, ...filter });
  }

  /** The API server's own count of the requests that it has answered, whoever made them. */
  async requestsAnswered() {
    const { url, tls, token } = this.cluster;
    const { body } = await real.probe(`${url}/metrics`, { ca: tls.ca, headers: { authorization: `Bearer ${token}` } });
    return [...body.matchAll(/^apiserver_request_total\{.*\} (\S+)$/gm)].reduce((sum, [, n]) => sum + Number(n), 0);
  }
}
