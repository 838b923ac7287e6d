import { inspect } from 'node:util';
import { pause } from '@tenure/async';
import { classify, isBug } from '@tenure/errors';
import { printable, quote } from '@tenure/text';

export const COULD_NOT_RUN = 2;

/** How long a service waits for the last lines of its log to be read. */
const LAST_LINES_MS = 500;
const LONGEST_DETAILS = 20_000;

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

/** Prints one line, and for a bug its stack. Only the first failure is printed, because standard error may be what fails. */
export function fail(error: unknown): void {
  if (failed) return;
  failed = true;
  const { message, cause } = classify(error);
  process.stderr.write(`tenure: ${printable(message)}\n`);
  const details = process.env.TENURE_DEBUG ? inspect(error) : isBug(error) ? (cause as Error).stack : undefined;
  if (details) console.error(quote(details, LONGEST_DETAILS).split('\n').map(printable).join('\n'));
  void exit(COULD_NOT_RUN);
}

/** A reader that closes the pipe early, such as `head`, is not an error. */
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
