import { join } from 'node:path';
import { eventually, findProgram, namespace, type NodeOptions } from '../../support';
import { CHART, helm } from '../../support/helm';
import type { NodeSandbox } from './node';

export const HOME = 'tenure-system';

/** A chart, and the image that was built from the same source. */
export interface Version {
  chart: string;
  archive: string;
  tag: string;
}

const { TENURE_TEST_IMAGE, TENURE_TEST_RELEASE } = process.env;
if (!TENURE_TEST_IMAGE || !TENURE_TEST_RELEASE) throw new Error('run these tests with `npm run test:pods`');

export const CURRENT: Version = { chart: CHART, archive: TENURE_TEST_IMAGE, tag: 'current' };
export const RELEASED: Version = {
  chart: join(TENURE_TEST_RELEASE, 'source/deploy/helm/tenure'),
  archive: join(TENURE_TEST_RELEASE, 'image.tar'),
  tag: 'released',
};

export const imageOf = ({ tag }: Version) => `localhost/tenure:${tag}`;

/** The images that these versions run. NATS' is a stand-in, under the name that each chart gives by default. */
export async function imagesFor(...versions: Version[]): Promise<NodeOptions> {
  const names = new Set<string>();
  for (const { chart } of versions) {
    const { stdout } = await helm(['show', 'values', chart, '--jsonpath={.nats.image}']);
    names.add(`docker.io/library/${stdout.trim()}`);
  }
  const programs = { 'nats-server': await findProgram('nats-server-2.10') };
  return {
    images: [{ names: [...names], programs, entrypoint: ['nats-server'] }, ...versions.map(({ archive }) => archive)],
  };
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

  /** Runs `tenure` in the Pod of a Deployment, and gives its JSON. */
  async exec(component: string, ...args: string[]) {
    const target = ['exec', `--namespace=${HOME}`, `deploy/tenure-${component}`];
    const { stdout, stderr } = await this.sandbox.kubectl([...target, '--', 'tenure', ...args, '--output=json']);
    if (!stdout) throw new Error(`tenure ${args.join(' ')} printed nothing: ${stderr}`);
    return JSON.parse(stdout);
  }

  /** The requests of its Pods that the API server refused. */
  refusals() {
    const user = new RegExp(`^system:serviceaccount:${HOME}:`);
    return [
      ...new Set(this.sandbox.requests({ user, code: 403 }).map(({ user, verb, uri }) => `${user} ${verb} ${uri}`)),
    ];
  }
}
