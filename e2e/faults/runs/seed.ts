import { pause } from '@tenure/async';
import { FAULTS, scheduleOf } from '../faults/schedule';
import { Random } from '../random';
import { stockBuckets } from '../workload/buckets';
import { setScene, startWorkload } from '../workload/workload';
import { layOut } from '../world/fleet';
import { deleteInCalm } from './ledger';
import type { Run } from './run';

/** One seed in five must be quiet for this long, which would show a write that comes with every resync or retry. */
const PAST_A_SWEEP_MS = 60_000;

/** The seed decides every choice. It cannot decide how the processes interleave, so a failure may need several tries. */
export async function runSeed(run: Run, seed: number) {
  const random = new Random(`seed ${seed}`);
  const phases = scheduleOf(seed);
  const has = (fault: string) => phases.flat().some(({ name }) => name === fault);
  const role = random.percent(40) ? 'standalone' : 'companion';
  const layout = layOut(random);
  run.note(`role ${role}; processes: ${layout.join(' | ')}`);
  for (const phase of phases)
    run.note(`plan: ${phase.map(({ name, atMs, ms }) => `${name} at ${atMs} for ${ms} ms`).join(', ')}`);

  const { world, oracle } = await run.open({ layout, role, clusteredBus: has('nats-leader-loss') });
  await setScene(world);
  await world.startTenure({ mode: has('rollout') ? 'observe' : 'enforce' });
  await stockBuckets(world, random.fork('stock'), 40, AbortSignal.timeout(60_000));
  const stopWorkload = startWorkload(world, random);
  for (const phase of phases) {
    // The phases before the last are timed, and another run's start would take the processor from them.
    if (phase === phases.at(-1)) run.started();
    const strikes = phase.map(async ({ name, atMs, ms }) => {
      await pause(atMs);
      run.note(`${name} begins`);
      const struck = (await FAULTS[name]({ world, oracle, random: random.fork(name), ms })) !== false;
      run.note(`${name} ${struck ? 'ends' : 'found nothing to strike'}`);
      if (struck) run.struck.push(name);
    });
    await Promise.all(strikes);
  }
  const lastFaultAt = Date.now();
  await stopWorkload();
  run.note('the workload has stopped');
  await oracle.converge({ since: lastFaultAt, ...(seed % 5 === 1 && { quietMs: PAST_A_SWEEP_MS }) });
  if (oracle.violations.length === 0) await deleteInCalm(world, oracle);
  await oracle.conclude();
  if (world.spans.spans.length === 0) oracle.accuse('oracle-blind', 'no span arrived, so none was searched');
}
