import { TenureError } from '@tenure/errors';
import { Volumes } from '@tenure/events';
import { resultOf } from './result';

const NOW = 1_000_000;
const object = { kind: 'PersistentVolume', name: 'data' };
const open = { reason: 'VolumeUnlabelled', severity: 'error', object, message: 'm', remedy: 'r', causes: [] };
const repair = {
  finding: open,
  done: 'labelled',
  evidence: {},
  change: { verb: 'patch', kind: Volumes, object: { name: 'data', uid: 'u' }, patch: {} },
};
const reasons = ({ record }) => record.findings.map(({ reason }) => reason);

function failed(errorClass, previous, details) {
  const error = new TenureError(errorClass, 'Why', 'no', details);
  const tried = { verdict: { repairs: [repair] }, applied: [], failures: [{ repair, error }] };
  return resultOf(tried, { object, previous, mode: 'enforce' }, NOW);
}

it('stores nothing and sets no timer for a healthy key', () => {
  const result = resultOf({ verdict: {}, applied: [], failures: [] }, { object, mode: 'enforce' });
  expect([result.record, result.requeueAfterMs]).toEqual([{ findings: [], unchecked: [] }, undefined]);
});

it.each([
  ['Conflict', ['VolumeUnlabelled'], 100, 250],
  ['Transient', ['VolumeUnlabelled'], 100, 250],
  ['Denied', ['VolumeUnlabelled', 'RepairFailed'], 30_000, 60_000],
])('after a first %s error, reports %j and retries in %d to %d ms', (errorClass, expected, least, most) => {
  const result = failed(errorClass);
  expect(reasons(result)).toEqual(expected);
  expect(result.requeueAfterMs).toBeGreaterThanOrEqual(least);
  expect(result.requeueAfterMs).toBeLessThanOrEqual(most);
});

it('parks a key after a Terminal error', () => {
  const result = failed('Terminal');
  expect(reasons(result)).toContain('RepairFailed');
  expect(result.requeueAfterMs).toBeUndefined();
  expect(result.record.wait.parked).toBe(true);
});

it('reports a Transient error once it lasts, and backs off no further than 30 s', () => {
  const result = failed('Transient', {
    findings: [],
    unchecked: [],
    failing: { since: NOW - 60_000, attempts: 500, changes: {} },
  });
  expect(reasons(result)).toContain('RepairFailed');
  expect(result.requeueAfterMs).toBeGreaterThan(20_000);
  expect(result.requeueAfterMs).toBeLessThanOrEqual(30_000);
});

it('honours Retry-After', () => {
  expect(failed('Transient', undefined, { retryAfterMs: 7000 }).requeueAfterMs).toBe(7000);
});

it.each([
  ['Pending', ['VolumeUnlabelled']],
  ['Denied', ['VolumeUnlabelled', 'InspectionFailed']],
])('closes no finding when the inspection itself ends in a %s error', (errorClass, expected) => {
  const tried = { verdict: new TenureError(errorClass, 'Why', 'no'), applied: [], failures: [] };
  const previous = { findings: [open], unchecked: [], memory: { kept: true } };
  const result = resultOf(tried, { object, previous, mode: 'enforce' });
  expect([reasons(result), result.record.memory]).toEqual([expected, { kept: true }]);
});
