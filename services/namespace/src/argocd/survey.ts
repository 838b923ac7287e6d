import type { ClusterSecret } from '@tenure/events';
import pLimit from 'p-limit';
import { candidates, listedNames, optedIn, suspendedNames, type Situation, type Timing } from './list-edit';
import type { Clock, Destination, Standing } from './standing';
import { readSuspensions } from './suspensions';

const CHECKS_AT_ONCE = 8;

/**
 * The standing of each name that a Secret lists or has suspended. With `confirming`, every name on which an edit would
 * depend is then asked about afresh.
 */
export async function survey(
  secret: ClusterSecret,
  destination: Destination,
  clock: Clock,
  confirming?: Timing,
): Promise<Situation> {
  const standings = new Map<string, Standing>();
  const slots = pLimit(CHECKS_AT_ONCE);
  const ask = async (names: string[], afresh: boolean, peer?: string): Promise<void> => {
    const answers = names.map((name) =>
      slots(async () => [name, await destination.standing({ name, afresh, peer })] as const),
    );
    for (const [name, standing] of await Promise.all(answers)) standings.set(name, standing);
  };
  const isOpen = (name: string): boolean => standings.get(name)?.state === 'open';

  const suspensions = readSuspensions(secret, clock.now());
  const listed = listedNames(secret);
  await ask(listed, false);
  if (optedIn(secret)) await ask(suspendedNames({ secret, suspensions }), false, listed.find(isOpen));
  // The time is fixed here, so that no name becomes removable between being confirmed and being removed.
  const situation = { secret, suspensions, standings, now: clock.now() };
  if (!confirming) return situation;

  const { remove, restore } = candidates(situation, confirming);
  const listedAgain = suspensions.current.map(({ name }) => name).filter((name) => listed.includes(name));
  await ask([...new Set([...remove, ...listedAgain])], true);
  if (restore.length === 0) return situation;
  // A restored name must have as much access as its peer, so the choice of that peer is confirmed too.
  for (const name of listed) {
    if (!remove.includes(name)) await ask([name], true);
    if (isOpen(name)) break;
  }
  await ask(restore, true, listed.find(isOpen));
  return situation;
}
