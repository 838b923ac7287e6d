import { median } from '../statistics';

/** One line of the table. A row with no target is there to explain another. */
export interface Row {
  measure: string;
  figure: string;
  target?: string;
  metByRound?: boolean[];
}

export interface Measured {
  rows: Row[];
  /** The rows that compare with Capsule were left out. */
  lacksCapsule?: boolean;
  /** For the chart: under each panel's title, each contender's latency at percentiles 1 to 99. */
  curves?: Record<string, Record<string, number[]>>;
}

/** `scaled` shrinks a full-size count by `--scale`. */
export type Scenario = (scaled: (count: number) => number) => Promise<Measured>;

export const number = (value: number, digits = 0) =>
  value.toLocaleString('en', { minimumFractionDigits: digits, maximumFractionDigits: digits });

export const duration = (ms: number) =>
  ms < 1000 ? `${number(ms, ms < 100 ? 1 : 0)} ms` : `${number(ms / 1000, 2)} s`;

export const listing = (values: Record<string, number>, show: (value: number) => string) =>
  Object.entries(values)
    .map(([name, value]) => `${name} ${show(value)}`)
    .join(', ');

interface Comparison {
  show?: (value: number) => string;
  atMost?: number;
  atLeast?: number;
}

const range = (values: number[], show: (value: number) => string) =>
  values.length > 1 ? `, ${show(Math.min(...values))} to ${show(Math.max(...values))}` : '';

/** Takes one figure of each side for each round. Each round gives a ratio, and the row has their median and range. */
export function ratioRow(measure: string, ours: number[], theirs: number[], comparison: Comparison = {}): Row {
  const { show = duration, atMost, atLeast } = comparison;
  const ratios = ours.map((value, round) => value / theirs[round]!);
  const spread = range(ratios, (ratio) => number(ratio, 2));
  const figure = `**${number(median(ratios), 2)}×**${spread} (${show(median(ours))} against ${show(median(theirs))})`;
  if (atMost !== undefined)
    return { measure, figure, target: `at most ${atMost}×`, metByRound: ratios.map((ratio) => ratio <= atMost) };
  if (atLeast !== undefined)
    return { measure, figure, target: `at least ${atLeast}×`, metByRound: ratios.map((ratio) => ratio >= atLeast) };
  return { measure, figure };
}

/** Takes one time for each round. */
export const timeRow = (measure: string, times: number[], underMs: number): Row => ({
  measure,
  figure: `**${duration(median(times))}**${range(times, duration)}`,
  target: `under ${duration(underMs)}`,
  metByRound: times.map((ms) => ms < underMs),
});

/** A target is met or missed only if every round agrees, so that noise cannot decide it. */
export function verdictOf({ metByRound: met }: Row) {
  if (!met) return '';
  const count = met.filter(Boolean).length;
  if (count === met.length) return 'met';
  return count === 0 ? '**missed**' : `**met in ${count} of ${met.length}**`;
}

export const limitRow = (measure: string, value: number, limit: number, digits = 0): Row => ({
  measure,
  figure: `**${number(value, digits)}**`,
  target: limit === 0 ? 'none' : `at most ${limit}`,
  metByRound: [value <= limit],
});
