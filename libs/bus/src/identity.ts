import { classify, UsageError } from '@tenure/errors';
import * as z from 'zod';
import type { BusSession } from './session';

const schema = z.object({ version: z.literal(1), uid: z.string().optional(), authority: z.string().optional() });

/**
 * Identifies a cluster by the UID of `kube-system` or, if Tenure may not read that, by a digest of its certificate
 * authority.
 */
export type ClusterIdentity = Omit<z.infer<typeof schema>, 'version'>;

function differ(a: ClusterIdentity, b: ClusterIdentity): boolean {
  if (a.uid && b.uid) return a.uid !== b.uid;
  return a.authority !== undefined && b.authority !== undefined && a.authority !== b.authority;
}

const subjectOf = ({ prefix }: BusSession): string => `${prefix}.state.cluster`;

/** Gives nothing if the streams are not bound to a cluster yet. */
function identityIn(message: Awaited<ReturnType<BusSession['lastMessage']>>): ClusterIdentity | undefined {
  try {
    return schema.parse(message?.json());
  } catch {
    return undefined;
  }
}

export const boundCluster = async (session: BusSession): Promise<ClusterIdentity | undefined> =>
  identityIn(await session.lastMessage('state', subjectOf(session)));

/** Claims the streams for this cluster, or refuses them if they are another's. */
export async function bindToCluster(session: BusSession, identity: ClusterIdentity): Promise<void> {
  const subject = subjectOf(session);
  for (;;) {
    const message = await session.lastMessage('state', subject);
    const bound = identityIn(message);
    if (bound && differ(bound, identity)) {
      throw new UsageError(
        `the NATS streams with prefix "${session.prefix}" belong to another cluster: set another bus.prefix, or delete the streams ${session.prefix}_*`,
      );
    }
    if (bound && (bound.uid ?? !identity.uid)) return;
    try {
      await session.publish(subject, JSON.stringify({ version: 1, ...identity }), {
        'Nats-Expected-Last-Subject-Sequence': String(message?.seq ?? 0),
      });
      return;
    } catch (error) {
      if (classify(error).errorClass !== 'Conflict') throw error;
    }
  }
}
