import { UsageError } from '@tenure/errors';
import { parseDuration } from '@tenure/text';

export const toSeconds = (time: string): string => time.replace(/\.\d+Z$/, 'Z');

/** How far back `--since` reaches. */
export function sinceMsOf(since: string | undefined): number {
  const sinceMs = since === undefined ? Infinity : parseDuration(since);
  if (sinceMs === undefined) throw new UsageError(`--since must be a duration with a unit, such as 30m or 1h30m`);
  return sinceMs;
}
