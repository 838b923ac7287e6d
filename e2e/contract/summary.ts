import type { Trial } from './trial';

export type Result = Omit<Trial, 'story'> & {
  /** What kubectl did to the same seed on the model. */ modelled?: Trial['kubectl'];
};

const count = <T>(items: T[], test: (item: T) => unknown) => items.filter(test).length;

export const disagrees = ({ kubectl, modelled }: Result) =>
  modelled && JSON.stringify(modelled) !== JSON.stringify(kubectl);

/** Every figure counts seeds. */
export function summarize(results: Result[]) {
  const endings = (side: 'kubectl' | 'teardown') => {
    const all = results.map((result) => result[side]);
    return {
      finished: count(all, ({ ending }) => ending === 'finished'),
      refused: count(all, ({ ending }) => ending === 'refused'),
      hung: count(all, ({ ending }) => ending === 'hung'),
      leaked: count(all, ({ leaks }) => leaks),
      harmed: count(all, ({ harm }) => harm),
    };
  };
  const breaking = (part: number) => count(results, ({ violations }) => violations.some((each) => each.part === part));
  return {
    seeds: results.length,
    withoutHazard: count(results, ({ hasHazard }) => !hasHazard),
    kubectl: endings('kubectl'),
    teardown: endings('teardown'),
    failed: count(results, ({ violations }) => violations.length),
    failedByPart: { 1: breaking(1), 2: breaking(2), 3: breaking(3), 4: breaking(4) },
    ...(results.some(({ modelled }) => modelled) && { modelDisagrees: count(results, disagrees) }),
  };
}
