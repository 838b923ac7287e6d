import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { TracerProvider } from '@opentelemetry/sdk-trace';
import { samplerFromEnv, spanProcessorsFromEnv } from './trace-export';

let warnings;
const warn = (why) => void warnings.push(why);

beforeEach(() => {
  warnings = [];
  for (const name of Object.keys(process.env)) if (name.startsWith('OTEL_')) delete process.env[name];
});

it('exports nowhere unless an endpoint is given', async () => {
  process.env.OTEL_TRACES_EXPORTER = 'otlp,zipkin';
  expect(await spanProcessorsFromEnv(warn)).toEqual([]);
});

it.each([
  [{ OTEL_TRACES_EXPORTER: 'NONE' }, 0, []],
  [{ OTEL_TRACES_EXPORTER: 'console' }, 0, ['"console"']],
  [{ OTEL_TRACES_EXPORTER: 'jaeger, OTLP' }, 1, ['"jaeger"']],
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: ' HTTP/JSON ' }, 1, []],
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: 'thrift' }, 1, ['so http/protobuf is used']],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'collector:4318' }, 0, ['OTEL_EXPORTER_OTLP_ENDPOINT must be']],
  [{ OTEL_BSP_MAX_EXPORT_BATCH_SIZE: '-1' }, 1, ['OTEL_BSP_MAX_EXPORT_BATCH_SIZE']],
])('carries on with %j', async (env, exporters, words) => {
  Object.assign(process.env, { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:1' }, env);
  expect(await spanProcessorsFromEnv(warn)).toHaveLength(exporters);
  expect(warnings).toEqual(words.map((each) => expect.stringContaining(each)));
});

it.each([
  ['ALWAYS_OFF', '', /^AlwaysOff/, 0],
  ['ParentBased_TraceIdRatio', '0.25', /^ParentBased\{root=TraceIdRatioBased\{0.25/, 0],
  ['traceidratio', '25%', /^TraceIdRatioBased\{1\}/, 1],
  ['jaeger_remote', 'endpoint=x', /^ParentBased\{root=AlwaysOn/, 1],
])('samples with %s and %j', (OTEL_TRACES_SAMPLER, OTEL_TRACES_SAMPLER_ARG, sampler, warned) => {
  Object.assign(process.env, { OTEL_TRACES_SAMPLER, OTEL_TRACES_SAMPLER_ARG });
  expect(String(samplerFromEnv(warn))).toMatch(sampler);
  expect(warnings).toHaveLength(warned);
});

it('keeps a bounded number of spans while the backend does not answer', async () => {
  let received = 0;
  let answer;
  const thawed = new Promise((resolve) => (answer = resolve));
  const backend = createServer(async (request, response) => {
    const { resourceSpans } = await json(request);
    received += resourceSpans[0].scopeSpans[0].spans.length;
    await thawed;
    response.setHeader('connection', 'close').end('{}');
  });
  await once(backend.listen(0, '127.0.0.1'), 'listening');
  process.env.OTEL_EXPORTER_OTLP_ENDPOINT = `http://127.0.0.1:${backend.address().port}`;
  process.env.OTEL_EXPORTER_OTLP_PROTOCOL = 'http/json';
  const provider = new TracerProvider({ spanProcessors: await spanProcessorsFromEnv(warn) });

  for (let count = 0; count < 20_000; count++) provider.getTracer('test').startSpan('span').end();
  answer();
  await provider.shutdown();
  backend.close();
  // The queue, and the batch that was on its way.
  expect(received).toBeGreaterThan(0);
  expect(received).toBeLessThanOrEqual(2048 + 512);
});
