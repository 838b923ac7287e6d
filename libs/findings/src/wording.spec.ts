import { execFileSync } from 'node:child_process';
import { command, printable } from '@tenure/text';
import fc from 'fast-check';
import { isSilenced } from './silence';
import { kubectl } from './wording';

it('quotes any words so that a real shell reads them back, and prints no control character', () => {
  const word = fc.oneof(
    fc.string({ unit: fc.constantFrom(...'a \'"\\$`!;&|*~#=(){}\n\t\u001b\u009b\u202eé') }),
    fc.string(),
  );
  const words = fc.sample(word, { seed: 3, numRuns: 400 });
  const line = command('printf', '%s\\0', ...words);
  expect(printable(line)).toBe(line);
  expect(execFileSync('bash', ['-c', line], { encoding: 'utf8' }).split('\0').slice(0, -1)).toEqual(words);
});

it('never lets a name pass for a flag', () => {
  expect(
    kubectl(
      'delete',
      { apiVersion: 'rbac.authorization.k8s.io/v1', plural: 'rolebindings' },
      { namespace: 'a', name: '--all' },
    ),
  ).toBe('kubectl delete rolebindings.rbac.authorization.k8s.io/--all -n a');
});

it.each([
  [{}, true],
  [{ reason: 'DeletionPending' }, false],
  [{ object: 'orders' }, true],
  [{ object: 'order' }, false],
  [{ object: 'temporalnamespace/ci-*/o*s' }, true],
  [{ namespace: 'ci-*' }, true],
  [{ namespace: 'ci-*', object: 'billing' }, false],
  [{ namespace: 'c.-1' }, false],
  [{ namespace: 'ci-1*1' }, false],
])('silence entry %j hides the finding: %s', (entry, hidden) => {
  const finding = {
    reason: 'DeletionBlocked',
    object: { kind: 'TemporalNamespace', namespace: 'ci-1', name: 'orders' },
  };
  expect(isSilenced(finding, [{ reason: 'DeletionBlocked', ...entry }])).toBe(hidden);
});
