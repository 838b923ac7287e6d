import { TenureError } from '@tenure/errors';
import { Volumes } from '@tenure/events';
import { finding } from '../findings/finding';
import { settle } from './settlement';

const NOW = 1_000_000;
const subject = { kind: 'PersistentVolume', name: 'data' };
const open = finding('VolumeUnlabelled', subject, { message: 'm', remedy: 'r' });
const repair = {
  finding: open,
  done: 'labelled',
  evidence: {},
  change: { verb: 'patch', kind: Volumes, object: { name: 'data', uid: 'u' }, patch: {} },
};
const reasons = ({ record }) => record.findings.map(({ reason }) => reason);

function failed(errorClass, previous, details) {
  const error = new TenureError(errorClass, 'Why', 'no', details);
  return settle(
    { inspected: { verdict: { repairs: [repair] } }, applied: [], failures: [{ repair, error }] },
    subject,
    previous,
    'enforce',
    NOW,
  );
}

it('stores nothing and sets no timer for a healthy key', () => {
  expect(settle({ inspected: { verdict: {} }, applied: [], failures: [] }, subject, undefined, 'enforce')).toEqual({
    record: { findings: [], unchecked: [] },
    errors: [],
  });
});

it.each([
  ['Conflict', ['VolumeUnlabelled'], 100, 250],
  ['Transient', ['VolumeUnlabelled'], 100, 250],
  ['Denied', ['VolumeUnlabelled', 'RepairFailed'], 30_000, 60_000],
])('after a first %s error, reports %j and retries in %d to %d ms', (errorClass, expected, least, most) => {
  const settlement = failed(errorClass);
  expect(reasons(settlement)).toEqual(expected);
  expect(settlement.nextMs).toBeGreaterThanOrEqual(least);
  expect(settlement.nextMs).toBeLessThanOrEqual(most);
});

it('parks a key after a Terminal error', () => {
  const settlement = failed('Terminal');
  expect(reasons(settlement)).toContain('RepairFailed');
  expect(settlement.nextMs).toBeUndefined();
  expect(settlement.record.wait.parked).toBe(true);
});

it('reports a Transient error once it lasts, and backs off no further than 30 s', () => {
  const settlement = failed('Transient', {
    findings: [],
    unchecked: [],
    failing: { since: NOW - 60_000, attempts: 500, changes: {} },
  });
  expect(reasons(settlement)).toContain('RepairFailed');
  expect(settlement.nextMs).toBeGreaterThan(20_000);
  expect(settlement.nextMs).toBeLessThanOrEqual(30_000);
});

it('honours Retry-After', () => {
  expect(failed('Transient', undefined, { retryAfterMs: 7000 }).nextMs).toBe(7000);
});

it.each([
  ['Pending', ['VolumeUnlabelled']],
  ['Denied', ['VolumeUnlabelled', 'InspectionFailed']],
])('closes no finding when the inspection itself ends in a %s error', (errorClass, expected) => {
  const outcome = { inspected: { error: new TenureError(errorClass, 'Why', 'no') }, applied: [], failures: [] };
  expect(reasons(settle(outcome, subject, { findings: [open], unchecked: [] }, 'enforce'))).toEqual(expected);
});
