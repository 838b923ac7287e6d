import { childController, pause } from '@tenure/async';
import { classify } from '@tenure/errors';
import { listAndWatch, type KubeObject } from '@tenure/kube';
import * as real from '@tenure/sandbox';
import type { Random } from '../../faults/random';
import { eventually, namespace, type Sandbox } from '../../support';
import { accountWith, workload } from '../../support/operators';
import { object } from '../../support/stuck';
import type { Operator, Thing } from './operator';
import type { PlayedKind } from './played-kinds';

const RETRY_MS = 1000;

export const credentialsIn = (home: string) => object('v1', 'Secret', { namespace: home, name: 'credentials' });

function warningAbout({ apiVersion, kind, metadata: { namespace, name, uid } }: real.Applied, reason: string) {
  const involvedObject = { apiVersion, kind, namespace, name, uid };
  const lastTimestamp = new Date().toISOString();
  return object('v1', 'Event', { namespace, name }, { type: 'Warning', reason, involvedObject, lastTimestamp });
}

/** Runs one played operator under an account of its own, against a cloud that is a map in memory. */
export async function playOperator(sandbox: Sandbox, played: PlayedKind, random: Random): Promise<Operator> {
  const { apiVersion, kind, finalizer } = played;
  const { namespace: home, name: account } = played.workload;
  const resource = await real.resourceOf(sandbox.client, played);
  const rules = [
    { apiGroups: [apiVersion.split('/')[0]], resources: [resource.plural, `${resource.plural}/status`], verbs: ['*'] },
    { apiGroups: [''], resources: ['secrets'], verbs: ['get'] },
    { apiGroups: [''], resources: ['events'], verbs: ['create'] },
  ];
  await sandbox.apply(namespace(home), ...accountWith(home, account, rules), credentialsIn(home));
  const client = sandbox.clientFor(await sandbox.cluster.kubeconfigFor({ namespace: home, serviceAccount: account }));
  await eventually(() => client.list(resource));

  const things = new Map<string, Thing>();
  /** For each thing in the cloud, the time at which it is gone. */
  const cloud = new Map<string, number>();
  const healed = new Set<string>();
  const write = (live: real.Reference, change: object, subresource?: 'status') =>
    real.patch(client, live, change, { fieldManager: 'manager', subresource });

  async function deleteThing({ name, health }: Thing, wait: boolean) {
    await pause(random.between(20, 150));
    if (health === 'failing' && !healed.has(name)) return false;
    const takesMs = health === 'slow' ? random.between(4000, 12_000) : random.between(0, 300);
    cloud.set(name, Math.min(cloud.get(name), Date.now() + takesMs));
    if (wait) await pause(Math.max(0, cloud.get(name) - Date.now()));
    return true;
  }

  /** Says whether the object needs no further reconcile. */
  async function reconcile(thing: Thing, attempt: number) {
    const { name } = thing;
    const live = await real.read(client, object(apiVersion, kind, { namespace: thing.namespace, name }));
    if (!live) return true;
    const { finalizers = [], deletionTimestamp, resourceVersion } = live.metadata;
    if (!deletionTimestamp) {
      if (finalizers.includes(finalizer)) return true;
      await write(live, { metadata: { resourceVersion, finalizers: [...finalizers, finalizer] } });
      cloud.set(name, Infinity);
      await write(live, { status: played.readyStatus(thing) }, 'status');
      return true;
    }
    const before: { type: string; status: string; reason?: string }[] = Object(live.status).conditions ?? [];
    const done =
      thing.retained ||
      (await played.cleanUp({
        thing,
        attempt,
        exists: () => cloud.get(name) > Date.now(),
        hasCredentials: async () =>
          Boolean(await real.read(client, credentialsIn(thing.ownCredentials ? thing.namespace : home))),
        deleteThing: ({ wait }) => deleteThing(thing, wait),
        warn: (reason) => real.apply(client, warningAbout(live, reason)).catch(() => undefined),
        setConditions(...changed: typeof before) {
          const wordsOf = ({ type, status, reason }: (typeof before)[number]) => `${type} ${status} ${reason}`;
          const fresh = changed.filter((each) => !before.map(wordsOf).includes(wordsOf(each)));
          const conditions = [...before.filter(({ type }) => !fresh.some((each) => each.type === type)), ...fresh];
          return fresh.length > 0 ? write(live, { status: { conditions } }, 'status') : Promise.resolve();
        },
      }));
    if (done) await write(live, { metadata: { finalizers: finalizers.filter((each) => each !== finalizer) } });
    return done;
  }

  async function work(thing: Thing, deleting: boolean, signal: AbortSignal) {
    // A slow operator has a backlog, as well as a slow cloud.
    if (deleting && thing.health === 'slow') await pause(random.between(2000, 6000), signal);
    for (let attempt = 0; !signal.aborted; attempt++) {
      const done = await reconcile(thing, attempt).catch((error) => classify(error).errorClass === 'Gone');
      if (done) return;
      await pause(RETRY_MS, signal);
    }
  }

  async function watch(signal: AbortSignal) {
    const seenDeleting = new Set<string>();
    const see = ({ metadata: { name, finalizers = [], deletionTimestamp } }: KubeObject) => {
      if (deletionTimestamp ? seenDeleting.has(name) : finalizers.includes(finalizer)) return;
      if (deletionTimestamp) seenDeleting.add(name);
      void work(things.get(name), Boolean(deletionTimestamp), signal);
    };
    while (!signal.aborted)
      await listAndWatch(
        client,
        resource,
        { signal, relistMs: 600_000 },
        { page: (page) => page.forEach(see), listed: () => undefined, changed: (event) => see(event.object) },
      ).catch(() => pause(RETRY_MS, signal));
  }

  let life = childController();
  sandbox.defer(() => life.abort());
  return {
    title: played.title,
    finalizer,
    user: `system:serviceaccount:${home}:${account}`,
    async create(thing) {
      things.set(thing.name, thing);
      const { annotations, spec } = played.fields(thing);
      const manifest = object(
        apiVersion,
        kind,
        { namespace: thing.namespace, name: thing.name, annotations },
        { spec },
      );
      await sandbox.apply(manifest);
      await eventually(async () => expect((await sandbox.read(manifest)).status).toBeDefined());
      return manifest;
    },
    isLeft: async ({ name }) => cloud.get(name) === Infinity,
    heal: async ({ name }) => void healed.add(name),
    async setRunning(running) {
      life.abort();
      if (running) void watch((life = childController()).signal);
      await sandbox.apply(workload(home, account, { account, ready: Number(running) }));
    },
  };
}
