import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { pathOf } from '@tenure/kube';
import { closeServer, listen, LOOPBACK, Scratch } from '@tenure/sandbox';
import type { Teardown } from '../command';
import { K } from '../kinds';
import type { Output } from '../oracle';
import type { RunOptions, Stage } from '../trial';
import { Model } from './model';

export const kubeconfigOf = (server: string) => ({
  clusters: [{ name: 'model', cluster: { server } }],
  contexts: [{ name: 'model', context: { cluster: 'model' } }],
  'current-context': 'model',
});

export type ModelTeardown = (model: Model, options: RunOptions) => Promise<Output>;

/** Stages each plot on a model of its own. */
export function onModel(teardown: ModelTeardown): Stage {
  return async (plot) => {
    const model = await new Model(plot).start();
    const path = pathOf(K.Namespace, { name: plot.name });
    return {
      world: model.world,
      deleteNamespace: async () => (await model.serve({ method: 'DELETE', path })).code === 200,
      teardown: (options) => teardown(model, options),
      stop: () => model.stop(),
    };
  };
}

/** Serves the model on loopback, in real time, to a built command. */
export const onServedModel = (teardown: Teardown) =>
  onModel(async (model, options) => {
    const server = createServer(async (incoming, response) => {
      const { pathname: path, searchParams } = new URL(incoming.url!, `http://${LOOPBACK}`);
      const sent = await text(incoming).catch(() => '');
      const { code, body } = await model.serve({
        ...{ method: incoming.method!, path, query: Object.fromEntries(searchParams), accept: incoming.headers.accept },
        body: sent ? JSON.parse(sent) : undefined,
      });
      response.writeHead(code, { 'content-type': 'application/json' }).end(body);
    });
    server.keepAliveTimeout = 0;
    const scratch = new Scratch('model');
    const kubeconfig = scratch.write('kubeconfig', kubeconfigOf(`http://${LOOPBACK}:${await listen(server)}`));
    return teardown(model.plot, kubeconfig, options).finally(() =>
      Promise.all([closeServer(server), scratch.remove()]),
    );
  });
