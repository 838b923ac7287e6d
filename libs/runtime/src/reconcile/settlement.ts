import { backoffMs, type TenureError } from '@tenure/errors';
import type { Mode } from '../config/schema';
import { failureFinding } from '../findings/failures';
import type { ObjectRef, Report } from '../findings/finding';
import type { KeyRecord } from '../findings/store';
import { changeDigest } from '../repair/repair';
import { isWorthReporting, reportOf } from './report';
import type { Outcome } from './run';

const LASTING_MS = 20_000;
const DENIED_RETRY_MS = 50_000;

export interface Settlement {
  record: KeyRecord;
  errors: TenureError[];
  /** How long until the key is run again. Without it, that is left to an event or the sweep. */
  nextMs: number | undefined;
}

/** `Infinity` leaves it to an event or the sweep. */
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

/** An inspection that failed proves nothing, so what was open stays open. */
function reportAfter(
  error: TenureError,
  subject: ObjectRef,
  previous: KeyRecord | undefined,
  lasting: boolean,
): Report {
  const findings = previous?.findings.filter(({ reason }) => reason !== 'InspectionFailed') ?? [];
  if (error.errorClass !== 'Pending' && isWorthReporting(error, lasting))
    findings.push(failureFinding('InspectionFailed', subject, error));
  return { findings, unchecked: previous?.unchecked ?? [] };
}

/** From what a run came to: what to store about the key, and when to look again. */
export function settle(
  { inspected, failures }: Outcome,
  subject: ObjectRef,
  previous: KeyRecord | undefined,
  mode: Mode,
  now = Date.now(),
): Settlement {
  const errors = [...failures.map(({ error }) => error), ...('error' in inspected ? [inspected.error] : [])];
  const since = previous?.failing?.since ?? now;
  const attempts = (previous?.failing?.attempts ?? 0) + 1;
  const lasting = now - since >= LASTING_MS;
  const report =
    'error' in inspected
      ? reportAfter(inspected.error, subject, previous, lasting)
      : reportOf(inspected.verdict, failures, lasting);

  const recheckMs = ('verdict' in inspected ? inspected.verdict.recheckAfterMs : undefined) ?? Infinity;
  const retryMs = errors.reduce((soonest, error) => Math.min(soonest, retryAfterMs(error, attempts)), Infinity);
  const afterMs = Math.max(0, Math.min(recheckMs, retryMs));
  const failed =
    failures.length > 0 || errors.some(({ errorClass }) => errorClass !== 'Pending' && errorClass !== 'Gone');
  const parked =
    afterMs === Infinity && errors.length > 0 && errors.every(({ errorClass }) => errorClass === 'Terminal');

  const memory = 'verdict' in inspected ? inspected.verdict.memory : previous?.memory;
  const record: KeyRecord = { ...report, ...(memory !== undefined && { memory }) };
  if (failed) {
    const changes = Object.fromEntries(failures.map(({ repair, error }) => [changeDigest(repair), error.reason]));
    const intents = Object.fromEntries(
      failures.flatMap(({ repair, intentId }) => (intentId ? [[changeDigest(repair), intentId]] : [])),
    );
    record.failing = {
      since,
      attempts,
      blocked: errors.every((error) => isWorthReporting(error, lasting)),
      changes: 'error' in inspected ? { ...previous?.failing?.changes, ...changes } : changes,
      intents: 'error' in inspected ? { ...previous?.failing?.intents, ...intents } : intents,
    };
  }
  if (parked) record.wait = { until: Number.MAX_SAFE_INTEGER, mode, parked };
  else if (afterMs < Infinity && (failed || report.findings.length > 0)) record.wait = { until: now + afterMs, mode };
  return { record, errors, nextMs: afterMs < Infinity ? afterMs : undefined };
}
