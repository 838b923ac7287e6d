import type { DeletionTools, ServerEffect } from '@tenure/controller';
import { classify, TenureError } from '@tenure/errors';
import type { TemporalCluster } from '@tenure/events';
import { keyOf } from '@tenure/kube';
import { readOrBlock } from './home';
import { Obstacle } from './obstacle';
import { operatorMayCall } from './operator';
import { refuseDuringUninstall, refuseInIgnoredNamespace } from './protections';
import { Crowded } from './server/bulkhead';
import type { TemporalConnection } from './server/connection';
import type { TargetReader } from './target-reader';
import { asksForDeletion, serverResourceOf } from './target';

const MOST_TRIES = 5;
/** A deletion takes the server well under a second. */
const STALLED_MS = 10_000;
/** A call by name that is this long on its way could arrive after the name has been given to a new namespace. */
const SLOW_MS = 1000;

/** After a Conflict, the controller reads the object again and makes a new decision. */
const conflict = (why: string): TenureError => new TenureError('Conflict', 'Conflict', why);

/** Everything that the decision rested on, read live. The object itself comes last, so that its read is the freshest. */
async function confirmDecision(
  reader: TargetReader,
  cluster: TemporalCluster,
  refuseIfPaused: DeletionSteps['refuseIfPaused'],
): Promise<void> {
  const { target, live } = reader;
  const startedAt = performance.now();
  await Promise.all([refuseDuringUninstall(live), refuseInIgnoredNamespace(target, live)]);
  const twin = await reader.liveTwin(cluster);
  if (twin) throw conflict(`${target.kind.kind} ${keyOf(twin)} uses the same Temporal data`);
  const home = await reader.home(live);
  const now = 'cluster' in home ? home.cluster : undefined;
  if (now?.uid !== cluster.uid || now.ready !== cluster.ready || now.readinessChangedAt !== cluster.readinessChangedAt)
    throw conflict('its TemporalCluster has changed');
  await refuseIfPaused();
  const object = await readOrBlock(live, target.kind, target.object);
  if (!object || !asksForDeletion(object, target.object)) throw conflict('the object no longer asks for this deletion');
  reader.context.api.assertFresh(startedAt);
}

/**
 * Throws while the server is running a deletion of this namespace by name or, with `alsoById`, any deletion by id.
 *
 * The server runs the two as separate workflows. If they overlap, the slower one goes on looking for the name for five
 * minutes. That hangs its caller, and deletes whichever namespace takes the name meanwhile.
 */
export async function refuseOverlap(
  server: TemporalConnection,
  namespace: string,
  { now, alsoById = false }: { now: number; alsoById?: boolean },
): Promise<void> {
  const since = (await server.deletingSince(namespace)) ?? (alsoById ? await server.deletingSince() : undefined);
  if (since === undefined) return;
  if (now - since < STALLED_MS) throw new Crowded();
  throw new Obstacle(
    'Transient',
    'DeletionUnderWay',
    'the server has not finished an earlier deletion, which may also be holding up temporal-operator',
    "Check that Temporal's worker service runs. Until that deletion ends, do not use this name again, because a new " +
      'namespace would be deleted too.',
  );
}

export interface DeletionSteps extends Omit<DeletionTools, 'signal'> {
  /** The frontend gave no answer at an earlier try, so the cluster may be about to turn Ready. */
  afterOutage: boolean;
  /** Called just before a schedule is deleted. */
  onDeleteSchedule: () => void;
}

/** Looks at the server after a call that gave no clear answer. */
async function unlessDone<T>(call: Promise<T>, remains: () => Promise<boolean>): Promise<T | 'absent' | 'deleted'> {
  try {
    return await call;
  } catch (error) {
    // The reply may have been lost. If the server does not answer the look either, the first error stands.
    if (classify(error).is('Timeout', 'Unreachable', 'ServerError') && !(await remains().catch(() => true)))
      return 'deleted';
    // The server gives these answers both for what it has just deleted and for what it will not delete.
    if (!classify(error).is('InvalidArgument', 'NotFound') || (await remains())) throw error;
    return 'absent';
  }
}

/** Runs `send` with a place in the budget, which is kept only if the server deleted something or gave no clear answer. */
async function withinBudget<T extends string>(
  reserve: DeletionSteps['reserve'],
  confirm: () => Promise<void>,
  send: () => Promise<T>,
): Promise<T> {
  const reservation = await reserve();
  let effect: ServerEffect = 'nothing';
  try {
    await confirm();
    const answer = await send().catch((error: unknown) => {
      if (classify(error).errorClass === 'Transient') effect = 'unknown';
      throw error;
    });
    if (answer === 'deleted') effect = 'deleted';
    return answer;
  } finally {
    await reservation.close(effect);
  }
}

/**
 * The only code that destroys data. It resolves once the resource is not on the server.
 *
 * A namespace is deleted by id, which spares a successor: that can be registered only after this object has gone, and
 * the id is read before the object is confirmed. But where the operator may call at the same moment, it is deleted by
 * name, as the operator does, because the server merges two deletions by name into one.
 */
export async function deleteOnServer(
  server: TemporalConnection,
  reader: TargetReader,
  cluster: TemporalCluster,
  { reserve, refuseIfPaused, afterOutage, onDeleteSchedule }: DeletionSteps,
): Promise<'deleted' | 'absent'> {
  const resource = serverResourceOf(reader.target);
  const { namespace, schedule } = resource;
  const confirm = (): Promise<void> => confirmDecision(reader, cluster, refuseIfPaused);
  // A schedule is not described first: that needs the server's workers, and deleting it does not.
  const id = await server.namespaceId(namespace);
  if (schedule !== undefined) {
    if (id === undefined) return 'absent';
    const answer = await withinBudget(reserve, confirm, () => {
      onDeleteSchedule();
      return unlessDone(server.deleteSchedule(namespace, schedule), () => server.has(resource));
    });
    return answer === 'deleted' ? answer : 'absent';
  }

  const byName = afterOutage || operatorMayCall(cluster, reader.context.now());
  const remains = async (): Promise<boolean> => (await server.namespaceId(namespace)) === id;
  let deleted = false;
  for (let tries = 0, gone = id === undefined; ; tries++) {
    // The last check keeps the finalizer, and so the name, for as long as an overlapping deletion is running.
    const askedAt = performance.now();
    await refuseOverlap(server, namespace, { now: reader.context.now(), alsoById: byName && tries === 0 });
    if (gone) return deleted ? 'deleted' : 'absent';
    if (tries === MOST_TRIES) throw new Crowded();
    if (byName && performance.now() - askedAt > SLOW_MS) {
      const message = 'the frontend answers too slowly for a deletion by name to be safe';
      throw new Obstacle('Transient', 'SlowFrontend', message, 'Check the server. Tenure keeps trying.');
    }
    const answer = await withinBudget(reserve, confirm, () =>
      unlessDone(server.deleteNamespace(namespace, byName ? undefined : id), remains),
    );
    deleted ||= answer === 'deleted';
    gone = !(await remains());
    if (!gone && answer !== 'crowded out') {
      const message = 'the server accepted the deletion, but still has the namespace';
      throw new Obstacle('Transient', 'NoEffect', message, 'Check the server. Tenure keeps trying.');
    }
  }
}
