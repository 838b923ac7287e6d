import { pause } from '@tenure/async';
import { remove, type Child } from '@tenure/sandbox';
import { capsuleVersion, installCapsule, WEBHOOK_CONFIGURATIONS } from '../support/capsule';
import { eventually } from '../support/waiting';
import type { Rig } from './rig';

export const hasCapsule = Boolean(process.env.TENURE_TEST_CAPSULE);

/** What each way of running Capsule adds to its chart's arguments. */
const WAYS = {
  default: [],
  unlimited: ['--client-connection-qps=100000', '--client-connection-burst=100000', '--workers=8'],
};
export type Way = keyof typeof WAYS;

export const capsuleName = (way: Way) => `Capsule ${capsuleVersion()}, ${way}`;

const BUSY = /^(?:workqueue_depth|controller_runtime_active_workers)\{.*\} [1-9]/m;

/**
 * Installs the real Capsule and lets it reconcile the Tenants that are there, so that every contender reads the same
 * objects. The controller manager must be running, because Capsule's roles are aggregated.
 */
export async function stageCapsule({ cluster }: Rig) {
  if (capsuleVersion() !== '0.14.0') throw new Error('the benchmark needs Capsule 0.14.0: 0.13 labels other volumes');
  const { newProcess, metrics } = await installCapsule(cluster);

  async function isIdleForASecond() {
    for (let look = 0; look < 10; look++, await pause(100)) if (BUSY.test(await metrics())) return false;
    return true;
  }

  const start = (way: Way) => newProcess(WAYS[way]).start();

  /** Resolves once it has done its work of starting, so that none of that counts against it. */
  async function settle(way: Way) {
    const child = await start(way);
    await eventually(isIdleForASecond, { timeout: 180_000 });
    return child;
  }

  /** Its webhooks go too, or they would refuse or delay the other contenders' requests. */
  async function stop(child: Child) {
    await child.kill();
    for (const configuration of WEBHOOK_CONFIGURATIONS) await remove(cluster.client, configuration);
  }

  await stop(await settle('unlimited'));
  return { start, settle, stop };
}
