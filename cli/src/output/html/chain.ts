// A chain of causes as an SVG graph. It runs downwards, so that the same picture fits a phone.
import { Graph, layout, type EdgeLabel, type GraphLabel, type NodeLabel } from '@dagrejs/dagre';
import { printable } from '@tenure/text';
import wrapAnsi from 'wrap-ansi';
import type { ChainLink } from '../page';
import { markup, type Markup } from './markup';

// SVG does not wrap text, so the text is monospaced and wrapped here. A column of the 12px font is at most 7.3px wide.
const COLUMNS = 38;
const WIDTH = 300;
const LINE = 16;
const PADDING = { x: 10, y: 6 };
const GAP = 18;

interface Placement {
  height: number;
  /** The top of each box. */
  tops: number[];
  arrows: Markup[];
}

const heightOf = (lines: number): number => lines * LINE + 2 * PADDING.y;

function place(lineCounts: number[]): Placement {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({ rankdir: 'TB', ranksep: GAP, marginx: 1, marginy: 1 });
  lineCounts.forEach((lines, at) => {
    graph.setNode(String(at), { width: WIDTH, height: heightOf(lines) });
    if (at > 0) graph.setEdge(String(at - 1), String(at), {});
  });
  layout(graph);
  return {
    height: graph.graph().height ?? 0,
    tops: lineCounts.map((lines, at) => (graph.node(String(at)).y ?? 0) - heightOf(lines) / 2),
    arrows: graph.edges().map((edge) => {
      const points = (graph.edge(edge).points ?? []).map(({ x, y }) => `${x} ${y}`);
      return markup`<path d="M${points.join('L')}m-4 -5l4 5l4 -5"/>`;
    }),
  };
}

/** A thousand chains have only a few shapes, and a layout takes milliseconds. */
const placements = new Map<string, Placement>();

function placementOf(lineCounts: number[]): Placement {
  const shape = lineCounts.join();
  const placement = placements.get(shape) ?? place(lineCounts);
  placements.set(shape, placement);
  return placement;
}

const wrapped = (text: string): string[] =>
  wrapAnsi(printable(text), COLUMNS, { hard: true }).split('\n').filter(Boolean);

/** Marks the box named `subject`. The last box may be a healthy controller, so it is marked only if none has that name. */
export function chainGraph(chain: ChainLink[], subject: string): Markup {
  const marked = chain.findLast(({ name }) => name === subject) ?? chain.at(-1);
  const boxes = chain.map(({ name, state }) => [
    ...wrapped(name).map((text) => ({ text, kind: 'name' })),
    ...wrapped(state).map((text) => ({ text, kind: 'state' })),
  ]);
  const { height, tops, arrows } = placementOf(boxes.map((lines) => lines.length));
  const nodes = boxes.map(
    (lines, at) => markup`<g class="${chain[at] === marked && 'marked'}" transform="translate(1 ${tops[at]})">
      <rect width="${WIDTH}" height="${heightOf(lines.length)}" rx="6"/>${lines.map(
        ({ text, kind }, row) =>
          markup`<text class="${kind}" x="${PADDING.x}" y="${PADDING.y + 12 + row * LINE}">${text}</text>`,
      )}</g>`,
  );
  const inWords = chain.map(({ name, state }) => (state ? `${name} (${state})` : name)).join(', then ');
  return markup`<svg class="chain" role="img" width="${WIDTH + 2}" viewBox="0 0 ${WIDTH + 2} ${height}">
    <title>From what is affected to its cause: ${inWords}</title>${arrows}${nodes}</svg>`;
}
