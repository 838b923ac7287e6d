import { statSync } from 'node:fs';
import { relative } from 'node:path';
import Sequencer from '@jest/test-sequencer';

/** These specs take long, and spend most of that time waiting. */
const WAITING = [
  'commands/run',
  'services/temporal-limits',
  'services/watcher',
  'services/tenants',
  'commands/doctor',
  'diagnosis/stuck-everywhere',
].map((name) => `e2e/${name}.spec.ts`);

/** This spec is short, but keeps a processor busy throughout. It must not be what the run ends on. */
const BUSY = 'e2e/contract/contract.spec.ts';

const nameOf = ({ path, context }) => relative(context.config.rootDir, path);
const isEndToEnd = (test) => nameOf(test).startsWith('e2e/');
const sizeOf = (test) => (nameOf(test) === BUSY ? Infinity : statSync(test.path).size);

/**
 * Orders the specs so that the processors are neither idle nor swamped. End-to-end specs go first, the largest ahead,
 * with a waiting one in every third place. The unit specs fill the gaps at the end.
 */
export default class extends Sequencer {
  sort(tests) {
    const waiting = WAITING.flatMap((name) => tests.filter((test) => nameOf(test) === name));
    const order = tests
      .filter((test) => !waiting.includes(test))
      .sort((a, b) => isEndToEnd(b) - isEndToEnd(a) || sizeOf(b) - sizeOf(a));
    waiting.forEach((test, index) => order.splice(3 * index, 0, test));
    return order;
  }
}
