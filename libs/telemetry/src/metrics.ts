import type { Attributes, Meter, ObservableCallback } from '@opentelemetry/api';

// No label may grow with the number of namespaces or objects. Only open findings name a Tenant.
const COUNTERS = {
  tenure_api_requests: 'Kubernetes API requests, by verb and outcome.',
  tenure_events_published: 'Events that the watcher published, by kind.',
  tenure_inspections: 'Inspections, by reconciler and outcome.',
  tenure_repairs: 'Repairs that were tried, by reason and outcome.',
  tenure_errors: 'Errors, by class and reason.',
  tenure_external_resources_left: 'Things left on an external server after their object went.',
  tenure_bus_sessions: 'Connections to NATS that were set up.',
};

const GAUGES = {
  tenure_ready: 'Whether this replica is connected and caught up.',
  tenure_paused: "Whether the annotation on Tenure's namespace has paused this replica's repairs.",
  tenure_findings_open:
    'Open findings, by reason, severity and tenant. Every replica of a service reports the same figure.',
  tenure_leaks_open: 'Open entries of the ledger, by tenant and state. Every replica reports the same figure.',
  tenure_consumer_lag: 'Events not yet delivered to this service, by kind.',
  tenure_watch_scopes: 'Watched scopes, by kind and state. Only the active watcher reports it.',
  tenure_watcher_active: 'Whether this watcher is the active one.',
};

const LATENCY_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];

export type Reading = [value: number, labels?: Attributes];

/** Every metric that Tenure exports, each labelled with its service. */
export class Metrics {
  private readonly counters;
  private readonly latency;
  private readonly gauges = new Map<string, () => Reading[] | Promise<Reading[]>>();

  constructor(
    private readonly meter: Meter,
    private readonly service: string,
  ) {
    this.counters = new Map(
      Object.entries(COUNTERS).map(([name, description]) => [name, meter.createCounter(name, { description })]),
    );
    this.latency = meter.createHistogram('tenure_repair_latency_seconds', {
      description: 'Time from the watch event to the finished repair.',
      advice: { explicitBucketBoundaries: LATENCY_BUCKETS },
    });
  }

  count(name: keyof typeof COUNTERS, labels?: Attributes): void {
    this.counters.get(name)?.add(1, { service: this.service, ...labels });
  }

  repairLatency(seconds: number, labels: Attributes): void {
    this.latency.record(seconds, { service: this.service, ...labels });
  }

  /** Reads a gauge at every scrape, until `signal` aborts. A series that is no longer read goes to 0. */
  gauge(name: keyof typeof GAUGES, read: () => Reading[] | Promise<Reading[]>, signal?: AbortSignal): void {
    const gauge = this.meter.createObservableGauge(name, { description: GAUGES[name] });
    if (!this.gauges.has(name)) gauge.addCallback(this.observer(name));
    this.gauges.set(name, () => (signal?.aborted ? [] : read()));
  }

  // The SDK repeats the last value of a series that is not observed, so a closed finding would stay open.
  private observer(name: string): ObservableCallback {
    const seen = new Map<string, Attributes>();
    return async (result) => {
      const readings = (await this.gauges.get(name)?.()) ?? [];
      const values = new Map<string, number>();
      for (const [value, labels = {}] of readings) {
        const series = JSON.stringify(labels);
        seen.set(series, labels);
        values.set(series, (values.get(series) ?? 0) + value);
      }
      for (const [series, labels] of seen)
        result.observe(values.get(series) ?? 0, { service: this.service, ...labels });
    };
  }
}
