import { LOG_LEVELS } from '@tenure/telemetry';
import * as z from 'zod';
import { choice, count, duration, matching, namespaceName, namespaceNames, oneOf, section, text } from './values';

export const MODES = ['observe', 'enforce'] as const;
export type Mode = (typeof MODES)[number];

export const SEVERITIES = ['error', 'warning', 'info'] as const;

/** The settings that all services share. Each service adds its own in its manifest. */
const sharedSettings = (services: string[], reasons: string[]) => ({
  mode: choice(MODES).default('observe'),
  services: section(Object.fromEntries(services.map((name) => [name, section({ mode: choice(MODES).optional() })]))),
  namespace: namespaceName.optional(),
  bus: section({
    prefix: matching(
      /^[a-z0-9]([-a-z0-9]{0,46}[a-z0-9])?$/,
      'must be up to 48 lower-case letters, digits and "-"',
    ).default('tenure'),
    replicas: count(1, 5).default(1),
    domain: matching(/^[^\s.*>]+$/, 'must be a JetStream domain, with no space, ".", "*" or ">"').optional(),
  }),
  watch: section({ namespaces: namespaceNames.default([]), relistInterval: duration(1000).prefault('10m') }),
  silence: z
    .array(z.strictObject({ reason: oneOf(reasons), object: text().optional(), namespace: text().optional() }), {
      error: 'must be a list of entries, each with a reason',
    })
    .default([]),
  severities: z
    .array(
      z.strictObject({
        reason: oneOf(reasons),
        namespace: text().optional(),
        severity: choice(SEVERITIES),
      }),
      { error: 'must be a list of entries, each with a reason and a severity' },
    )
    .default([]),
  limits: section({
    externalDeletions: section({ count: count(0, 10_000).default(100), per: duration(1000).prefault('10m') }),
    requestsPerSecond: count(1, 10_000).default(500),
    concurrency: count(1, 256).default(16),
  }),
  log: section({ level: choice(LOG_LEVELS).default('info') }),
});

/** Durations are in milliseconds. */
export type Config = z.output<z.ZodObject<ReturnType<typeof sharedSettings>>>;

/** Inject with `@Inject(CONFIG) config: Config`. */
export const CONFIG = Symbol('config');

/** The schema of the whole file. `services` are those that have a mode, and `reasons` those that can be silenced. */
export function configSchemaOf(services: string[], reasons: string[], ownSettings: z.ZodRawShape): z.ZodType<Config> {
  return section({ ...ownSettings, ...sharedSettings(services, reasons) });
}

export const modeOf = (config: Config, service: string): Mode => config.services[service]?.mode ?? config.mode;
