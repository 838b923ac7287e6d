import { optedIn } from '@tenure/deletion';
import type { ClusterSecret } from '@tenure/events';
import pLimit from 'p-limit';
import { candidates, listedNames, suspendedNames, type ListFacts, type Timing } from './list-edit';
import type { Clock, Destination, NamespaceHealth } from './namespace-health';
import { readSuspensions } from './suspensions';

const CHECKS_AT_ONCE = 8;

/**
 * Checks each name that a Secret lists or has suspended. With `confirming`, every name on which an edit would depend is
 * then checked again, bypassing all caches.
 */
export async function gatherFacts(
  secret: ClusterSecret,
  destination: Destination,
  clock: Clock,
  confirming?: Timing,
): Promise<ListFacts> {
  const healthByName = new Map<string, NamespaceHealth>();
  const slots = pLimit(CHECKS_AT_ONCE);
  const ask = async (names: string[], bypassCache: boolean, peer?: string): Promise<void> => {
    const answers = names.map((name) =>
      slots(async () => [name, await destination.check({ name, bypassCache, peer })] as const),
    );
    for (const [name, health] of await Promise.all(answers)) healthByName.set(name, health);
  };
  const isOpen = (name: string): boolean => healthByName.get(name)?.state === 'open';

  const suspensions = readSuspensions(secret, clock.now());
  const listed = listedNames(secret);
  await ask(listed, false);
  if (optedIn(secret)) await ask(suspendedNames({ secret, suspensions }), false, listed.find(isOpen));
  // The time is fixed here, so that no name becomes removable between being confirmed and being removed.
  const facts = { secret, suspensions, healthByName, now: clock.now() };
  if (!confirming) return facts;

  const { remove, restore } = candidates(facts, confirming);
  const listedAgain = suspensions.current.map(({ name }) => name).filter((name) => listed.includes(name));
  await ask([...new Set([...remove, ...listedAgain])], true);
  if (restore.length === 0) return facts;
  // A restored name must have as much access as its peer, so the choice of that peer is confirmed too.
  for (const name of listed) {
    if (!remove.includes(name)) await ask([name], true);
    if (isOpen(name)) break;
  }
  await ask(restore, true, listed.find(isOpen));
  return facts;
}
