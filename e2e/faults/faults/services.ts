import { pause } from '@tenure/async';
import type { ProxiedRequest } from '../../support/proxy';
import type { Rule } from '../world/fleet';
import { isLedgerWrite } from '../world/ledger';
import { AMBUSH_MS, type Fault, type Strike } from './fault';

const PAST_THE_LEASE_MS = 12_500;

/** Kills the first process that sends such a request. It is frozen first, so it never hears the answer. */
async function ambush(
  { world: { fleet, history }, ms }: Strike,
  isPrey: (request: ProxiedRequest) => boolean,
  passOn: boolean,
) {
  let killing: Promise<unknown> | undefined;
  const rule: Rule = (request, sender) => {
    if (killing || sender.busy || request.method !== 'PATCH' || !isPrey(request)) return undefined;
    killing = fleet.take(sender, async (process) => {
      process.freeze();
      await pause(300);
      await process.kill();
      await pause(ms / 2);
      await process.start();
    });
    return passOn ? undefined : 'hang';
  };
  await fleet.intercepting(rule, () => history.until(() => killing, AbortSignal.timeout(AMBUSH_MS)));
  await killing;
  return killing !== undefined;
}

export const SERVICE_FAULTS = {
  kill: ({ world: { fleet }, random, ms }) =>
    fleet.take(random.percent(60) ? fleet.leader() : random.pick(fleet.members), async (process) => {
      await process.kill();
      await pause(ms);
      await process.start();
    }),

  'kill-before-release': (strike) =>
    ambush(
      strike,
      ({ path }) => {
        const [, plural, name] = /\/(temporalnamespaces|temporalschedules)\/([^/]+)$/.exec(path) ?? [];
        const { metadata, spec } =
          (plural && strike.world.history.get(plural as 'temporalschedules', `temporal/${name}`)) ?? {};
        const destroyed =
          spec?.allowDeletion &&
          !['twinned', 'guarded'].includes(name) &&
          !metadata.annotations?.['temporal.io/force-delete'];
        return Boolean(destroyed && metadata.deletionTimestamp);
      },
      false,
    ),

  'kill-before-ack': (strike) => ambush(strike, ({ path }) => !/\/(leases|configmaps)\//.test(path), true),

  freeze: ({ world: { fleet } }) =>
    fleet.take(fleet.leader(), async (process) => {
      process.freeze();
      await pause(PAST_THE_LEASE_MS);
      process.thaw();
    }),

  /** A run with this fault starts in observe mode. */
  async rollout({ world, oracle, random, ms }) {
    const [early] = world.writes().filter((write) => !isLedgerWrite(write));
    if (early) oracle.accuse('wrote-while-observing', `${early.verb} ${early.requestURI}`);
    for (const member of random.shuffle(world.fleet.members)) {
      await world.fleet.take(member, async (process) => {
        // Another fault may just have started it, and Node handles no signal until it has loaded the program.
        await process.until(() => process.get('/healthz'));
        await process.stop();
        await world.fleet.launch(member, { mode: 'enforce' });
        await pause(ms / 2);
      });
    }
  },
} satisfies Record<string, Fault>;
