import { trace } from '@opentelemetry/api';
import { printableJson } from '@tenure/text';
import pino, { type Logger } from 'pino';
import { LogOutput } from './log-output';

export type Log = Logger;
export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export function currentTraceId(): string | undefined {
  return trace.getActiveSpan()?.spanContext().traceId;
}

/** Resolves once all that was logged has left the process, and rejects if it cannot. A repair waits for this. */
export function flushLog(log: Log): Promise<void> {
  return new Promise((resolve, reject) => log.flush((error) => (error ? reject(error) : resolve())));
}

/** One JSON line per entry, unless `format` rewrites it. `onFailure` is called once if the log cannot be written. */
export function createLog(
  level: LogLevel,
  fd: 1 | 2 = 1,
  onFailure: (error: Error) => void = () => undefined,
  format: (line: string) => string = printableJson,
): Log {
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      mixin: () => ({ trace_id: currentTraceId() }),
      hooks: { streamWrite: format },
    },
    new LogOutput(fd === 1 ? process.stdout : process.stderr, onFailure),
  );
}
