import { TemporalNamespaces } from '@tenure/events';
import { operatorDeadline, operatorMayCall } from './operator';

const at = (seconds: number) => new Date(seconds * 1000).toISOString();
const cluster = { createdAt: at(10), readinessChangedAt: at(20), ready: true };

it.each([
  ['a Ready cluster', {}, { cluster }, 160],
  [
    'a cluster that turned Ready after the deletion began',
    {},
    { cluster: { ...cluster, readinessChangedAt: at(500) } },
    560,
  ],
  ['a cluster that is not Ready', {}, { cluster: { ...cluster, ready: false } }, 0],
  ['an error that the operator reported', { operatorFailed: true }, { cluster }, 0],
  ['a schedule whose TemporalNamespace is Ready', {}, { cluster, namespace: { provisioned: true } }, 160],
  ['a schedule whose TemporalNamespace is not', {}, { cluster, namespace: {} }, 0],
  ['a parent that is gone', {}, { missing: 'TemporalCluster ci/prod' }, 105],
])('gives the operator its time for %s', (_, object, home, seconds) => {
  const target = { kind: TemporalNamespaces, object: { deletedAt: at(100), ...object } };
  expect(operatorDeadline(target, home, 60_000)).toBe(seconds * 1000);
});

it.each([
  ['Ready', {}, true],
  ['lately not Ready', { ready: false, readinessChangedAt: at(990) }, true],
  ['long not Ready', { ready: false }, false],
  ['new, and never Ready', { ready: false, createdAt: at(990), readinessChangedAt: at(990) }, false],
])('expects a call from the operator on a cluster that is %s: %j, %p', (_, change, expected) => {
  expect(operatorMayCall({ ...cluster, ...change }, 1_000_000)).toBe(expected);
});
