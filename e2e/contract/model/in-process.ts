// Runs this checkout's teardown code against the model, with no socket between them.
import { Readable } from 'node:stream';
import { registry } from '@tenure/cli/registry';
import { asJson, Connection, EXIT_CODES, tearDown } from '@tenure/cli/teardown';
import { classifyKubernetes } from '@tenure/errors';
import { KubeClient, KubeConfig } from '@tenure/kube';
import { outputOf } from '../command';
import type { Model } from './model';
import type { ModelTeardown } from './stage';

const config = registry.loadConfig({ env: {} });

/** The address is never dialled. */
const kubeconfig = new KubeConfig();
kubeconfig.loadFromClusterAndUser(
  { name: 'model', server: 'http://127.0.0.1:1', skipTLSVerify: false },
  { name: 'model' },
);

class ModelClient extends KubeClient {
  constructor(private readonly model: Model) {
    super(() => kubeconfig);
  }

  override watch(type, options, deliver) {
    return this.model.watch(type, options, (object) => deliver({ type: 'DELETED', object }));
  }

  protected override async fetch(_verb, call, _spanName, consume) {
    // The body is sent as JSON, which drops its undefined fields.
    const { code, body } = await this.model.serve({
      ...call,
      body: call.body && JSON.parse(JSON.stringify(call.body)),
    });
    if (code !== 200) throw classifyKubernetes(call, { code, body });
    const stream = new Readable();
    stream.push(body);
    stream.push(null);
    return consume(stream);
  }
}

export const inProcess: ModelTeardown = async (model, options) => {
  const { name, flags } = model.plot;
  const connection = new Connection(new ModelClient(model), config);
  const [teardown] = await tearDown(connection, [name], { ...flags, ...options, yes: true, say: () => undefined });
  return outputOf(EXIT_CODES[teardown.outcome ?? 'Failed'], JSON.parse(JSON.stringify(asJson([teardown]))));
};
