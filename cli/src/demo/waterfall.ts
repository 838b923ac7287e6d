import type { ReceivedSpan } from '@tenure/sandbox';
import { printable } from '@tenure/text';
import { style } from '../output/terminal';

const BAR_WIDTH = 32;

/** Each span under its parent, with a bar for when it ran. */
export function waterfall(spans: ReceivedSpan[]): string[] {
  const under = (parent: string | undefined, depth: number): { span: ReceivedSpan; label: string }[] =>
    spans
      .filter(({ parentSpanId }) => parentSpanId === parent)
      .flatMap((span) => [
        { span, label: '  '.repeat(depth) + printable(span.name) },
        ...under(span.spanId, depth + 1),
      ]);
  const rows = under(undefined, 0);
  const start = Math.min(...spans.map((span) => span.start));
  const scale = BAR_WIDTH / (Math.max(...spans.map((span) => span.end)) - start);
  const labelWidth = Math.max(...rows.map(({ label }) => label.length));
  const serviceWidth = Math.max(...spans.map(({ service }) => service.length));
  return rows.map(({ span, label }) => {
    const offset = Math.min(BAR_WIDTH - 1, Math.floor((span.start - start) * scale));
    const bar = ' '.repeat(offset) + '█'.repeat(Math.max(1, Math.floor((span.end - span.start) * scale)));
    const took = `${(span.end - span.start).toFixed(1)} ms`.padStart(9);
    return `${style.dim(span.service.padEnd(serviceWidth))}  ${label.padEnd(labelWidth)}  ${style.cyan(bar.padEnd(BAR_WIDTH))} ${took}`;
  });
}
