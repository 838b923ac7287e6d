import { isSilenced, withSeverity } from './silence';

it.each([
  ['data-*', 'data-1', true],
  ['DATA-*', 'data-1', true],
  ['volume/*-1', 'data-1', true],
  ['data', 'data-1', false],
  ['data.?', 'data-1', false],
  ['!other', 'data-1', false],
  ['!a*', '!ab', true],
  ['a\\*', 'a\\b', true],
  ['a\\*', 'a*', false],
])('pattern %s against name %s gives %s', (object, name, expected) => {
  const finding = { reason: 'Stuck', object: { kind: 'Volume', name } };
  expect(isSilenced(finding, [{ reason: 'Stuck', object }])).toBe(expected);
});

it.each([
  ['a Namespace that matches', { kind: 'Namespace', name: 'pr-22' }, undefined, 'info'],
  ['an object in one', { kind: 'Pod', namespace: 'pr-22', name: 'x' }, undefined, 'info'],
  ['a volume that is claimed from one', { kind: 'PersistentVolume', name: 'x' }, ['pr-22'], 'info'],
  ['a list that also has another', { kind: 'Secret', namespace: 'argocd', name: 'x' }, ['pr-22', 'prod'], 'warning'],
  ['an object in no namespace', { kind: 'APIService', name: 'pr-22' }, undefined, 'warning'],
])('takes the severity of the first entry that covers %s', (_, object, namespaces, severity) => {
  const entries = [
    { reason: 'Other', severity: 'error' },
    { reason: 'R', namespace: 'pr-*', severity: 'info' },
    { reason: 'R', severity: 'warning' },
  ];
  expect(withSeverity({ reason: 'R', severity: 'error', object, namespaces }, entries).severity).toBe(severity);
});
