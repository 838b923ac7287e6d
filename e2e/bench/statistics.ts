/** By nearest rank. */
export const percentile = (samples: number[], rank: number) =>
  samples.toSorted((a, b) => a - b)[Math.max(0, Math.ceil((samples.length * rank) / 100) - 1)]!;

export const median = (samples: number[]) => percentile(samples, 50);
