import { describeRef, type ObjectRef } from '@tenure/findings';
import { createLog, type Log } from '@tenure/telemetry';
import { printable } from '@tenure/text';

interface Entry {
  msg: string;
  outcome?: string;
  object?: ObjectRef;
  summary?: string;
  message?: string;
  err?: { stack?: string };
}

function inWords(line: string): string {
  const { msg, outcome, object, summary, message, err } = JSON.parse(line) as Entry;
  const words = [msg, object && describeRef(object), outcome === 'intended' ? summary : message];
  const lines = [words.filter(Boolean).join(': '), ...(err?.stack?.split('\n') ?? [])];
  return lines.map((each) => `${printable(each)}\n`).join('');
}

/** A command logs only audit records and bugs, on standard error. A terminal gets them in words, and a file as JSON. */
export const createCommandLog = (): Log => createLog('info', 2, undefined, process.stderr.isTTY ? inWords : undefined);
