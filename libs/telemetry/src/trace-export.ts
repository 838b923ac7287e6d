import { getStringFromEnv, getStringListFromEnv, getBooleanFromEnv } from '@opentelemetry/core';
import {
  AlwaysOffSampler,
  AlwaysOnSampler,
  BatchSpanProcessor,
  ParentBasedSampler,
  TraceIdRatioBasedSampler,
  type Sampler,
  type SpanExporter,
  type SpanProcessor,
} from '@opentelemetry/sdk-trace';
import { messageOf } from '@tenure/errors';

/** Called for a setting that is ignored. As the specification asks, no `OTEL_*` value stops the process. */
export type Warn = (why: string) => void;

/** The first of `variables` that is set. */
function setting(...variables: string[]): { variable: string; value: string } | undefined {
  return variables.flatMap((variable) => {
    const value = getStringFromEnv(variable)?.trim();
    return value ? [{ variable, value }] : [];
  })[0];
}

/** The setting in lower case if it is one of `valid`, and otherwise the first of those. */
function choice<T extends string>(valid: readonly [T, ...T[]], warn: Warn, ...variables: string[]): T {
  const given = setting(...variables);
  const chosen = valid.find((each) => each === given?.value.toLowerCase());
  if (given && !chosen)
    warn(`${given.variable} is "${given.value}", so ${valid[0]} is used; use one of: ${valid.join(', ')}`);
  return chosen ?? valid[0];
}

function httpUrl({ variable, value }: { variable: string; value: string }): string {
  if (/^https?:\/\//i.test(value) && URL.canParse(value)) return value;
  throw new Error(`${variable} must be an http:// or https:// URL`);
}

async function otlpExporter(warn: Warn): Promise<SpanExporter | undefined> {
  const endpoint = setting('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT', 'OTEL_EXPORTER_OTLP_ENDPOINT');
  if (!endpoint) return undefined;
  const protocols = ['http/protobuf', 'http/json', 'grpc'] as const;
  const protocol = choice(protocols, warn, 'OTEL_EXPORTER_OTLP_TRACES_PROTOCOL', 'OTEL_EXPORTER_OTLP_PROTOCOL');
  // A gRPC endpoint may be a bare HOST:PORT.
  if (protocol === 'grpc') return new (await import('./exporters/otlp-grpc')).OTLPTraceExporter();
  httpUrl(endpoint);
  if (protocol === 'http/json') return new (await import('./exporters/otlp-json')).OTLPTraceExporter();
  return new (await import('./exporters/otlp-protobuf')).OTLPTraceExporter();
}

async function zipkinExporter(): Promise<SpanExporter | undefined> {
  const endpoint = setting('OTEL_EXPORTER_ZIPKIN_ENDPOINT');
  return endpoint && new (await import('./exporters/zipkin')).ZipkinExporter({ url: httpUrl(endpoint) });
}

async function exporterNamed(name: string, warn: Warn): Promise<SpanExporter | undefined> {
  if (name === 'otlp') return otlpExporter(warn);
  if (name === 'zipkin') return zipkinExporter();
  if (name === 'none') return undefined;
  throw new Error('OTEL_TRACES_EXPORTER may name otlp, zipkin or none');
}

function positive(variable: string, warn: Warn): number | undefined {
  const given = setting(variable);
  if (!given) return undefined;
  if (/^[1-9]\d{0,8}$/.test(given.value)) return Number(given.value);
  warn(`${variable} is "${given.value}", so its default is used; use a whole number above 0`);
  return undefined;
}

/**
 * One processor for each exporter that the `OTEL_*` variables give an endpoint. There is no default endpoint, so
 * without one nothing is dialled. A full queue drops spans: a dead backend costs bounded memory and no time.
 */
export async function spanProcessorsFromEnv(warn: Warn): Promise<SpanProcessor[]> {
  if (getBooleanFromEnv('OTEL_SDK_DISABLED')) return [];
  const processors: SpanProcessor[] = [];
  const names = getStringListFromEnv('OTEL_TRACES_EXPORTER') ?? ['otlp', 'zipkin'];
  for (const name of new Set(names.map((each) => each.toLowerCase()))) {
    const exporter = await exporterNamed(name, warn).catch((error: unknown) =>
      warn(`no traces are exported to "${name}": ${messageOf(error)}`),
    );
    if (!exporter) continue;
    processors.push(
      new BatchSpanProcessor({
        exporter,
        scheduledDelayMillis: positive('OTEL_BSP_SCHEDULE_DELAY', warn) ?? 1000,
        exportTimeoutMillis: positive('OTEL_BSP_EXPORT_TIMEOUT', warn),
        maxQueueSize: positive('OTEL_BSP_MAX_QUEUE_SIZE', warn),
        maxExportBatchSize: positive('OTEL_BSP_MAX_EXPORT_BATCH_SIZE', warn),
      }),
    );
  }
  return processors;
}

const SAMPLERS = [
  'parentbased_always_on',
  'parentbased_always_off',
  'parentbased_traceidratio',
  'always_on',
  'always_off',
  'traceidratio',
] as const;

function ratio(warn: Warn): number {
  const given = setting('OTEL_TRACES_SAMPLER_ARG')?.value ?? '1';
  if (Number(given) >= 0 && Number(given) <= 1) return Number(given);
  warn(`OTEL_TRACES_SAMPLER_ARG is "${given}", so 1 is used; use a number from 0 to 1`);
  return 1;
}

export function samplerFromEnv(warn: Warn): Sampler {
  const name = choice(SAMPLERS, warn, 'OTEL_TRACES_SAMPLER');
  const root = name.endsWith('traceidratio')
    ? new TraceIdRatioBasedSampler(ratio(warn))
    : name.endsWith('always_off')
      ? new AlwaysOffSampler()
      : new AlwaysOnSampler();
  return name.startsWith('parentbased_') ? new ParentBasedSampler({ root }) : root;
}
