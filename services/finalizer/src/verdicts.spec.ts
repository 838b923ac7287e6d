import { execFileSync } from 'node:child_process';
import { TenureError } from '@tenure/errors';
import { TEMPORAL_FINALIZER, TemporalNamespaces, TemporalSchedules } from '@tenure/events';
import { diagnose } from './diagnosis';
import { unreadable } from './obstacle';
import { obstacleOf, refusedById } from './server/refusals';
import { asksForDeletion } from './target';
import { leftBehind, releaseForced } from './verdicts';

const object = {
  ...{ name: 'orders', namespace: 'ci', uid: 'a', resourceVersion: '1' },
  ...{ createdAt: '2026-01-01T00:00:00Z', deletedAt: '2026-01-02T00:00:00Z' },
  ...{ finalizers: [TEMPORAL_FINALIZER], allowDeletion: true, forced: false, parent: { name: 'prod' } },
};
const target = { kind: TemporalNamespaces, object };
const frontend = { cluster: 'ci/prod', address: 'prod-frontend.ci.svc:7233' };
const failed = (code, details) => obstacleOf(frontend, 'describe Temporal namespace orders', { code, details });

it.each([
  { uid: 'b' },
  { deletedAt: undefined },
  { finalizers: ['foregroundDeletion'] },
  { allowDeletion: false },
  { forced: true },
  { ignored: true },
  { parent: { name: 'staging' } },
  { parent: { name: 'prod', namespace: 'other' } },
])('calls a deletion off after the change %p', (change) => {
  expect(asksForDeletion({ ...object, resourceVersion: '2' }, object)).toBe(true);
  expect(asksForDeletion({ ...object, ...change }, object)).toBe(false);
});

it('removes every copy of the finalizer, the last first, and no other', () => {
  const finalizers = [TEMPORAL_FINALIZER, 'foregroundDeletion', TEMPORAL_FINALIZER];
  expect(releaseForced({ ...target, object: { ...object, finalizers } }, false).change.patch).toEqual([
    { op: 'remove', path: '/metadata/finalizers/2' },
    { op: 'remove', path: '/metadata/finalizers/0' },
  ]);
});

it.each(["it's; echo no", '$(echo no) `echo no`', '--address=elsewhere:1 -y'])(
  'keeps %p one word of a command',
  (name) => {
    const { remedy } = leftBehind({ kind: TemporalSchedules, object: { ...object, parent: { name } } }, 'why');
    const words = execFileSync('sh', ['-c', `printf '%s\\n' ${remedy}`], { encoding: 'utf8' });
    expect(words.trimEnd().split('\n')).toEqual([
      'temporal',
      'schedule',
      'delete',
      '--schedule-id=orders',
      `--namespace=${name}`,
    ]);
  },
);

it('names the two causes that only the source of Temporal and of the operator shows', () => {
  expect(refusedById(failed(3, 'Namespace not set on request.')).advice).toContain('before 1.23');
  expect(refusedById(failed(7, 'no')).advice).not.toContain('1.23');
  const reset = { code: 14, details: 'read ECONNRESET' };
  expect(obstacleOf({ ...frontend, mesh: 'istio' }, 'describe', reset).advice).toMatch(/istio mesh.*sidecar/);
  expect(obstacleOf(frontend, 'describe', reset).advice).not.toContain('sidecar');
});

it('tells an outage in the same words each time', () => {
  expect(failed(4, 'Deadline exceeded after 5.001s').message).toBe(failed(4, 'Deadline exceeded after 5.2s').message);
  expect(failed(14, 'Last error: connect ECONNREFUSED (04:30:01)').message).toMatch(/\) refuses connections$/);
});

it("never passes on an error that would be taken for the object's own absence or change", () => {
  const errors = [failed(5, 'gone'), failed(6, 'exists'), unreadable(new TenureError('Gone', 'NotFound', 'gone'))];
  expect(errors.map(({ errorClass }) => errorClass)).toEqual(['Transient', 'Transient', 'Denied']);
});

it('takes a name that does not resolve for a blocked deletion only inside the cluster', () => {
  const unresolved = failed(14, 'Name resolution failed for target dns:prod-frontend.ci.svc:7233');
  expect(diagnose(target, unresolved, true).findings).toMatchObject([{ reason: 'DeletionBlocked' }]);
  expect(diagnose(target, unresolved, false)).toEqual({
    unchecked: [{ what: expect.stringContaining('ci/orders'), why: expect.stringContaining('temporal.addresses') }],
    requeueAfterMs: expect.any(Number),
  });
});
