import { cp, rm } from 'node:fs/promises';
import { pause } from '@tenure/async';
import { volume, type Nats } from '@tenure/sandbox';
import pLimit from 'p-limit';
import { eventually } from '../../support/waiting';
import { seconds } from '../oracle/oracle';
import { labelOf } from '../world/fields';
import { STEADY_NAMESPACE } from '../workload/tenancy';
import { FOR_NATS, type Fault, type Strike } from './fault';

const RESUME_MS = 10_000;
/** Longer than a client waits for its pings. */
const FREEZE_MS = 9000;

const oneAtATime = pLimit(1);
const each = ({ world }: Strike, act: (node: Nats) => unknown) => Promise.all(world.bus.nodes.map(act));
const wipe = ({ storeDir }: Nats) => rm(storeDir, { recursive: true, force: true });

async function outage(strike: Strike, end: 'stop' | 'kill', meanwhile: (node: Nats) => unknown = () => undefined) {
  await each(strike, (node) => node[end]());
  strike.oracle.searchForCredentials('a stream', strike.world.bus.stored());
  await each(strike, meanwhile);
  await pause(strike.ms / 2);
  await each(strike, (node) => node.start());
  await strike.world.bus.answering();
}

const faults = {
  'nats-restart': (strike) => outage(strike, 'stop'),
  'nats-kill': (strike) => outage(strike, 'kill'),

  async 'nats-freeze'(strike) {
    await each(strike, (node) => node.freeze());
    await pause(strike.random.pick([strike.ms, FREEZE_MS]));
    await each(strike, (node) => node.thaw());
  },

  /** It strikes alone, so that the time until the next repair is its own doing. */
  async 'nats-empty'(strike) {
    const { world, oracle } = strike;
    await world.fleet.ready();
    await outage(strike, 'kill', wipe);
    const start = Date.now();
    await world.create(volume('canary', { claim: { namespace: STEADY_NAMESPACE, name: 'canary' } }));
    await world.history.until(
      () => labelOf(world.history.get('persistentvolumes', 'canary')),
      AbortSignal.timeout(3 * RESUME_MS),
    );
    oracle.figures.resumedS = seconds(Date.now() - start);
    if (Date.now() - start > RESUME_MS)
      oracle.accuse('slow-to-resume', `a new volume waited ${oracle.figures.resumedS} s after an empty NATS returned`);
  },

  'nats-empty-amid-others': (strike) => outage(strike, 'kill', wipe),

  async 'nats-purge'({ world: { bus }, random }) {
    const names = random.pick([['tenure_events'], ['tenure_state'], ['tenure_events', 'tenure_state']]);
    for (const name of names) await eventually(() => bus.visit(({ streams }) => streams.purge(name)), FOR_NATS);
  },

  async 'nats-old-store'(strike) {
    await each(strike, (node) => node.freeze());
    await pause(100);
    await each(strike, ({ storeDir }) => cp(storeDir, `${storeDir}.old`, { recursive: true }));
    await each(strike, (node) => node.thaw());
    await pause(2000 + strike.ms);
    await outage(strike, 'kill', async (node) => {
      await wipe(node);
      await cp(`${node.storeDir}.old`, node.storeDir, { recursive: true });
    });
  },

  /** A run with this fault has three nodes. */
  async 'nats-leader-loss'({ world: { bus }, ms }) {
    const leader = await eventually(
      async () => /\d$/.exec((await bus.visit(({ streams }) => streams.info('tenure_events'))).cluster.leader)[0],
      FOR_NATS,
    );
    await bus.nodes[leader].kill();
    await pause(4000 + ms);
    await bus.nodes[leader].start();
  },
} satisfies Record<string, Fault>;

export const NATS_FAULTS = Object.fromEntries(
  Object.entries(faults).map(([name, fault]) => [name, (strike: Strike) => oneAtATime(fault, strike)]),
) as typeof faults;
