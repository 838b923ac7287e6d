import { once } from 'node:events';
import { pause } from '@tenure/async';
import { groupOf, type ListOptions, type Resource } from '@tenure/kube';
import type { Applied } from '@tenure/sandbox';
import { WEBHOOKS } from '../controllers/webhooks';
import { namespaceCalled } from '../generator/installed';
import type { Plot } from '../generator/plot';
import { BUILT_IN, CUSTOM, definitionOf, isA, K } from '../kinds';
import { TICK_MS, World, type Api } from '../world';
import { answer, type Request } from './api-server';
import { ADMINISTRATOR, isAllowed, userOf } from './authorizer';
import { collectGarbage, manageVolumes, namespaceController } from './control-loops';
import { Status, Store } from './store';

async function accepted(write: () => unknown) {
  try {
    await write();
    return true;
  } catch (error) {
    if (error instanceof Status) return false;
    throw error;
  }
}

const hasLabels = ({ metadata }: Applied, { matchLabels }: { matchLabels: Record<string, string> }) =>
  Object.entries(matchLabels).every(([key, value]) => metadata.labels?.[key] === value);

/** An in-memory Kubernetes that holds one plot. */
export class Model {
  readonly world: World;
  private readonly store: Store;
  private running: Promise<void> | undefined;
  private stopped = false;

  constructor(readonly plot: Plot) {
    const custom = [...Object.values(CUSTOM), ...plot.kinds];
    const store = (this.store = new Store([...Object.values(BUILT_IN), ...custom], (object) => this.admit(object)));
    const api: Api = {
      now: () => Date.now(),
      get: (object) => store.get(object),
      list: (type, namespace) => store.list(type, namespace),
      read: async (object) => store.get(object),
      create: (object) => accepted(() => store.create(object)),
      patch: (object, change) => accepted(() => store.patch(object, change)),
      remove: (object, options) => accepted(() => store.delete(object, options)),
    };
    this.world = new World(plot, api);
    const builtIn = ['default', 'kube-system'].map(namespaceCalled);
    for (const object of [...builtIn, ...custom.map(definitionOf), ...plot.installed.values()]) store.create(object);
  }

  async start() {
    await this.world.stage();
    await manageVolumes(this.store, this.world);
    this.running = this.run();
    return this;
  }

  async stop() {
    this.stopped = true;
    await this.running;
  }

  /** Answers a request of the plot's caller. */
  async serve(request: Request) {
    const response = await answer(this.store, this.caller, request);
    if (request.method === 'DELETE' && !request.body?.dryRun)
      this.world.note(
        `the caller sent DELETE ${request.path} ${request.body?.propagationPolicy ?? ''}: ${response.code}`,
      );
    return response;
  }

  /** Reports to the plot's caller each object that goes from now on. It ends at once if the caller may not watch. */
  async watch(type: Resource, { namespace, signal }: ListOptions, deliver: (gone: Applied) => void) {
    const right = { verb: 'watch', group: groupOf(type.apiVersion), resource: type.plural, namespace };
    if (!signal || signal.aborted || !isAllowed(this.store, this.caller, right)) return;
    const tell = (object: Applied) => {
      if (isA(type, object) && (namespace === undefined || object.metadata.namespace === namespace)) deliver(object);
    };
    this.store.onGone.add(tell);
    await once(signal, 'abort');
    this.store.onGone.delete(tell);
  }

  private get caller() {
    const { caller } = this.plot;
    return caller ? userOf(caller.account.metadata) : ADMINISTRATOR;
  }

  private async run() {
    const { store, world } = this;
    const deleteNamespaces = namespaceController(store);
    for (let seen = -1; !this.stopped; await pause(TICK_MS)) {
      if (seen === store.revision && Date.now() < world.nextDue) continue;
      // The control plane is much faster than any operator, so it comes to rest before they act.
      while (seen !== store.revision) {
        seen = store.revision;
        await collectGarbage(store, world);
        await manageVolumes(store, world);
      }
      await world.tick();
      await deleteNamespaces(world);
    }
  }

  /** Every generated policy and played webhook selects by labels, and every policy refuses what it selects. */
  private async admit(object: Applied) {
    for (const { metadata, spec } of this.store.list(K.Policy)) {
      const { matchConstraints, validations } = spec as { matchConstraints; validations };
      if (!hasLabels(object, matchConstraints.objectSelector)) continue;
      const policy = `ValidatingAdmissionPolicy '${metadata.name}' with binding '${metadata.name}'`;
      throw new Status(
        422,
        `"${object.metadata.name}" is forbidden: ${policy} denied request: ${validations[0].message}`,
      );
    }
    for (const { webhooks } of this.store.list(K.Webhooks)) {
      const [{ name, objectSelector }] = webhooks as { name: string; objectSelector }[];
      const refusal =
        WEBHOOKS[name] && hasLabels(object, objectSelector) && (await WEBHOOKS[name].review(this.world, object));
      if (refusal) throw new Status(WEBHOOKS[name].code, `admission webhook "${name}" denied the request: ${refusal}`);
    }
  }
}
