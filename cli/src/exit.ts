import { pause } from '@tenure/async';
import { messageOf } from '@tenure/errors';
import { printable } from '@tenure/text';

export const COULD_NOT_RUN = 2;

/** How long a service waits for the last lines of its log to be read. */
const LAST_LINES_MS = 500;

let outputIsLog = false;
let failed = false;

/** Ends the process once its output is written, without waiting for a socket or an exporter that lingers. */
export async function exit(code = process.exitCode): Promise<never> {
  const written = Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))),
  );
  await (outputIsLog ? Promise.race([written, pause(LAST_LINES_MS)]) : written);
  process.exit(code);
}

/** Says why in one line, and only for the first failure: standard error may be the very thing that fails. */
export function fail(error: unknown): void {
  if (failed) return;
  failed = true;
  process.stderr.write(`tenure: ${printable(messageOf(error))}\n`);
  if (process.env.TENURE_DEBUG) console.error(error);
  void exit(COULD_NOT_RUN);
}

/** A reader of a report that has seen enough, such as `head`, is no error. */
export function onOutputError(error: NodeJS.ErrnoException): void {
  if (outputIsLog) return;
  if (error.code === 'EPIPE') process.exit();
  fail(error);
}

/** From now on standard output is a service's log, which deals with its own failures and must not hold up an exit. */
export function useOutputAsLog(): void {
  outputIsLog = true;
}

/** Resolves at the first signal to stop. Later ones are ignored: npm passes on the Ctrl-C that the terminal also sends. */
export function interrupted(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => resolve(signal));
  });
}
