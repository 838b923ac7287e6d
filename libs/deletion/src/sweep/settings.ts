import { choice, count, duration, matching, MODES, text } from '@tenure/config';
import * as z from 'zod';
import { matchesPattern, NAME_PATTERN, PATTERN_RULE } from '../selection/pattern';

export const USUAL_MAX = 20;
/** What a run did to each namespace must fit in one ConfigMap. */
const HIGHEST_MAX = 500;
const TEN_YEARS_MS = 3650 * 86_400_000;

const sweep = z.strictObject({
  name: matching(/^[a-z0-9]([-a-z0-9]{0,28}[a-z0-9])?$/, 'must be up to 30 lower-case letters, digits and "-"'),
  match: matching(NAME_PATTERN, PATTERN_RULE),
  olderThan: duration(1000, TEN_YEARS_MS),
  selector: text().optional(),
  max: count(1, HIGHEST_MAX).default(USUAL_MAX),
  mode: choice(MODES).default('observe'),
  notice: duration(1000, TEN_YEARS_MS).prefault('24h'),
  timeout: duration(1000).prefault('10m'),
});

/** Durations are in milliseconds. */
export type Sweep = z.output<typeof sweep>;

/**
 * Whether `wide` would delete every namespace of `narrow` before that is old enough. A pattern covers another if it
 * matches that with a character of no name in place of each star.
 */
const overrules = (wide: Sweep, narrow: Sweep): boolean =>
  wide.mode === 'enforce' &&
  wide.olderThan < narrow.olderThan &&
  [undefined, narrow.selector].includes(wide.selector) &&
  matchesPattern(wide.match, narrow.match.replaceAll('*', '_'));

export const sweepsSetting = z
  .array(sweep, { error: 'must be a list of sweeps' })
  .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, 'must each have a name of their own')
  .superRefine((all, context) => {
    for (const narrow of all) {
      const wide = all.find((each) => overrules(each, narrow));
      if (wide)
        context.addIssue(
          `must not overrule each other: sweep "${wide.name}" would delete the namespaces of sweep "${narrow.name}" before they are old enough for it`,
        );
    }
  })
  .default([]);

export const SWEEP_REASONS = {
  SweepDue: 'info',
  SweepDeleted: 'info',
  SweepRefused: 'warning',
  SweepStuck: 'error',
  SweepFailed: 'error',
} as const;
