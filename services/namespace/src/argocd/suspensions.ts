import {
  digestOf,
  FORGOTTEN_ANNOTATION,
  LONGEST_SUSPENDED_RECORD,
  OLDER_ANNOTATION,
  SUSPENDED_ANNOTATION,
  type ClusterSecret,
} from '@tenure/events';
import { isNamespaceName, keyOf } from '@tenure/kube';
import * as z from 'zod';

export const SUSPENSION_MS = 7 * 86_400_000;
const MOST_FORGOTTEN = 200;
/** The API server allows 256 KiB of annotations. The rest is for the forgotten names, and for the Secret's owner. */
const ROOM_BYTES = 220 * 1024;
/** However large the other annotations are, the record may hold 200 names of the greatest length. */
const LEAST_ROOM_BYTES = 26 * 1024;
const LONGEST_TIME = '0000-00-00T00:00:00.000Z';

/** A name that Tenure took out of the list, and when. */
export interface Suspension {
  name: string;
  at: string;
}

const forgottenSchema = z.object({
  version: z.literal(1),
  /** The latest names that left the record without being restored. */
  names: z.array(z.string().refine(isNamespaceName)),
  /** How many earlier names left the record, beyond those in `names`. */
  more: z.int().nonnegative(),
  /** Some names left the record before they expired, for lack of room. */
  full: z.boolean(),
  /** Text that could not be read was written over. */
  unreadable: z.boolean(),
});
export type Forgotten = z.infer<typeof forgottenSchema>;

const NOTHING_FORGOTTEN: Forgotten = { version: 1, names: [], more: 0, full: false, unreadable: false };

export interface Suspensions {
  /** Oldest first. */
  current: Suspension[];
  /** Names that are still on record, but too old to be restored. */
  expired: string[];
  /** The parts of the annotations that Tenure did not write for this Secret. They are ignored. */
  damaged: string[];
  forgotten: Forgotten;
}

type Holder = Pick<
  ClusterSecret,
  'name' | 'namespace' | 'server' | 'suspended' | 'suspendedOlder' | 'forgotten' | 'otherAnnotationBytes'
>;

const recordSchema = z.object({ version: z.literal(1), namespaces: z.array(z.unknown()) });
const entrySchema = z.object({ name: z.string().refine(isNamespaceName), at: z.iso.datetime(), check: z.string() });

/**
 * An entry's checksum, which does not match for a name that was typed in or copied from another Secret. It guards
 * against accidents only: whoever can edit the annotation can edit the list. The UID is left out, so that a Secret
 * restored from a backup keeps its record.
 */
const checkOf = (secret: Holder, name: string): string => digestOf([keyOf(secret), secret.server, name]).slice(0, 8);

export function readSuspensions(secret: Holder, now: number): Suspensions {
  const damaged: string[] = [];
  const parse = <T>(schema: z.ZodType<T>, text = ''): T | undefined => {
    try {
      return text.trim() ? schema.parse(JSON.parse(text)) : undefined;
    } catch {
      damaged.push(text);
      return undefined;
    }
  };
  const sound = new Map<string, Suspension>();
  for (const text of [secret.suspendedOlder, secret.suspended])
    for (const entry of parse(recordSchema, text)?.namespaces ?? []) {
      const { data } = entrySchema.safeParse(entry);
      if (data && data.check === checkOf(secret, data.name)) {
        // If both annotations have a name, the main one has its latest suspension.
        sound.delete(data.name);
        sound.set(data.name, { name: data.name, at: data.at });
      } else damaged.push(JSON.stringify(entry));
    }
  const isCurrent = ({ at }: Suspension): boolean => now - Date.parse(at) < SUSPENSION_MS;
  return {
    current: [...sound.values()].filter(isCurrent),
    expired: [...sound.values()].filter((each) => !isCurrent(each)).map(({ name }) => name),
    forgotten: parse(forgottenSchema, secret.forgotten) ?? NOTHING_FORGOTTEN,
    damaged,
  };
}

/** One annotation's value. `null` removes it in a merge patch. */
export function recordOf(secret: Holder, suspensions: Suspension[]): string | null {
  const namespaces = suspensions.map((each) => ({ ...each, check: checkOf(secret, each.name) }));
  return namespaces.length > 0 ? JSON.stringify({ version: 1, namespaces }) : null;
}

/** The oldest of these names, for which the Secret has no room. */
export function withoutRoom(secret: Holder, names: string[]): string[] {
  const bytesOf = (name: string): number => JSON.stringify({ name, at: LONGEST_TIME, check: '12345678' }).length + 1;
  const free = Math.max(LEAST_ROOM_BYTES, ROOM_BYTES - (secret.otherAnnotationBytes ?? 0));
  let room = Math.min(LONGEST_SUSPENDED_RECORD, free) - JSON.stringify({ version: 1, namespaces: [] }).length;
  const last = names.findLastIndex((name) => (room -= bytesOf(name)) < 0);
  return names.slice(0, last + 1);
}

/** What has been forgotten once the expired names and `crowdedOut` have left. Names that are `present` do not count. */
export function forgottenAfter(
  { forgotten, expired, damaged }: Suspensions,
  crowdedOut: string[],
  present: string[],
): Forgotten {
  const here = new Set(present);
  const names = [...new Set([...forgotten.names, ...expired, ...crowdedOut])].filter((name) => !here.has(name));
  const more = forgotten.more + Math.max(0, names.length - MOST_FORGOTTEN);
  return {
    version: 1,
    names: names.slice(-MOST_FORGOTTEN),
    more,
    full: crowdedOut.length > 0 || (forgotten.full && names.length + more > 0),
    unreadable: forgotten.unreadable || damaged.length > 0,
  };
}

/**
 * The annotations of a merge patch that stores the records. An annotation that is absent and not needed is left out.
 */
export function writeSuspensions(
  secret: Holder,
  suspensions: Suspension[],
  forgotten: Forgotten,
): Record<string, string | null> {
  const notice = forgotten.names.length + forgotten.more > 0 || forgotten.unreadable ? JSON.stringify(forgotten) : null;
  return {
    [SUSPENDED_ANNOTATION]: recordOf(secret, suspensions),
    ...(secret.suspendedOlder !== undefined && { [OLDER_ANNOTATION]: null }),
    ...((notice ?? secret.forgotten) !== undefined && { [FORGOTTEN_ANNOTATION]: notice }),
  };
}
