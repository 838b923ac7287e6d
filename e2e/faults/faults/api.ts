import { pause } from '@tenure/async';
import type { ProxiedRequest } from '../../support/proxy';
import type { Rule } from '../world/fleet';
import { ALL_RIGHTS } from '../world/world';
import { AMBUSH_MS, type Fault, type Strike } from './fault';

const EXPIRED = {
  kind: 'Status',
  apiVersion: 'v1',
  status: 'Failure',
  reason: 'Expired',
  code: 410,
  message: 'too old resource version',
};
const CHURNING = ['namespaces', 'namespaces', 'tenants', 'persistentvolumes', 'secrets', 'temporalnamespaces'];

const resetWatches = ({ world }: Strike) => world.fleet.watches().forEach((watch) => watch.reset());

/** Applies `rule` for the fault's time, counted from the first request that it spoils. */
async function spoil({ world, ms }: Strike, rule: Rule, atStart?: () => void) {
  let struck = false;
  const noting: Rule = async (request, sender) => {
    const fault = await rule(request, sender);
    struck ||= fault !== undefined;
    return fault;
  };
  await world.fleet.intercepting(noting, async () => {
    atStart?.();
    await world.history.until(() => struck, AbortSignal.timeout(AMBUSH_MS));
    await pause(ms);
  });
  return struck;
}

/** The watcher has no watch while another fault keeps NATS down. Three nodes can take a minute to form a cluster again. */
const WATCHER_BACK_MS = 150_000;

async function openWatches({ world }: Strike, wanted: (watch: ProxiedRequest) => boolean) {
  const open = () => world.fleet.watches().filter(wanted);
  await world.history.until(() => open().length > 0, AbortSignal.timeout(WATCHER_BACK_MS));
  return open();
}

export const API_FAULTS = {
  'api-restart': async ({ world }) => void (await world.cluster.apiServer.restart()),

  'api-429': (strike) =>
    spoil(strike, () =>
      strike.random.percent(60)
        ? { status: 429, headers: { 'retry-after': strike.random.pick(['1', '2']) } }
        : undefined,
    ),

  'api-5xx': (strike) =>
    spoil(
      strike,
      () => (strike.random.percent(60) ? { status: strike.random.pick([500, 502, 503, 504]) } : undefined),
      () => resetWatches(strike),
    ),

  'api-resets': (strike) =>
    spoil(
      strike,
      () => (strike.random.percent(50) ? 'reset' : undefined),
      () => resetWatches(strike),
    ),

  /** It begins with a repair. Otherwise it could spend all its time on the Lease and the ledger. */
  'reply-lost'(strike) {
    let begun = false;
    return spoil(strike, ({ method, path }) => {
      begun ||= method === 'PATCH' && !/\/(leases|configmaps)\//.test(path);
      return begun && method !== 'GET' ? 'lose-reply' : undefined;
    });
  },

  /** The connection stays open, and never says another word. */
  async 'watch-silent'(strike) {
    const plural = strike.random.pick(CHURNING);
    const watches = await openWatches(strike, ({ path }) => path.endsWith(`/${plural}`));
    for (const watch of watches) watch.stall();
    return watches.length > 0;
  },

  /** For long enough that a namespace can go and come back under another Tenant meanwhile. */
  async 'watch-lag'(strike) {
    const plural = strike.random.pick(CHURNING);
    const lags = ({ watch, path }: ProxiedRequest) => watch && path.endsWith(`/${plural}`);
    const stalled = await openWatches(strike, lags);
    for (const watch of stalled) watch.stall();
    const stallNew: Rule = (request) => void (lags(request) && (request.stall(), stalled.push(request)));
    await strike.world.fleet.intercepting(stallNew, () => pause(6000 + strike.ms));
    for (const watch of stalled) watch.resume();
    return stalled.length > 0;
  },

  'watch-410': (strike) =>
    spoil(
      strike,
      ({ watch }) =>
        watch ? { status: 200, body: `${JSON.stringify({ type: 'ERROR', object: EXPIRED })}\n` } : undefined,
      () => resetWatches(strike),
    ),

  /** A watch that is open outlives its right, so those are broken. */
  async 'rights-revoked'(strike) {
    const { world, ms } = strike;
    await world.persist(() => world.account.grant([]));
    resetWatches(strike);
    await pause(ms);
    await world.persist(() => world.account.grant(ALL_RIGHTS));
  },

  /** The old token is refused from now on, a moment before the new one is in its file. */
  async 'token-rotated'(strike) {
    const { world, ms } = strike;
    const fresh = await world.persist(() => world.cluster.tokenFor(world.account.namespace, world.account.name));
    const refuseOld: Rule = ({ headers }) =>
      headers.authorization === `Bearer ${fresh}` ? undefined : { status: 401 };
    void world.fleet.intercepting(refuseOld, () => new Promise(() => undefined));
    resetWatches(strike);
    await pause(ms / 4);
    world.giveToken(fresh);
  },
} satisfies Record<string, Fault>;
