// The ways in which people delete things. Each case is one namespace, whose objects all have the same health.
import { pause } from '@tenure/async';
import { classify } from '@tenure/errors';
import type { Random } from '../../faults/random';
import { eventually, namespace, tenant, uniqueName, type Manifest, type Sandbox } from '../../support';
import { pod } from '../../support/stuck';
import type { Health, Operator, Thing } from './operator';

export interface Item {
  operator: Operator;
  thing: Thing;
  object: Manifest;
}

export interface Case {
  sandbox: Sandbox;
  random: Random;
  /** The name of its namespace, and of its Tenant if it has one. */
  name: string;
  items: Item[];
  /** Heals the cloud, or starts the operators again once the other cases have ended. */
  recover(): Promise<unknown>;
}

export interface Way {
  inTenant?: boolean;
  withPod?: boolean;
  /** Default: all four. */
  healths?: Health[];
  run(test: Case): Promise<unknown>;
}

/** How long a person looks at a deletion before they step in. */
const PATIENCE_MS = 25_000;

function unlessGone(error: unknown) {
  if (classify(error).errorClass !== 'Gone') throw error;
}

const forEach = ({ items }: Case, act: (object: Manifest) => Promise<unknown>) =>
  Promise.all(items.map(({ object }) => act(object).catch(unlessGone)));
const deleteObjects = (test: Case) => forEach(test, (object) => test.sandbox.remove(object));
const strip = ({ sandbox }: Case, object: Manifest) => sandbox.patch(object, { metadata: { finalizers: null } });
/** Two kubectl commands in a script are about this far apart. */
const nextCommand = ({ random }: Case) => pause(random.between(50, 300));

export async function remaining({ sandbox, items }: Case) {
  const live = await Promise.all(items.map(({ object }) => sandbox.read(object)));
  return items.filter((_, index) => live[index]);
}

async function afterPatience(test: Case, stepIn: () => Promise<unknown>) {
  await pause(PATIENCE_MS);
  if ((await remaining(test)).length > 0) await stepIn();
}

/** Plays the kubelet: the Pod takes a few seconds to stop. */
async function stopPod({ sandbox, name, random }: Case) {
  const worker = pod(name, 'worker');
  for (let live; (live = await sandbox.read(worker)) && !live.metadata.deletionTimestamp;) await pause(500);
  await pause(random.between(500, 8000));
  await sandbox.remove(worker, { gracePeriodSeconds: 0 }).catch(unlessGone);
}

/** Capsule 0.14 strips only when something else happens in the Tenant. */
async function keepTenantBusy(test: Case) {
  for (let round = 0; round < 10; round++) {
    await pause(test.random.between(4000, 12_000));
    if ((await remaining(test)).length === 0) return;
    await test.sandbox.patch(tenant(test.name), { metadata: { annotations: { changed: uniqueName() } } });
  }
}

const namespaceWay = (inTenant: boolean, withPod: boolean): Way => ({
  inTenant,
  withPod,
  async run(test) {
    await test.sandbox.remove(namespace(test.name));
    await Promise.all([
      withPod && stopPod(test),
      inTenant
        ? keepTenantBusy(test)
        : pause(withPod ? 13_000 : 5000).then(() =>
            afterPatience(test, () => forEach(test, (each) => strip(test, each))),
          ),
    ]);
  },
});

async function release({ sandbox, name }: Case, items: Item[]) {
  for (const finalizer of new Set(items.map(({ operator }) => operator.finalizer))) {
    const own = items.filter(({ operator }) => operator.finalizer === finalizer);
    const objects = own.map(
      ({ object }) => `${object.kind}.${object.apiVersion.split('/')[0]}/${object.metadata.name}`,
    );
    const flags = ['-n', name, '--finalizer', finalizer, '--state', 'Running,NotReady,Unknown', '--yes'];
    const result = await sandbox.cli(['release', ...objects, ...flags], { env: { TENURE_STUCK_AFTER: '0' } });
    if (result.code !== 0) throw new Error(`release ended with ${result.code}: ${result.stdout}${result.stderr}`);
  }
}

export const WAYS: Record<string, Way> = {
  'the object': {
    run: (test) => deleteObjects(test).then(() => afterPatience(test, test.recover)),
  },
  'the object, then a patch after 25 s': {
    healths: ['failing', 'stopped'],
    run: (test) =>
      deleteObjects(test).then(() => afterPatience(test, () => forEach(test, (each) => strip(test, each)))),
  },
  'the object, then a patch at once': {
    run: (test) =>
      forEach(test, async (object) => {
        await test.sandbox.remove(object);
        await nextCommand(test);
        await strip(test, object);
      }),
  },
  'a patch, then the object': {
    async run(test) {
      await forEach(test, async (object) => {
        await strip(test, object);
        await nextCommand(test);
        await test.sandbox.remove(object);
      });
      // A running operator usually puts its finalizer back in between.
      await afterPatience(test, test.recover);
    },
  },
  'tenure release': {
    healths: ['failing', 'stopped'],
    async run(test) {
      await deleteObjects(test);
      await pause(test.random.between(3000, 10_000));
      // It refuses an object whose operator has just written to it.
      await eventually(async () => release(test, await remaining(test)));
    },
  },
  'tenure teardown': {
    inTenant: true,
    healths: ['healthy', 'slow'],
    async run({ sandbox, name }) {
      // The real provider's objects deploy to another namespace, which counts as breakage.
      const result = await sandbox.cli(['teardown', name, '--yes', '--allow-breakage', '--timeout', '90s']);
      if (result.code !== 0) throw new Error(`teardown ended with ${result.code}: ${result.stdout}${result.stderr}`);
    },
  },
  'a namespace, and a patch if it sticks': namespaceWay(false, false),
  'the same, with a Pod': namespaceWay(false, true),
  "a Tenant's namespace": namespaceWay(true, false),
  "a Tenant's namespace, with a Pod": namespaceWay(true, true),
  'the Tenant': { inTenant: true, run: ({ sandbox, name }) => sandbox.remove(tenant(name)) },
};
