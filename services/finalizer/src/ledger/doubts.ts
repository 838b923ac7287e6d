import type { CatalogueEntry } from '@tenure/deletion';
import { sentences } from '@tenure/text';
import type { Facts, Leak } from './judgement';

/** A clean-up that surely did not run leaves something only if that thing existed, and did not go by another way. */
export function withDoubts(
  leak: Leak | undefined,
  { hold, terminating }: Pick<Facts, 'hold' | 'terminating'>,
  entry: CatalogueEntry | undefined,
): Leak | undefined {
  if (!leak || !entry || hold.unreadKinds) return leak;
  const goesAlong = terminating && entry.goesWithNamespace;
  if (goesAlong === 'always') return undefined;
  const doubt = goesAlong
    ? 'If the thing was kept in this namespace, it went with the namespace.'
    : leak.state === 'confirmed' &&
      hold.things.length === 0 &&
      entry.forcing.identity.length > 0 &&
      'The object named nothing, so the thing may never have been made.';
  return doubt ? { state: 'unconfirmed', why: sentences(leak.why, doubt) } : leak;
}
