import { context } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { PrometheusExporter, PrometheusSerializer } from '@opentelemetry/exporter-prometheus';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { TracerProvider } from '@opentelemetry/sdk-trace';
import { pause } from '@tenure/async';
import { TenureError } from '@tenure/errors';
import type { Log } from './log';
import { Metrics } from './metrics';
import { samplerFromEnv, spanProcessorsFromEnv } from './trace-export';
import { Tracing } from './tracing';

const FLUSH_DEADLINE_MS = 1000;

/** One service's log, traces and metrics. */
export class Telemetry {
  constructor(
    readonly log: Log,
    readonly tracing: Tracing,
    readonly metrics: Metrics,
  ) {}

  /** Logs an error in Tenure's own code, with its stack. */
  bug(thrown: unknown, fields: object = {}): void {
    this.log.error(
      { ...fields, err: thrown instanceof TenureError ? (thrown.cause ?? thrown) : thrown },
      'bug in Tenure',
    );
  }
}

/** What the services of one process share: a log, and one page of metrics. */
export class ProcessTelemetry {
  private readonly reader = new PrometheusExporter({ preventServerStart: true });
  private readonly meters = new MeterProvider({ readers: [this.reader] });
  private readonly providers: TracerProvider[] = [];
  private readonly warned = new Set<string>();

  constructor(
    readonly log: Log,
    private readonly version: string,
  ) {
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  }

  /** Every service reads the same variables, and one warning is enough. */
  private readonly warn = (why: string): void => {
    if (!this.warned.has(why)) this.log.warn({ why }, 'telemetry setting ignored');
    this.warned.add(why);
  };

  /** Each service keeps its own `service.name`, also when several share a process. */
  async forService(service: string): Promise<Telemetry> {
    const identity = resourceFromAttributes({ 'service.name': `tenure-${service}`, 'service.version': this.version });
    const provider = new TracerProvider({
      resource: detectResources({ detectors: [envDetector] }).merge(identity),
      sampler: samplerFromEnv(this.warn),
      spanLimits: { attributeValueLengthLimit: 2048 },
      spanProcessors: await spanProcessorsFromEnv(this.warn),
    });
    this.providers.push(provider);
    return new Telemetry(
      this.log.child({ service }),
      new Tracing(provider.getTracer('tenure', this.version)),
      new Metrics(this.meters.getMeter('tenure'), service),
    );
  }

  /** The metrics in Prometheus' text format. */
  async scrape(): Promise<string> {
    const { resourceMetrics } = await this.reader.collect({ timeoutMillis: 3000 });
    return new PrometheusSerializer(undefined, false, undefined, true, true).serialize(resourceMetrics);
  }

  /** Sends the last spans, and gives up after a second: a dead backend must not hold the process. */
  async shutdown(): Promise<void> {
    const flushed = new AbortController();
    void Promise.allSettled(this.providers.map((provider) => provider.shutdown())).then(() => flushed.abort());
    await pause(FLUSH_DEADLINE_MS, flushed.signal);
  }
}
