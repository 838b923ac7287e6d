import { join } from 'node:path';
import Sequencer from '@jest/test-sequencer';

const isEndToEnd = ({ path, context }) => path.startsWith(join(context.config.rootDir, 'e2e/'));

/** With no earlier timings Jest goes by file size, and would end on a small spec that takes long. Unit specs go last. */
export default class extends Sequencer {
  sort(tests) {
    return super.sort(tests).toSorted((a, b) => isEndToEnd(b) - isEndToEnd(a));
  }
}
