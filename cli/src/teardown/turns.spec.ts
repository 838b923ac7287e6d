import fc from 'fast-check';
import { settleTurns, takeTurns } from './turns';

const NAMES = ['a', 'b', 'c', 'd', 'e'];
const plots = fc.tuple(
  ...NAMES.map((name) =>
    fc.record({
      name: fc.constant(name),
      reliers: fc.subarray(
        NAMES.filter((each) => each !== name),
        { maxLength: 2 },
      ),
      fate: fc.constantFrom('Gone', 'Gone', 'Gone', 'Gone', 'Refused', 'Stuck'),
    }),
  ),
);

async function play(plot, allowBreakage: boolean) {
  const ran: string[] = [];
  const all = plot.map(({ name, reliers, fate }) => ({
    ...{ name, reliers, after: reliers, outcome: fate === 'Refused' ? fate : undefined, sawGone: undefined },
    refuseForReliers() {
      this.outcome ??= 'Refused';
    },
    async run() {
      if (this.outcome) return;
      this.sawGone = all.filter(({ outcome }) => outcome === 'Gone').map((each) => each.name);
      await Promise.resolve();
      ran.push(name);
      this.outcome = fate;
    },
  }));
  settleTurns(all, allowBreakage);
  const refusedFirst = all.filter(({ outcome }) => outcome).map(({ name }) => name);
  await takeTurns(all, 0, allowBreakage);
  return { all, ran, refusedFirst };
}

it('begins a namespace exactly if all that rely on it have gone, and refuses early what it can foresee', async () => {
  let ordered = 0;
  const property = fc.asyncProperty(plots, async (plot) => {
    const { all, ran, refusedFirst } = await play(plot, false);
    const gone = all.filter(({ outcome }) => outcome === 'Gone').map(({ name }) => name);
    for (const { name, reliers, fate } of plot) {
      expect(ran.includes(name)).toBe(fate !== 'Refused' && reliers.every((each) => gone.includes(each)));
      if (reliers.some((each) => refusedFirst.includes(each))) expect(refusedFirst).toContain(name);
    }
    for (const { reliers, sawGone } of all.filter(({ name }) => ran.includes(name))) {
      expect(sawGone).toEqual(expect.arrayContaining(reliers));
      ordered += reliers.length;
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
  expect(ordered).toBeGreaterThan(100);
});

it('with --allow-breakage, runs every namespace once, also in a cycle', () =>
  fc.assert(
    fc.asyncProperty(plots, async (plot) =>
      expect((await play(plot, true)).ran.sort()).toEqual(
        plot.filter(({ fate }) => fate !== 'Refused').map(({ name }) => name),
      ),
    ),
    { seed: 1, numRuns: 300 },
  ));
