import { LOG_LEVELS } from '@tenure/telemetry';
import * as z from 'zod';
import { REASONS, type Reason } from '../findings/reasons';
import { choice, count, duration, flag, namespaceName, namespaceNames, text } from './values';

export const RECONCILING_SERVICES = ['namespace', 'finalizer', 'tenant-status', 'pv-label'] as const;
export const SERVICES = ['watcher', ...RECONCILING_SERVICES] as const;
export type ServiceName = (typeof SERVICES)[number];

export const MODES = ['observe', 'enforce'] as const;
export type Mode = (typeof MODES)[number];

const section = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.strictObject(shape, { error: 'must be a mapping of keys to values' }).prefault({} as never);
const matching = (pattern: RegExp, error: string) => text(z.string({ error }).regex(pattern, error));
const service = section({ mode: choice(MODES).optional() });

export const configSchema = section({
  mode: choice(MODES).default('observe'),
  services: section({ namespace: service, finalizer: service, 'tenant-status': service, 'pv-label': service }),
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
  tenants: section({
    role: choice(['companion', 'standalone']).default('companion'),
    capsuleGrace: duration().prefault('5s'),
  }),
  pvLabel: section({ overwrite: flag.default(false) }),
  temporal: section({
    addresses: z
      .record(
        z.string().regex(/^[a-z0-9-]+\/[a-z0-9.-]+$/, 'must be NAMESPACE/CLUSTER'),
        matching(/^([\w.-]+|\[[0-9a-f:]+\]):\d{1,5}$/i, 'must be HOST:PORT'),
        { error: 'must map NAMESPACE/CLUSTER to HOST:PORT' },
      )
      .default({}),
    operatorGrace: duration().prefault('1m'),
  }),
  argocd: section({
    namespaces: namespaceNames.default(['argocd']),
    serviceAccount: matching(/^[a-z0-9][a-z0-9.-]*$/, 'must be a ServiceAccount name').default(
      'argocd-application-controller',
    ),
    minEditInterval: duration().prefault('30s'),
    useClusterCredentials: flag.default(false),
  }),
  silence: z
    .array(
      z.strictObject({
        reason: text().pipe(z.enum(Object.keys(REASONS) as Reason[])),
        object: text().optional(),
        namespace: text().optional(),
      }),
      { error: 'must be a list of entries, each with a reason' },
    )
    .default([]),
  stuckAfter: duration().prefault('2m'),
  limits: section({
    externalDeletions: section({ count: count(0, 10_000).default(100), per: duration(1000).prefault('10m') }),
    requestsPerSecond: count(1, 10_000).default(500),
    concurrency: count(1, 256).default(16),
  }),
  log: section({ level: choice(LOG_LEVELS).default('info') }),
});

/** Durations are in milliseconds. */
export type Config = z.output<typeof configSchema>;

/** Inject with `@Inject(CONFIG) config: Config`. */
export const CONFIG = Symbol('config');

export function modeOf(config: Config, name: ServiceName): Mode {
  return (name === 'watcher' ? undefined : config.services[name].mode) ?? config.mode;
}
