import { backoffMs } from '@tenure/async';
import type { Mode } from '@tenure/config';
import { TenureError } from '@tenure/errors';
import {
  fact,
  failureFinding,
  findingId,
  uniqueBy,
  withEvidence,
  type Finding,
  type KeyRecord,
  type ObjectRef,
  type Report,
} from '@tenure/findings';
import type { Failure } from './context';
import type { Verdict } from './reconciler';
import { Withheld } from './repair/guards';
import { changeDigest, describeChange, isIgnored, repairId, targetOf, type Repair } from './repair/repair';

/** A passing error becomes a finding once it has lasted this long. */
const LASTING_MS = 20_000;
const DENIED_RETRY_MS = 50_000;
const MOST_CHANGES_SHOWN = 10;
const CHANGE_SIZE_SHOWN = 32 * 1024;

/** What a reconcile comes to. */
export interface Result {
  /** What to store about the object: its open findings, and the state of its retries. */
  record: KeyRecord;
  /** Without it, the next reconcile is left to an event or the resync. */
  requeueAfterMs: number | undefined;
  /** The last inspection's verdict, or the error that it threw. */
  verdict: Verdict | TenureError;
  applied: Repair[];
  failures: Failure[];
}

export const errorsOf = ({ verdict, failures }: Pick<Result, 'verdict' | 'failures'>): TenureError[] => [
  ...failures.map(({ error }) => error),
  ...(verdict instanceof TenureError ? [verdict] : []),
];

const isWorthReporting = ({ errorClass, reason }: TenureError, lasting: boolean): boolean =>
  lasting || errorClass === 'Denied' || errorClass === 'Terminal' || reason === 'Unexpected';

/** `Infinity` leaves the retry to an event or the resync. */
function retryAfterMs(error: TenureError, attempts: number): number {
  switch (error.errorClass) {
    case 'Conflict':
    case 'Transient':
      return backoffMs(attempts, error);
    case 'Denied':
      return backoffMs(1, error, { baseMs: DENIED_RETRY_MS, maxMs: DENIED_RETRY_MS });
    case 'Pending':
      return error.retryAfterMs === undefined ? Infinity : Math.min(Math.max(error.retryAfterMs, 100), DENIED_RETRY_MS);
    case 'Gone':
    case 'Terminal':
      return Infinity;
  }
}

function shownChange(repair: Repair): Record<string, unknown> {
  const change = describeChange(repair);
  return JSON.stringify(change).length > CHANGE_SIZE_SHOWN
    ? { verb: change.verb, object: change.object, omitted: 'too large to show' }
    : change;
}

/** The findings of repairs that have not been made, each with its changes. Repairs may share a finding. */
function dueFindings(repairs: Repair[]): Finding[] {
  const due = new Map<string, Finding>();
  for (const repair of repairs) {
    const id = findingId(repair.finding);
    const open = due.get(id) ?? { ...repair.finding, changes: [] };
    due.set(id, open);
    if (open.namespaces && open.namespaces !== repair.finding.namespaces)
      open.namespaces = [...new Set([...open.namespaces, ...(repair.finding.namespaces ?? [])])];
    if (isIgnored(repair)) {
      const where = repair.owner ? ` on ${repair.owner.name}` : '';
      const ignored = fact(
        'ignored',
        `Tenure does not repair this, because of the annotation tenure.dev/ignore${where}.`,
      );
      const { evidence, message } = withEvidence(repair.finding, ignored);
      Object.assign(open, { severity: 'info', evidence, message });
    } else if (open.changes && open.changes.length < MOST_CHANGES_SHOWN) open.changes.push(shownChange(repair));
  }
  return [...due.values()];
}

/** What a verdict leaves open: its findings, its repairs that are still due, and why those were not made. */
export function reportOf(verdict: Verdict, failures: Failure[] = [], lasting = false): Report {
  const repairs = verdict.repairs ?? [];
  const stillDue = new Set(repairs.map(repairId));
  const whyNot = failures.flatMap(({ repair, error }) => {
    if (error instanceof Withheld) return [error.finding];
    return stillDue.has(repairId(repair)) && isWorthReporting(error, lasting)
      ? [failureFinding('RepairFailed', targetOf(repair), error, repair.finding.namespaces)]
      : [];
  });
  const findings = [...dueFindings(repairs), ...(verdict.findings ?? []), ...whyNot.slice(0, MOST_CHANGES_SHOWN)];
  return { findings: uniqueBy(findings, findingId), unchecked: verdict.unchecked ?? [] };
}

/** An inspection that failed proves nothing, so whatever was stored stays. */
function recordAfter(
  error: TenureError,
  object: ObjectRef,
  previous: KeyRecord | undefined,
  lasting: boolean,
): KeyRecord {
  const findings = previous?.findings.filter(({ reason }) => reason !== 'InspectionFailed') ?? [];
  if (error.errorClass !== 'Pending' && isWorthReporting(error, lasting))
    findings.push(failureFinding('InspectionFailed', object, error));
  return { findings, unchecked: previous?.unchecked ?? [], memory: previous?.memory };
}

/** Works out what to store about the object, and when to reconcile it again. */
export function resultOf(
  { verdict, applied, failures }: Pick<Result, 'verdict' | 'applied' | 'failures'>,
  { object, previous, mode }: { object: ObjectRef; previous: KeyRecord | undefined; mode: Mode },
  now = Date.now(),
): Result {
  const errors = errorsOf({ verdict, failures });
  const since = previous?.failing?.since ?? now;
  const attempts = (previous?.failing?.attempts ?? 0) + 1;
  const lasting = now - since >= LASTING_MS;
  const threw = verdict instanceof TenureError;
  const record: KeyRecord = threw
    ? recordAfter(verdict, object, previous, lasting)
    : { ...reportOf(verdict, failures, lasting), memory: verdict.memory };

  if (failures.length > 0 || errors.some(({ errorClass }) => errorClass !== 'Pending' && errorClass !== 'Gone')) {
    const earlier = threw ? previous?.failing : undefined;
    const [changes, intents] = [{ ...earlier?.changes }, { ...earlier?.intents }];
    for (const { repair, error, intentId, endedAs } of failures) {
      const digest = changeDigest(repair);
      changes[digest] = endedAs ?? error.reason;
      if (intentId) intents[digest] = intentId;
    }
    const blocked = errors.every((error) => isWorthReporting(error, lasting));
    record.failing = { since, attempts, blocked, changes, intents };
  }

  const askedMs = (threw ? undefined : verdict.requeueAfterMs) ?? Infinity;
  const afterMs = Math.max(
    0,
    errors.reduce((soonest, error) => Math.min(soonest, retryAfterMs(error, attempts)), askedMs),
  );
  const parked =
    afterMs === Infinity && errors.length > 0 && errors.every(({ errorClass }) => errorClass === 'Terminal');
  if (parked) record.wait = { until: Number.MAX_SAFE_INTEGER, mode, parked };
  else if (afterMs < Infinity && (record.failing || record.findings.length > 0))
    record.wait = { until: now + afterMs, mode };
  return { record, requeueAfterMs: afterMs < Infinity ? afterMs : undefined, verdict, applied, failures };
}
