import { TracerProvider } from '@opentelemetry/sdk-trace';
import { traceparentOf, Tracing } from './tracing';

const tracing = new Tracing(new TracerProvider().getTracer('test'));
const traceparent = (causes) => tracing.span('test', { causes }, async (span) => traceparentOf(span));

it('continues the trace of the first valid traceparent', async () => {
  const first = await traceparent([]);
  expect(first).toMatch(/^00-[0-9a-f]{32}-[0-9a-f]{16}-01$/);
  const second = await traceparent(['junk', first]);
  expect(second.split('-')[1]).toBe(first.split('-')[1]);
  expect(second).not.toBe(first);
});
