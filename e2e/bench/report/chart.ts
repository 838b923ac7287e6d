import type { Measured } from './rows';

const COLOURS: Record<string, string> = { floor: '#6e7781', Capsule: '#bc4c00', Tenure: '#0969da' };
const [WIDTH, HEIGHT] = [900, 380];
const PLOT = { left: 62, top: 92, width: 370, height: 230, gap: 66 };

const text = (x: number, y: number, content: string, attributes = '') =>
  `<text x="${x.toFixed(1)}" y="${y.toFixed(1)}" ${attributes}>${content}</text>`;

function panel(title: string, curves: Record<string, number[]>, left: number, step: number, steps: number) {
  const { top, width, height } = PLOT;
  const x = (ms: number) => left + (ms / (step * steps)) * width;
  const y = (rank: number) => top + height * (1 - rank / 100);
  const parts = [
    text(left, top - 14, title, 'font-weight="600"'),
    text(left + width / 2, y(0) + 40, 'milliseconds since the volume was created', 'text-anchor="middle"'),
  ];
  for (const rank of [0, 25, 50, 75, 100]) {
    parts.push(`<path d="M${left} ${y(rank)}h${width}" stroke="#d8dee4"/>`);
    parts.push(text(left - 8, y(rank) + 4, `${rank}%`, 'text-anchor="end"'));
  }
  for (let tick = 0; tick <= steps; tick++)
    parts.push(text(x(tick * step), y(0) + 19, String(tick * step), 'text-anchor="middle"'));
  Object.entries(curves).forEach(([name, times], index) => {
    const points = times.map((ms, at) => `${x(ms).toFixed(1)},${y(at + 1).toFixed(1)}`).join(' ');
    const [colour, row] = [COLOURS[name], y(25) + 17 + index * 16];
    parts.push(
      `<polyline points="${points}" fill="none" stroke="${colour}" stroke-width="2.5" stroke-linejoin="round"/>`,
      text(left + width - 155, row, name, `fill="${colour}" font-weight="600"`),
      text(left + width, row, `p50 ${times[49]?.toFixed(1)} ms`, `fill="${colour}" text-anchor="end"`),
    );
  });
  return parts;
}

/** The share of volumes labelled within each time, in panels that share their axes. */
export function drawChart(panels: NonNullable<Measured['curves']>) {
  const longest = Math.max(...Object.values(panels).flatMap((curves) => Object.values(curves).flat()));
  const step = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((each) => longest / each <= 8) ?? Math.ceil(longest / 8);
  const title = 'Share of new volumes that have their label, at 20 a second';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">`,
    `<title>${title}</title>`,
    `<rect width="${WIDTH}" height="${HEIGHT}" fill="#fff"/>`,
    text(PLOT.left, 30, title, 'font-size="17" font-weight="600"'),
    text(
      PLOT.left,
      50,
      'Further left is faster. Each line ends at its p99. Capsule has no rate limit, and eight workers.',
      'fill="#57606a"',
    ),
    ...Object.entries(panels).flatMap(([name, curves], index) =>
      panel(name, curves, PLOT.left + index * (PLOT.width + PLOT.gap), step, Math.ceil(longest / step)),
    ),
    '</svg>\n',
  ].join('\n');
}
