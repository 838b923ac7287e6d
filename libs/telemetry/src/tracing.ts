import {
  context,
  defaultTextMapGetter,
  defaultTextMapSetter,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
  type Attributes,
  type Span,
  type SpanContext,
  type Tracer,
} from '@opentelemetry/api';
import { W3CTraceContextPropagator } from '@opentelemetry/core';
import { classify } from '@tenure/errors';

export type { Attributes, Span };

const KINDS = {
  internal: SpanKind.INTERNAL,
  client: SpanKind.CLIENT,
  producer: SpanKind.PRODUCER,
  consumer: SpanKind.CONSUMER,
};

export interface SpanOptions {
  kind?: keyof typeof KINDS;
  attributes?: Attributes;
  /** W3C `traceparent` values. The first becomes the parent and the rest links; with none, a new trace begins. */
  causes?: readonly string[];
  startTime?: number;
}

const propagator = new W3CTraceContextPropagator();

export function traceparentOf(span: Span): string {
  const headers = { traceparent: '' };
  propagator.inject(trace.setSpan(ROOT_CONTEXT, span), headers, defaultTextMapSetter);
  return headers.traceparent;
}

/** A value that is not a valid `traceparent` is left out. */
function remoteContexts(traceparents: readonly string[]): SpanContext[] {
  return traceparents.flatMap(
    (traceparent) =>
      trace.getSpanContext(propagator.extract(ROOT_CONTEXT, { traceparent }, defaultTextMapGetter)) ?? [],
  );
}

export class Tracing {
  constructor(private readonly tracer: Tracer) {}

  /** Runs `operation` in a span, which is the parent of every span that `operation` starts. */
  async span<T>(name: string, options: SpanOptions, operation: (span: Span) => Promise<T>): Promise<T> {
    const [parent, ...merged] = remoteContexts(options.causes ?? []);
    const outer = parent
      ? trace.setSpanContext(ROOT_CONTEXT, parent)
      : options.causes
        ? ROOT_CONTEXT
        : context.active();
    const span = this.tracer.startSpan(
      name,
      {
        kind: KINDS[options.kind ?? 'internal'],
        attributes: options.attributes,
        startTime: options.startTime,
        links: merged.map((link) => ({ context: link })),
      },
      outer,
    );
    try {
      return await context.with(trace.setSpan(outer, span), operation, undefined, span);
    } catch (thrown) {
      const error = classify(thrown);
      span.setAttribute('error.type', error.reason);
      // "Not found" is an answer, and is often the very thing that a repair set out to confirm.
      if (error.errorClass !== 'Gone') span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
      throw thrown;
    } finally {
      span.end();
    }
  }

  /** Runs `operation` in a span if a trace is active, and otherwise without one. */
  child<T>(name: string, operation: () => Promise<T>): Promise<T> {
    return trace.getActiveSpan() ? this.span(name, {}, operation) : operation();
  }

  /** A client span, made only inside a trace: Lease renewals and relists would bury the traces that matter. */
  call<T>(name: string, attributes: Attributes, operation: () => Promise<T>): Promise<T> {
    return trace.getActiveSpan() ? this.span(name, { kind: 'client', attributes }, operation) : operation();
  }
}

/** Runs `operation` outside the current trace, for timers and loops that outlive it. */
export function untraced<T>(operation: () => T): T {
  return context.with(ROOT_CONTEXT, operation);
}
