// Many plots side by side on one real control plane.
import { childController, pause } from '@tenure/async';
import { classify } from '@tenure/errors';
import { keyOf, KubeClient, listAndWatch, loadKubeconfig, type Resource } from '@tenure/kube';
import { patch, read, remove, resourceOf, type Applied, type Manifest, type Reference } from '@tenure/sandbox';
import { Sandbox } from '../../support/sandbox';
import { eventually } from '../../support/waiting';
import type { Teardown } from '../command';
import { WEBHOOKS } from '../controllers/webhooks';
import { PROTECTED } from '../generator/installed';
import type { Plot } from '../generator/plot';
import { CUSTOM, definitionOf, isA, K, manifest } from '../kinds';
import type { Stage } from '../trial';
import { TICK_MS, World, type Api } from '../world';

/** A refusal is an answer that a controller expects. A server that fails is a fault of the rig. */
async function accepted(write: Promise<unknown>) {
  try {
    await write;
    return true;
  } catch (error) {
    if (classify(error).errorClass === 'Transient') throw error;
    return false;
  }
}

export class RealCluster {
  private readonly sandbox = new Sandbox();
  private readonly cache = new Map<string, Map<string, Applied>>();
  private readonly worlds = new Map<string, World>();
  private readonly stopping = childController();
  private client!: KubeClient;

  /** It is given every plot beforehand, because the garbage collector takes 30 s to notice a new kind. */
  async start(plots: Plot[]) {
    const { sandbox } = this;
    const kinds = [...Object.values(CUSTOM), ...plots.flatMap((plot) => plot.kinds)];
    await sandbox.start({ nats: false, audit: false, crds: kinds.map(definitionOf) });
    this.client = new KubeClient(() => loadKubeconfig({ kubeconfig: sandbox.kubeconfig }), { timeoutMs: 60_000 });
    for (const object of new Map(plots.flatMap(({ installed }) => [...installed])).values()) await this.install(object);
    const staged = plots.flatMap(({ objects }) => objects);
    const used = [...Object.values(K), ...plots.flatMap((plot) => plot.kinds)].filter((type) =>
      staged.some((object) => isA(type, object)),
    );
    await Promise.all(used.map((type) => this.follow(type)));
    return this;
  }

  async stop() {
    this.stopping.abort();
    this.client?.close();
    await this.sandbox.stop();
  }

  stage(teardown: Teardown): Stage {
    return async (plot) => {
      const world = new World(plot, this.api());
      this.worlds.set(plot.name, world);
      await world.stage();
      const kubeconfig = await this.kubeconfigOf(plot);
      await eventually(() => plot.objects.every((object) => this.isStaged(object)), { timeout: 120_000 });
      let stopped = false;
      const running = (async () => {
        for (; !stopped; await pause(TICK_MS)) await world.tick();
      })();
      const args = ['delete', 'namespace', plot.name, '--wait=false'];
      return {
        world,
        deleteNamespace: async () => {
          const { code, stderr } = await this.sandbox.kubectl(args, { env: { KUBECONFIG: kubeconfig } });
          if (code !== 0 && !/denied/.test(stderr)) throw new Error(`kubectl ${args.join(' ')} failed: ${stderr}`);
          return code === 0;
        },
        teardown: (options) => teardown(plot, kubeconfig, options),
        stop: async () => {
          stopped = true;
          await running;
          await this.letGo(plot, world);
        },
      };
    };
  }

  /** Frees a namespace that hangs, because the namespace controller's retries would slow the other plots down. */
  private async letGo(plot: Plot, { api }: World) {
    if (!api.get(plot.namespace)?.metadata.deletionTimestamp) return;
    for (const object of plot.objects.filter((each) => plot.isInside(each) && api.get(each)))
      await api.patch(object, { metadata: { finalizers: null, labels: null } });
  }

  /** Whether the cache has the object, and the binder has no more to write to it. */
  private isStaged(object: Manifest) {
    const found = this.table(object).get(keyOf(object.metadata));
    const needsBinding = isA(K.Claim, object) || isA(K.Volume, object);
    return found !== undefined && (!needsBinding || (found.status as { phase?: string }).phase === 'Bound');
  }

  private async kubeconfigOf({ caller, name }: Plot) {
    const { sandbox } = this;
    if (!caller) return sandbox.kubeconfig;
    const { name: serviceAccount, namespace = '' } = caller.account.metadata;
    const kubeconfig = await sandbox.cluster.kubeconfigFor({ serviceAccount, namespace });
    const client = sandbox.clientFor(kubeconfig);
    await eventually(() => accepted(client.list(K.ConfigMap, { namespace: name })));
    return kubeconfig;
  }

  /** Resolves once the object is in force. */
  private async install(object: Manifest) {
    const { sandbox } = this;
    const { name } = object.metadata;
    if (isA(K.Webhooks, object)) {
      const { label, code, review } = WEBHOOKS[name];
      await sandbox.startWebhook({
        ...{ webhookName: name, resources: ['*'], operations: ['DELETE'] },
        objectSelector: { matchLabels: { [label]: 'true' } },
        review: async ({ oldObject }) => {
          const { namespace, name } = oldObject.metadata;
          const message = await review(this.worlds.get(namespace ?? name)!, oldObject);
          return message ? { code, message } : undefined;
        },
      });
      return;
    }
    await sandbox.apply(object);
    if (isA(K.PolicyBinding, object)) {
      const canary = manifest(K.ConfigMap, 'default', 'canary', { metadata: { labels: { [PROTECTED]: 'true' } } });
      await sandbox.apply(canary);
      await eventually(
        async () => !(await accepted(this.client.delete(K.ConfigMap, canary.metadata, {}, { dryRun: true }))),
      );
    }
  }

  private table({ apiVersion, kind }: Omit<Reference, 'metadata'>) {
    const key = `${apiVersion} ${kind}`;
    return this.cache.get(key) ?? this.cache.set(key, new Map()).get(key)!;
  }

  /** Keeps the cache of one kind up to date, and resolves once it is filled. */
  private follow(type: Resource) {
    const { signal } = this.stopping;
    const { apiVersion, kind } = type;
    const table = this.table(type);
    const put = (object) => table.set(keyOf(object.metadata), { ...object, apiVersion, kind });
    return new Promise<void>((resolve) => {
      void (async () => {
        while (!signal.aborted) {
          const listed: object[] = [];
          await listAndWatch(
            this.client,
            type,
            { signal, relistMs: 3_600_000 },
            {
              page: (objects) => void listed.push(...objects),
              listed: () => (table.clear(), listed.forEach(put), resolve()),
              changed: ({ type, object }) =>
                void (type === 'DELETED' ? table.delete(keyOf(object.metadata)) : put(object)),
            },
          ).catch((error: unknown) => {
            if (!signal.aborted) throw error;
          });
        }
      })();
    });
  }

  private api(): Api {
    const { client } = this;
    const create = async (object: Manifest) => {
      const served = await resourceOf(client, object);
      await client.create(served, object, { fieldManager: 'played' });
      if (served.hasStatus && object.status)
        await patch(client, object, { status: object.status }, { subresource: 'status' });
    };
    return {
      now: () => Date.now(),
      get: (object) => this.table(object).get(keyOf(object.metadata)),
      list: (type, namespace) =>
        [...this.table(type).values()].filter(({ metadata }) => metadata.namespace === namespace),
      read: (object) => read(client, object),
      create: (object) => accepted(create(object)),
      patch: (object, change) => accepted(patch(client, object, change)),
      remove: (object, options) => accepted(remove(client, object, options)),
    };
  }
}
