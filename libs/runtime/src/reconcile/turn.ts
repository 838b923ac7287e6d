import { classify } from '@tenure/errors';
import type { Identity } from '@tenure/events';
import { idOf, keyOf } from '@tenure/kube';
import type { Telemetry } from '@tenure/telemetry';
import type { Mode } from '../config/schema';
import { refTo } from '../findings/finding';
import type { FindingStore } from '../findings/store';
import type { Repairer } from '../repair/repairer';
import { KeyInspection, type Sources } from './inspection';
import type { Reconciler } from './reconciler';
import { reportOf } from './report';
import { KeyRun, type Inspected, type Outcome } from './run';
import { settle, type Settlement } from './settlement';
import type { Work } from './work';

export interface TurnParts {
  sources: Sources;
  store: FindingStore;
  repairer: Repairer;
  telemetry: Telemetry;
  mode: Mode;
}

export interface TurnResult extends Settlement {
  /** Another replica stored its verdict first, so this one's was not stored. */
  overtaken: boolean;
  acted: boolean;
  /** The subject, if the turn changed it. */
  written?: Identity | undefined;
}

/** What a turn comes to when nothing is wrong or stored, as for nearly every key of a sweep. */
const HEALTHY: TurnResult = {
  record: { findings: [], unchecked: [] },
  errors: [],
  nextMs: undefined,
  overtaken: false,
  acted: false,
};

export const recordKey = (reconciler: Reconciler, key: string): string => `${reconciler.name} ${key}`;

function count(
  { metrics }: Telemetry,
  reconciler: Reconciler,
  work: Work,
  { applied }: Outcome,
  { record, errors }: Settlement,
): void {
  const calm = applied.length > 0 ? 'repaired' : record.findings.length > 0 ? 'findings' : 'healthy';
  const outcome = errors.length === 0 ? calm : record.failing ? 'failed' : 'waiting';
  metrics.count('tenure_inspections', { reconciler: reconciler.name, outcome });
  for (const error of errors) metrics.count('tenure_errors', { class: error.errorClass, reason: error.reason });
  if (!work.message) return;
  const seconds = Math.max(0, Date.now() - work.message.time) / 1000;
  for (const { finding } of applied) metrics.repairLatency(seconds, { reason: finding.reason });
}

/** One key's turn: its run inside a span, and then its verdict stored. */
export async function takeTurn(reconciler: Reconciler, key: string, work: Work, parts: TurnParts): Promise<TurnResult> {
  const { sources, store, repairer, telemetry, mode } = parts;
  const { tracing } = telemetry;
  const stored = recordKey(reconciler, key);
  const [previous, version] = [store.get(stored), store.version(stored)];
  const id = idOf(key);
  const cluster = new KeyInspection(sources, {
    acting: mode === 'enforce',
    since: work.since,
    tombstone: work.tombstone,
    memory: previous?.memory,
  });
  if (work.written) cluster.learn(reconciler.subject, id, { object: work.written });
  const run = new KeyRun(reconciler, id, cluster, repairer, { failedBefore: previous?.failing });

  const isDue = (first: Inspected): boolean =>
    cluster.acting && 'verdict' in first && Boolean(first.verdict.repairs?.length);

  async function conclude(first: Inspected): Promise<TurnResult> {
    const outcome = await run.finish(first);
    sources.signal.throwIfAborted();
    const settlement = settle(outcome, refTo(reconciler.subject, id), previous, mode);
    count(telemetry, reconciler, work, outcome, settlement);
    const error = await store.put(stored, settlement.record, version).then(() => undefined, classify);
    if (error?.reason === 'MessageTooLarge')
      telemetry.log.error({ key, why: error.message }, 'findings too large to store');
    else if (error && error.errorClass !== 'Conflict') throw error;
    const wrote = outcome.applied.some(
      ({ change }) => change.kind === reconciler.subject && keyOf(change.object) === key,
    );
    const subject = cluster.get(reconciler.subject, id);
    const written = wrote && subject.state === 'found' ? subject.value : undefined;
    return { ...settlement, acted: isDue(first), overtaken: error?.errorClass === 'Conflict', written };
  }

  const span = {
    causes: work.traceparents,
    attributes: { ...work.message?.attributes, 'tenure.key': key, 'tenure.mode': mode },
  };
  if (work.message) {
    return tracing.span(
      `process ${work.message.kind}`,
      { ...span, kind: 'consumer', startTime: work.message.receivedAt },
      async () => conclude(await tracing.span(`inspect ${reconciler.subject.kind}`, {}, () => run.inspect())),
    );
  }
  // Most keys in a sweep have no news, and a trace for each would bury the ones that matter.
  const first = await run.inspect();
  if (
    'verdict' in first &&
    Object.values(first.verdict).every((part) => part === undefined) &&
    !previous &&
    !store.get(stored)
  ) {
    telemetry.metrics.count('tenure_inspections', { reconciler: reconciler.name, outcome: 'healthy' });
    return HEALTHY;
  }
  const quiet = 'verdict' in first && !isDue(first) && store.holds(stored, reportOf(first.verdict));
  return quiet ? conclude(first) : tracing.span(`recheck ${reconciler.subject.kind}`, span, () => conclude(first));
}
