import { DiscardPolicy, StorageType, type AccountLimits, type StreamConfig, type StreamInfo } from '@nats-io/jetstream';
import { nanos } from '@nats-io/transport-node';
import { abortable, pause } from '@tenure/async';
import { known, lookUp, UsageError } from '@tenure/errors';
import { classifyNats } from './nats-errors';
import { isAtLeast } from './server-version';
import type { BusSession, StreamRole } from './session';

const MIB = 1024 * 1024;
const DAY_MS = 86_400_000;
const PURGE_CHECK_MS = 5000;
/** A check that finds too few messages cannot show a later purge, so a stream that is still filling is checked this often. */
const FILLING_CHECK_MS = 250;

/**
 * A stream with at least this many messages has some that hardly ever change: each kind's coverage, or the cluster's
 * identity.
 */
const SETTLED = [
  ['events', 10],
  ['state', 1],
] as const;

const LIMITS: Record<StreamRole, Partial<StreamConfig>> = {
  // Only the latest message per subject, so these follow the size of the cluster and not its history.
  events: { max_msgs_per_subject: 1 },
  state: { max_msgs_per_subject: 1 },
  audit: { max_msgs: 50_000, max_bytes: 64 * MIB, max_age: nanos(30 * DAY_MS) },
  timeline: { max_msgs: 50_000, max_bytes: 32 * MIB, max_age: nanos(30 * DAY_MS) },
};

/** For an account that wants every stream to have a size: the most that one gets, and its share of the account. */
const SIZES: Record<StreamRole, { bytes: number; share: number }> = {
  events: { bytes: 256 * MIB, share: 1 / 2 },
  state: { bytes: 64 * MIB, share: 1 / 8 },
  audit: { bytes: 64 * MIB, share: 1 / 8 },
  timeline: { bytes: 32 * MIB, share: 1 / 16 },
};

/** JetStream's codes for a size that is more than the storage left, is missing, or is over the account's limit. */
const SIZE_REFUSED = [10047, 10113, 10122];

export async function streamInfo(session: BusSession, role: StreamRole): Promise<StreamInfo | undefined> {
  const read = session.call(
    `read stream ${session.stream(role)}`,
    () => session.manager.streams.info(session.stream(role)),
    'StreamMissing',
  );
  return known(await lookUp(read));
}

/** Creates the streams that are missing. Safe when every replica does it at once. */
export async function ensureStreams(session: BusSession, replicas: number): Promise<void> {
  if (replicas > 1 && !isAtLeast(session.serverVersion, '2.10.0')) {
    // On 2.9, two racing compare-and-set writes to a replicated stream both win.
    throw new UsageError(`bus.replicas above 1 needs NATS 2.10 or later, and this is ${session.serverVersion}`);
  }
  for (const role of ['events', 'state', 'audit'] as const)
    await session.call(`set up stream ${session.stream(role)}`, () => ensure(session, role, replicas));
}

/** An account may have been sized for the other three streams alone, so a failure here does not end the session. */
export async function ensureTimeline(session: BusSession, replicas: number): Promise<void> {
  await abortable(ensure(session, 'timeline', replicas), session.signal).catch((error: unknown) => {
    throw classifyNats(`set up stream ${session.stream('timeline')}`, error);
  });
}

async function ensure(session: BusSession, role: StreamRole, replicas: number): Promise<void> {
  const { streams } = session.manager;
  const name = session.stream(role);
  const find = () =>
    streams.info(name).catch((error: unknown) => {
      if (!classifyNats('', error).is('StreamMissing')) throw error;
    });
  const existing = await find();
  if (existing) {
    if (existing.config.num_replicas !== replicas) await streams.update(name, { num_replicas: replicas });
    return;
  }
  try {
    await create(session, role, replicas);
  } catch (error) {
    // If another replica has just created it, NATS looks for room for a second copy, and may call itself full.
    if (!(await find())) throw error;
  }
}

async function create(session: BusSession, role: StreamRole, replicas: number): Promise<void> {
  const { manager } = session;
  const config = {
    name: session.stream(role),
    subjects: [`${session.prefix}.${role}.>`],
    storage: StorageType.File,
    discard: DiscardPolicy.Old,
    num_replicas: replicas,
    ...LIMITS[role],
  };
  const addSized = async (): Promise<void> => {
    const account = await manager.getAccountInfo();
    const tier = Object.entries(account.tiers ?? {}).find(([key]) => key === `R${replicas}`)?.[1];
    // A stream that made room by dropping its oldest messages would make objects look deleted.
    const discard = role === 'events' || role === 'state' ? DiscardPolicy.New : DiscardPolicy.Old;
    await manager.streams.add({ ...config, discard, max_bytes: sizeWithin((tier ?? account).limits, role, replicas) });
  };
  // The timeline always keeps to its share, so that it cannot crowd out the streams that repairs depend on.
  if (role === 'timeline') return addSized();
  try {
    await manager.streams.add(config);
  } catch (error) {
    if (!SIZE_REFUSED.includes(classifyNats('', error).code ?? 0)) throw error;
    await addSized();
  }
}

/** The size depends only on the limits of the account, so replicas that create a stream at once agree on it. */
function sizeWithin(limits: AccountLimits, role: StreamRole, replicas: number): number {
  const { bytes, share } = SIZES[role];
  const ceilings = [bytes, (limits.max_storage / replicas) * share, limits.storage_max_stream_bytes];
  return Math.floor(Math.min(...ceilings.filter((ceiling) => ceiling > 0)));
}

/**
 * Ends the session if someone purges a stream. NATS does not tell readers of a purge, so the watcher would never
 * publish the lost messages again. A purge is recognised by every message having been replaced between two checks.
 */
export async function endOnPurge(session: BusSession, everyMs = PURGE_CHECK_MS): Promise<void> {
  for (const [role, least] of SETTLED) {
    const name = session.stream(role);
    const look = () =>
      session.call(`read stream ${name}`, async () => (await session.manager.streams.info(name)).state);
    let before = await look();
    session.spawn(async () => {
      for (let fillingUntil = 0; ;) {
        if (before.messages < least) fillingUntil = performance.now() + everyMs;
        await pause(Math.min(everyMs, performance.now() < fillingUntil ? FILLING_CHECK_MS : Infinity), session.signal);
        if (session.signal.aborted) return;
        const now = await look();
        if (before.messages >= least && now.first_seq > before.last_seq)
          throw classifyNats(`rely on stream ${name}`, 'it was purged');
        before = now;
      }
    });
  }
}
