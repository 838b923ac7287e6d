import type { Mode } from '@tenure/config';
import { classify, TenureError, type ErrorReason } from '@tenure/errors';
import { refTo, type FindingStore } from '@tenure/findings';
import { idOf, type ObjectId } from '@tenure/kube';
import type { Telemetry } from '@tenure/telemetry';
import { Attempts } from './attempts';
import { ReconcileContext, type Readers } from './context';
import type { Request } from './queue';
import type { Reconciler, Verdict } from './reconciler';
import type { Repair } from './repair/repair';
import type { Repairer } from './repair/repairer';
import { errorsOf, reportOf, resultOf, type Result } from './result';

/** The cache cannot hold such an object, so nothing that was said about it can still be true. */
const OUT_OF_SIGHT = new Set<ErrorReason>(['KindMissing', 'NotWatched', 'Malformed']);

/** What every reconcile in one process works with. */
export interface Environment {
  readers: Readers;
  repairer: Repairer;
  telemetry: Telemetry;
  mode: Mode;
  pause?: { readonly stopsRepairs: boolean };
  /** A command that looks once stores nothing. */
  store?: FindingStore | undefined;
  /** For `doctor --fix`. Repairs to which this says no stay due. */
  approve?: ((repair: Repair) => boolean) | undefined;
}

/** A service that is paused works as it does in observe mode. */
export const modeNow = ({ mode, pause }: Environment): Mode => (pause?.stopsRepairs ? 'observe' : mode);

export const recordKey = (reconciler: Reconciler, key: string): string => `${reconciler.name} ${key}`;

/**
 * Reconciles one object: inspect it, make the repairs that are due, inspect it again until nothing new is due, and store
 * the result. It throws a Conflict if another replica stored a result for this object first.
 */
export async function reconcile(reconciler: Reconciler, request: Request, environment: Environment): Promise<Result> {
  const { readers, repairer, telemetry, store, approve } = environment;
  const mode = modeNow(environment);
  const [id, key] = [idOf(request.key), recordKey(reconciler, request.key)];
  const [previous, version] = [store?.get(key), store?.version(key)];
  const context = new ReconcileContext(readers, { ...request, acting: mode === 'enforce', memory: previous?.memory });
  const attempts = new Attempts(context, repairer, previous?.failing, approve);
  const state = reconciler.newState?.();
  const inspect = () => attempts.decide(() => inspectObject(reconciler, id, context, state)).catch(classify);

  let verdict = await telemetry.tracing.child(`inspect ${reconciler.kind.kind}`, inspect);
  return tracedIfNews(verdict, reconciler, request, { ...environment, mode }, async () => {
    if (!(verdict instanceof TenureError)) await repairer.recordLeftBehind(verdict.leftBehind);
    while (!(verdict instanceof TenureError) && (await attempts.tryDue(verdict))) verdict = await inspect();

    readers.signal.throwIfAborted();
    const result = resultOf(
      { verdict, ...attempts.outcomes() },
      { object: refTo(reconciler.kind, id), previous, mode },
    );
    observe(telemetry, reconciler, request, result);
    await store?.put(key, result.record, version);
    return result;
  });
}

function inspectObject(
  reconciler: Reconciler,
  id: ObjectId,
  context: ReconcileContext,
  state: unknown,
): Promise<Verdict> | Verdict {
  const object = context.get(reconciler.kind, id);
  // A reconciler that remembers the object decides for itself what it means that the object cannot be seen.
  if (object.state !== 'unknown' || context.hasMemory) return reconciler.inspect(id, context, state);
  if (OUT_OF_SIGHT.has(object.error.reason)) return {};
  throw object.error;
}

/**
 * A message's reconcile is already in a span. Any other gets one only if its first verdict says something new, because a
 * trace for each object of a resync would bury the traces that matter.
 */
function tracedIfNews(
  verdict: Verdict | TenureError,
  reconciler: Reconciler,
  { key, message, traceparents }: Request,
  { store, mode, telemetry }: Environment,
  work: () => Promise<Result>,
): Promise<Result> {
  if (message || !store) return work();
  const isNews =
    verdict instanceof TenureError ||
    (mode === 'enforce' && Boolean(verdict.repairs?.length)) ||
    !store.holds(recordKey(reconciler, key), reportOf(verdict));
  const span = { causes: traceparents, attributes: { 'tenure.key': key, 'tenure.mode': mode } };
  return isNews ? telemetry.tracing.span(`recheck ${reconciler.kind.kind}`, span, work) : work();
}

function observe(telemetry: Telemetry, { name }: Reconciler, { key, message }: Request, result: Result): void {
  const { metrics } = telemetry;
  const { record, applied } = result;
  const errors = errorsOf(result);
  const calm = applied.length > 0 ? 'repaired' : record.findings.length > 0 ? 'findings' : 'healthy';
  const outcome = errors.length === 0 ? calm : record.failing ? 'failed' : 'waiting';
  metrics.count('tenure_inspections', { reconciler: name, outcome });
  for (const error of errors) {
    metrics.count('tenure_errors', { class: error.errorClass, reason: error.reason });
    if (error.reason === 'Unexpected' && record.failing?.attempts === 1)
      telemetry.bug(error, { reconciler: name, key });
  }
  if (!message) return;
  const seconds = Math.max(0, Date.now() - message.time) / 1000;
  for (const { finding } of applied) metrics.repairLatency(seconds, { reason: finding.reason });
}
