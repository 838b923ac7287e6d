import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { closeServer, listen, LOOPBACK } from '@tenure/programs';

export interface ReceivedSpan {
  service: string;
  name: string;
  traceId: string;
  spanId: string;
  parentSpanId: string | undefined;
  kind: string;
  /** Milliseconds since 1970, with a fraction. */
  start: number;
  end: number;
  failed: boolean;
  /** Why the span failed. */
  message: string | undefined;
  attributes: Record<string, unknown>;
  links: { traceId: string; spanId: string }[];
}

export interface SpanReceiver {
  url: string;
  /** The variables that make a process export here, promptly. */
  env: Record<string, string>;
  spans: ReceivedSpan[];
  /** One trace's spans, in the order in which they began. */
  trace(traceId: string): ReceivedSpan[];
  stop(): Promise<void>;
}

interface Attributed {
  attributes?: { key: string; value: Record<string, unknown> }[];
}

interface OtlpSpan extends Attributed, Pick<ReceivedSpan, 'name' | 'traceId' | 'spanId'> {
  parentSpanId?: string;
  kind?: number;
  startTimeUnixNano: string;
  endTimeUnixNano: string;
  status?: { code?: number; message?: string };
  links?: ReceivedSpan['links'];
}

interface OtlpExport {
  resourceSpans: { resource?: Attributed; scopeSpans: { spans?: OtlpSpan[] }[] }[];
}

const KINDS = ['unspecified', 'internal', 'server', 'client', 'producer', 'consumer'];
const STATUS_ERROR = 2;

const attributesOf = ({ attributes = [] }: Attributed = {}): Record<string, unknown> =>
  Object.fromEntries(
    attributes.map(({ key, value }) => [key, 'intValue' in value ? Number(value.intValue) : Object.values(value)[0]]),
  );

function spansOf({ resourceSpans }: OtlpExport): ReceivedSpan[] {
  return resourceSpans.flatMap(({ resource, scopeSpans }) =>
    scopeSpans
      .flatMap(({ spans = [] }) => spans)
      .map((span) => ({
        service: String(attributesOf(resource)['service.name']),
        name: span.name,
        traceId: span.traceId,
        spanId: span.spanId,
        parentSpanId: span.parentSpanId || undefined,
        kind: KINDS[span.kind ?? 0] ?? 'unspecified',
        start: Number(span.startTimeUnixNano) / 1e6,
        end: Number(span.endTimeUnixNano) / 1e6,
        failed: span.status?.code === STATUS_ERROR,
        message: span.status?.message,
        attributes: attributesOf(span),
        links: (span.links ?? []).map(({ traceId, spanId }) => ({ traceId, spanId })),
      })),
  );
}

/** Takes OTLP over HTTP, as JSON, and keeps the latest `limit` spans. */
export async function startSpanReceiver({ limit = 100_000 } = {}): Promise<SpanReceiver> {
  const spans: ReceivedSpan[] = [];
  const server = createServer((request, response) => {
    json(request)
      .then((body) => {
        for (const span of spansOf(body as OtlpExport)) spans.push(span);
        spans.splice(0, spans.length - limit);
        response.writeHead(200, { 'content-type': 'application/json' }).end('{}');
      })
      .catch(() => response.writeHead(400).end('expected an OTLP trace export as JSON'));
  });
  const url = `http://${LOOPBACK}:${await listen(server)}`;
  return {
    url,
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json', OTEL_BSP_SCHEDULE_DELAY: '100' },
    spans,
    trace: (traceId) => spans.filter((span) => span.traceId === traceId).sort((a, b) => a.start - b.start),
    stop: () => closeServer(server),
  };
}
