import type { Child } from '@tenure/sandbox';

const watched: { test: string | undefined; children: () => Child[] }[] = [];
const LINES = Number(process.env.TENURE_TEST_LOG_LINES ?? 15);

/** Adds the end of these processes' logs to the failure of the test that calls this or, from a hook, of any test. */
export function showOnFailure(children: () => Child[]) {
  watched.push({ test: globalThis.expect?.getState().currentConcurrentTestName?.(), children });
}

// Called by environment.mjs, because only a Jest environment is told that a test has failed.
globalThis.logsOfFailedTest = (name: string) =>
  watched
    .filter(({ test }) => test === undefined || test.endsWith(name))
    .flatMap(({ children }) => children())
    .map(
      (child) =>
        `--- ${child.name}${child.exit ? ` (ended: ${child.exit.signal ?? child.exit.code})` : ''}\n${child.log.tail(LINES)}`,
    )
    .join('\n');
