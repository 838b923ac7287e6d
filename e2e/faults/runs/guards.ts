import { clusterSecret, namespace, SERVICES, volume } from '@tenure/sandbox';
import { eventually } from '../../support/waiting';
import { forgeVolumes } from '../faults/messages';
import { labelOf, listOf, OWNERS_LIST, spacesOf } from '../world/fields';
import { makeNamespace } from '../workload/temporal';
import { delayOperator } from '../workload/temporal-operator';
import { STEADY_NAMESPACE, TENANTS } from '../workload/tenancy';
import { setScene } from '../workload/workload';
import type { Rule } from '../world/fleet';
import type { World } from '../world/world';
import { leakWhileDown } from './ledger';
import type { Run } from './run';

const PATIENCE = { timeout: 60_000 };

async function join(world: World, name: string, tenant: string) {
  const { metadata } = await world.create(namespace(name, { tenant: world.history.get('tenants', tenant) }));
  const streamed = async () =>
    (await world.bus.latest('events', `namespace.object.${name}`))[0].string().includes(metadata.uid);
  await eventually(streamed, PATIENCE);
}

async function removeWholly(world: World, name: string) {
  await world.remove(namespace(name));
  await world.history.until(() => !world.history.get('namespaces', name));
}

const reserve = (world: World, name: string, home: string) =>
  world.create(volume(name, { claim: { namespace: home, name } }));
const labelled = (world: World, name: string) =>
  eventually(() => Boolean(labelOf(world.history.get('persistentvolumes', name))), PATIENCE);

/** For each guard: a trap that only it avoids, and what the oracle must say when it is taken out. */
export const TRAPS = {
  /** While the watch of namespaces lags, a name passes to another Tenant, and Argo CD is given a new namespace. */
  'live-read': {
    harms: [/^wrong-label: volume second-owner/, /^live-entry-pruned: live namespace unseen/],
    async spring(world: World) {
      await join(world, 'reused', TENANTS[0]);
      const stalled = world.fleet.watches().filter(({ path }) => path.endsWith('/namespaces'));
      for (const watch of stalled) watch.stall();
      await removeWholly(world, 'reused');
      await world.create(namespace('reused', { tenant: world.history.get('tenants', TENANTS[1]) }));
      await reserve(world, 'second-owner', 'reused');
      await labelled(world, 'second-owner');

      await world.create(namespace('unseen'));
      const namespaces = [STEADY_NAMESPACE, 'unseen', 'absent'];
      const annotations = { [OWNERS_LIST]: namespaces.join(), 'tenure.dev/prune': 'missing' };
      await world.create(clusterSecret('argocd', 'lagging', { namespaces, annotations }));
      await eventually(() => !listOf(world.history.get('secrets', 'argocd/lagging')).includes('absent'), PATIENCE);
      for (const watch of stalled) watch.resume();
    },
  },

  /** The volume is reserved for another Tenant while its label is on the way. */
  'resource-version': {
    harms: [/^wrong-label: volume reassigned/],
    async spring(world: World) {
      await join(world, 'first', TENANTS[0]);
      await join(world, 'second', TENANTS[1]);
      const overtake: Rule = async ({ method, path }) => {
        if (method === 'PATCH' && path.endsWith('/reassigned'))
          await world.patch(volume('reassigned'), { spec: { claimRef: { namespace: 'second' } } });
      };
      await world.fleet.intercepting(overtake, async () => {
        await reserve(world, 'reassigned', 'first');
        await labelled(world, 'reassigned');
      });
    },
  },

  /** A message says that a labelled volume has no label, and is claimed from another Tenant's namespace. */
  premise: {
    harms: [/^wrong-label: volume forged/],
    async spring(world: World) {
      await join(world, 'victim', TENANTS[1]);
      await reserve(world, 'forged', 'victim');
      await labelled(world, 'forged');
      const stored = async () => (await world.bus.latest('events', 'persistentvolume.object.forged'))[0].string();
      await eventually(async () => (await stored()).includes('tenantLabel'), PATIENCE);
      await eventually(() => world.history.get('persistentvolumes', 'forged').status.phase === 'Available', PATIENCE);
      const writes = () => world.writes().filter(({ objectRef }) => objectRef.name === 'forged').length;
      const before = writes();
      await forgeVolumes(world, STEADY_NAMESPACE);
      await eventually(() => writes() > before, PATIENCE);
    },
  },

  /** A TemporalNamespace is deleted on a Ready cluster, whose operator is a few seconds late. */
  'operator-first': {
    harms: [/^operator-overtaken: .*healthy-late/],
    async spring(world: World) {
      const object = await makeNamespace(world, 'temporal', 'healthy-late', { cluster: 'healthy' });
      await delayOperator(async () => {
        await world.remove(object);
        await world.history.until(
          () => !world.history.get('temporalnamespaces', 'temporal/healthy-late'),
          AbortSignal.timeout(5000),
        );
      });
      await eventually(async () => !(await world.read(object)), PATIENCE);
    },
  },

  /** A namespace goes while no watcher runs. */
  'stream-comparison': {
    harms: [/^not-converged: .* but lists \[missed,/],
    async spring(world: World) {
      await join(world, 'missed', TENANTS[0]);
      await world.history.until(() => spacesOf(world.history.get('tenants', TENANTS[0])).includes('missed'));
      await Promise.all(world.fleet.members.map(({ process }) => process.stop()));
      await removeWholly(world, 'missed');
      await world.startTenure();
    },
  },
};

async function springTraps(run: Run, build: string, guards: string[]) {
  const { world, oracle } = await run.open({
    build,
    layout: [[...SERVICES]],
    temporal: guards.includes('operator-first'),
  });
  await setScene(world);
  await world.startTenure();
  run.started();
  for (const guard of guards) await TRAPS[guard].spring(world);
  if (build === 'whole') await leakWhileDown(world, oracle);
  // Once harm is done there is no right state to wait for.
  if (oracle.violations.length === 0) await oracle.converge();
  await oracle.conclude();
  return oracle;
}

/** The control: the shipped code walks past every trap. */
export const runWithGuards = async (run: Run) => void (await springTraps(run, 'whole', Object.keys(TRAPS)));

/** Passes only if the oracle sees the harm. */
export async function runWithoutGuard(run: Run, guard: string) {
  const oracle = await springTraps(run, guard, [guard]);
  const seen = oracle.violations.splice(0).map(({ rule, what }) => `${rule}: ${what}`);
  return TRAPS[guard].harms.map((harm: RegExp) => {
    const caught = seen.find((each) => harm.test(each));
    if (!caught) oracle.accuse('oracle-blind', `without the ${guard} guard, it saw nothing like ${harm}`);
    return `caught: ${caught ?? 'nothing'}`;
  });
}
