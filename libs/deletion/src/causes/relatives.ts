// For a finalizer that no catalogue knows: the related objects, and which of them its controller waits for. The report
// offers to delete those, so a word such as "waiting" is not enough. A controller also waits for a last backup.
import { uniqueBy } from '@tenure/findings';
import { isCustom } from '../forecast/marks';
import { hasName } from '../logs/errors';
import type { Evidence } from '../read/evidence';
import type { Item } from '../read/item';
import { ownedBy } from './dependents';
import { referringTo } from './references';
import { mayWork, type HeldObject } from './ways-out';

const GUARDS_USE = /in-?use|used-?by|reference-protection/i;
const IS_USED =
  /(?<!(?:not|no longer|n't) (?:\w+ )?)\b(in use|(used|referenced|referred to) by|still (using|uses?|references?|referencing)|dependents?)\b/i;
const MUST_GO =
  /\bwait\w* (for|on|until) .*\b(deleted|deletion|removed|removal|gone|terminated)\b|\b(still (exists?|present|ha(s|ve))|remain(s|ing)?)\b|\b(delete|remove)\b.* first\b|\bmust be (deleted|removed)\b/i;

export interface Relatives {
  /** The objects that must go first. */
  dependents: Item[];
  /** Objects that it owns, and objects that refer to it. Nothing shows that the controller waits for these. */
  children: Item[];
  referrers: Item[];
}

/** Whether the controller's words about `held` say that `other` must go first. They must name it, or its kind. */
export function isAwaited(held: Item, other: Item, said: string[]): boolean {
  const { type, object } = other;
  const namesIt = (words: string): boolean =>
    object.metadata.name !== held.object.metadata.name && hasName(words, object.metadata.name);
  // `users` names a kind only as a word of its own, and `Backup` in "the backup of X" does not speak of all Backups.
  const namesKind = (words: string): boolean =>
    type.kind !== held.type.kind && (hasName(words.toLowerCase(), type.plural) || hasName(words, type.kind));
  return said.some((words) => (IS_USED.test(words) || MUST_GO.test(words)) && (namesIt(words) || namesKind(words)));
}

const uidOf = ({ object }: Item): string => object.metadata.uid;

function without(items: Item[], others: Item[]): Item[] {
  const uids = new Set(others.map(uidOf));
  return items.filter((each) => !uids.has(uidOf(each)));
}

export async function relativesOf(
  evidence: Evidence,
  { item, entry, controller, paused }: HeldObject,
  finalizer: string,
  said: string[],
): Promise<Relatives> {
  if (entry || paused || !mayWork(controller.state) || !evidence.context.policy.readsSensitive)
    return { dependents: [], children: [], referrers: [] };
  const [owned, referring] = await Promise.all([
    controller.state === 'Running' ? ownedBy(evidence, item) : [],
    referringTo(evidence, item, finalizer),
  ]);
  // On a custom resource, `protect` may also mean that someone has asked for the object to be kept.
  const guardsUse = GUARDS_USE.test(finalizer) || (!isCustom(item.type) && finalizer.includes('protect'));
  // What the controller has made since the deletion began, such as a last backup, is its work and no obstacle.
  const earlier = owned.filter(
    ({ object }) => object.metadata.creationTimestamp <= (item.object.metadata.deletionTimestamp ?? ''),
  );
  const awaited = [...earlier, ...without(referring, owned)].filter((each) => isAwaited(item, each, said));
  const dependents = uniqueBy([...awaited, ...(guardsUse ? without(referring, owned) : [])], uidOf);
  return { dependents, children: without(owned, dependents), referrers: without(referring, [...dependents, ...owned]) };
}
