import { pause } from '@tenure/async';
import pLimit from 'p-limit';
import type { Fault } from './fault';

const oneAtATime = pLimit(1);

export const TEMPORAL_FAULTS = {
  'temporal-down': ({ world: { temporal }, ms }) =>
    oneAtATime(async () => {
      await temporal.server.kill();
      await pause(ms);
      await temporal.server.start();
    }),

  'temporal-frozen': ({ world: { temporal }, ms }) =>
    oneAtATime(async () => {
      temporal.server.freeze();
      await pause(2 * ms);
      temporal.server.thaw();
    }),

  async 'temporal-slow'({ world: { temporal }, random, ms }) {
    temporal.delayMs = random.between(300, 3000);
    await pause(2 * ms);
    temporal.delayMs = 0;
  },
} satisfies Record<string, Fault>;
