// The order among the namespaces of one run. A namespace goes after those that rely on it.
import { reach } from '@tenure/deletion';
import { someOf } from '@tenure/text';
import type { NamespaceTeardown } from './namespace-teardown';
import { EXIT_CODES } from './outcome';

type Turn = Pick<NamespaceTeardown, 'name' | 'after' | 'outcome' | 'refuseForReliers' | 'run'>;

const stays = ({ outcome }: Turn): boolean => outcome !== undefined && EXIT_CODES[outcome] !== 0;

const earlierThan = ({ after }: Turn, all: Turn[]): Turn[] => all.filter(({ name }) => after.includes(name));

/** Refuses the namespace if one that relies on it stays, and says whether it did. */
function refuseIfReliedOn(turn: Turn, all: Turn[]): boolean {
  const staying = earlierThan(turn, all).filter(stays);
  if (turn.outcome || staying.length === 0) return false;
  turn.refuseForReliers(`These rely on it, and do not go: ${someOf(staying.map(({ name }) => name))}.`);
  return stays(turn);
}

/**
 * Refuses, before anything is deleted, each namespace whose turn would never come. With `allowBreakage` none is refused,
 * and the namespaces of a cycle go side by side. No cycle is left among those that go.
 */
export function settleTurns(all: Turn[], allowBreakage: boolean | undefined): void {
  const earlier = (turn: Turn): Turn[] => earlierThan(turn, all);
  const before = new Map(all.map((turn) => [turn, reach(earlier(turn), earlier)]));
  for (const turn of all) {
    const cycle = all
      .filter((other) => before.get(turn)?.has(other) && before.get(other)?.has(turn))
      .map(({ name }) => name);
    if (cycle.length > 0 && !allowBreakage)
      turn.refuseForReliers(`These rely on each other, so none can go first: ${someOf(cycle)}.`);
    turn.after = turn.after.filter((name) => !cycle.includes(name));
  }
  if (!allowBreakage) while (all.some((turn) => refuseIfReliedOn(turn, all)));
}

/** Runs each namespace as soon as those that rely on it have ended. `settleTurns` must have been called. */
export async function takeTurns(all: Turn[], deadline: number, allowBreakage: boolean | undefined): Promise<void> {
  const runs = new Map<Turn, Promise<void>>();
  const runOf = (turn: Turn): Promise<void> => {
    const run =
      runs.get(turn) ??
      Promise.all(earlierThan(turn, all).map(runOf)).then(() => {
        if (!allowBreakage) refuseIfReliedOn(turn, all);
        return turn.run(deadline);
      });
    runs.set(turn, run);
    return run;
  };
  await Promise.all(all.map(runOf));
}
