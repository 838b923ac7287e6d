import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import {
  BUSYBOX_IMAGE,
  eventually,
  findProgram,
  findPrograms,
  namespace,
  ROOT,
  run,
  uniqueName,
  type NodeOptions,
} from '../../support';
import { CHART, helm } from '../../support/helm';
import type { NodeSandbox } from './node';

export const HOME = 'tenure-system';

/** A chart, and the image that was built from the same source. */
export interface Version {
  chart: string;
  archive: string;
  tag: string;
  /** The program that stands in for the chart's image of NATS. */
  nats: 'nats-server-2.10' | 'nats-server-2.15';
}

const { TENURE_TEST_IMAGE, TENURE_TEST_RELEASE } = process.env;
if (!TENURE_TEST_IMAGE || !TENURE_TEST_RELEASE) throw new Error('run these tests with `npm run test:pods`');

export const CURRENT: Version = { chart: CHART, archive: TENURE_TEST_IMAGE, tag: 'current', nats: 'nats-server-2.15' };
export const RELEASED: Version = {
  chart: join(TENURE_TEST_RELEASE, 'source/deploy/helm/tenure'),
  archive: join(TENURE_TEST_RELEASE, 'image.tar'),
  tag: 'released',
  nats: 'nats-server-2.10',
};

/** Values that give the ServiceAccount default/on-call the chart's Role for reading, and nothing else. */
export const ON_CALL = {
  onCall: { reader: { subjects: [{ kind: 'ServiceAccount', namespace: 'default', name: 'on-call' }] } },
};

export const imageOf = ({ tag }: Version) => `localhost/tenure:${tag}`;

/** The images that these versions run. NATS' is a stand-in, under the name that each chart gives by default. */
export async function imagesFor(...versions: Version[]): Promise<NodeOptions> {
  const images = versions.map(async ({ chart, archive, nats }) => {
    const { stdout } = await helm(['show', 'values', chart, '--jsonpath={.nats.image}']);
    const programs = { 'nats-server': await findProgram(nats) };
    return [archive, { name: `docker.io/library/${stdout.trim()}`, programs, entrypoint: ['nats-server'] }];
  });
  return { images: (await Promise.all(images)).flat() };
}

/** The Helm release `tenure`, in a namespace that admits only restricted Pods. */
export class Release {
  constructor(private readonly sandbox: NodeSandbox) {}

  /** Installs or upgrades, and waits until every Pod is ready. Gives the chart's notes. */
  async deploy({ chart, tag }: Version, values: object = {}, ...flags: string[]) {
    await this.sandbox.apply(namespace(HOME, { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } }));
    const args = ['upgrade', '--install', 'tenure', chart, `--namespace=${HOME}`, '--wait', '--timeout=3m', ...flags];
    const image = { repository: 'localhost/tenure', tag };
    const env = { KUBECONFIG: this.sandbox.kubeconfig };
    return (await helm(args, { image, ...values }, env, 200_000)).stdout;
  }

  /** Runs the manual's steps, with the one of its workloads that has this name. */
  async moveHistory(workload: string) {
    const manual = readFileSync(`${ROOT}docs/deploy.md`, 'utf8');
    const [, choices, steps] = /### Move the history\n[^]*?```sh\n(.*)\n([^]*?)```/.exec(manual);
    expect(choices).toContain(`nats=${workload}`);
    const { dir } = this.sandbox.cluster.scratch;
    const tools = Object.values(await findPrograms(['helm', 'kubectl'])).map((path) => dirname(path));
    const env = { KUBECONFIG: this.sandbox.kubeconfig, HOME: dir, PATH: [...tools, process.env.PATH].join(':') };
    const script = `ln -s "$0deploy" .\nnats=${workload}\n${steps}`;
    expect(await run('sh', ['-ec', script, ROOT], { cwd: dir, env, timeout: 200_000 })).toMatchObject({ code: 0 });
  }

  /** Its Pods, or those of one component, such as `watcher` or `nats`. */
  pods(component?: string) {
    return this.sandbox.pods(HOME, component && `app.kubernetes.io/component=${component}`);
  }

  async containers() {
    return (await this.pods()).flatMap(({ status }) => status.containerStatuses);
  }

  untilReady() {
    return eventually(async () => expect((await this.containers()).filter(({ ready }) => !ready)).toEqual([]));
  }

  /** That many containers are ready, and none has ever been restarted. */
  async expectNoRestart(count: number) {
    await this.untilReady();
    expect((await this.containers()).map(({ restartCount }) => restartCount)).toEqual(Array(count).fill(0));
  }

  /** Runs `tenure` in the Pod of a Deployment, and gives its JSON. */
  async exec(component: string, ...args: string[]) {
    const target = ['exec', `--namespace=${HOME}`, `deploy/tenure-${component}`];
    const { stdout, stderr } = await this.sandbox.kubectl([...target, '--', 'tenure', ...args, '--output=json']);
    if (!stdout) throw new Error(`tenure ${args.join(' ')} printed nothing: ${stderr}`);
    return JSON.parse(stdout);
  }

  /** The kubeconfig of the account that `ON_CALL` names. */
  async onCallKubeconfig() {
    await this.sandbox.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'on-call' } });
    return this.sandbox.cluster.kubeconfigFor({ namespace: 'default', serviceAccount: 'on-call' });
  }

  /** Runs `tenure` outside the cluster, with only that kubeconfig, and gives its JSON. */
  async onCall(...args: string[]) {
    const env = { KUBECONFIG: await this.onCallKubeconfig() };
    const { stdout, stderr } = await this.sandbox.cli([...args, '--output=json'], { env });
    if (!stdout) throw new Error(`tenure ${args.join(' ')} printed nothing: ${stderr}`);
    return JSON.parse(stdout);
  }

  /** What a Pod in another namespace gets when it asks NATS' monitoring port for its streams. */
  async monitoringSeenByTenant(component = 'nats') {
    const [[{ status }], name] = [await this.pods(component), uniqueName('tenant')];
    const wget = `timeout 10 wget -q -O - 'http://${status.podIP}:8222/jsz?streams=true'; true`;
    await this.sandbox.output('run', name, `--image=${BUSYBOX_IMAGE}`, '--restart=Never', '--', 'sh', '-c', wget);
    await this.sandbox.output('wait', `pod/${name}`, '--for=jsonpath={.status.phase}=Succeeded', '--timeout=90s');
    return this.sandbox.output('logs', name);
  }

  /** The requests of its Pods that the API server refused. */
  refusals() {
    const user = new RegExp(`^system:serviceaccount:${HOME}:`);
    return [
      ...new Set(this.sandbox.requests({ user, code: 403 }).map(({ user, verb, uri }) => `${user} ${verb} ${uri}`)),
    ];
  }
}
