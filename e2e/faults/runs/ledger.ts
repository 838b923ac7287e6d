import { rm } from 'node:fs/promises';
import { eventually } from '../../support/waiting';
import type { Oracle } from '../oracle/oracle';
import { endBucket, makeBucket } from '../workload/buckets';
import type { Fate } from '../world/ledger';
import type { World } from '../world/world';

const PATIENCE_MS = 60_000;

const makeBuckets = (world: World, prefix: string, fates: Fate[]) =>
  Promise.all(
    fates.map((fate, index) => makeBucket(world, `${prefix}-${index}`, fate, AbortSignal.timeout(PATIENCE_MS))),
  );

/** Call it once Tenure has converged. No fault hides these deletions, so the clean ones may have no entry of any kind. */
export async function deleteInCalm(world: World, oracle: Oracle) {
  const buckets = await makeBuckets(world, 'calm', ['cleaned', 'cleaned', 'retained', 'stripped', 'stripped first']);
  oracle.leaks.calm = true;
  for (const bucket of buckets) await endBucket(world, bucket);
  await world.history.until(() => !world.history.all('buckets').some(({ metadata }) => /^calm/.test(metadata.name)));
  await oracle.converge({ quietMs: 0, figure: 'calmS' });
}

/** One leak is recorded, and another happens while Tenure is down. NATS then loses everything. */
export async function leakWhileDown(world: World, oracle: Oracle) {
  const [seen, unseen] = await makeBuckets(world, 'outage', ['stripped', 'stripped']);
  await endBucket(world, seen);
  await eventually(() => oracle.leaks.openNames().includes(seen.metadata.name), { timeout: PATIENCE_MS });
  await Promise.all(world.fleet.members.map(({ process }) => process.stop()));
  await endBucket(world, unseen);
  for (const node of world.bus.nodes) {
    await node.kill();
    await rm(node.storeDir, { recursive: true, force: true });
    await node.start();
  }
  await world.bus.answering();
  await world.startTenure();
}
