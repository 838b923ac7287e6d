import fc from 'fast-check';
import { KEEP_UNTIL_ANNOTATION, parseKeepUntil } from './keep-until';
import { matchesPattern } from './pattern';
import { choose } from './select';

const NOW = Date.parse('2030-06-15T12:00:00Z');
const DAY = 86_400_000;
const namespace = (name: string, ageMs = 10 * DAY, metadata = {}) => ({
  metadata: { name, uid: name, creationTimestamp: new Date(NOW - ageMs).toISOString(), ...metadata },
});
const chosen = (namespaces, selection = {}, home = undefined) =>
  choose(namespaces, { match: 'pr-*', max: 20, ...selection }, NOW, home).chosen.map(({ metadata }) => metadata.name);

it.each([
  ['2030-06-15', '2030-06-16T00:00:00Z'],
  [' 2030-06-15T18:30:00Z ', '2030-06-15T18:30:00Z'],
  ['2030-06-15T18:30:00+02:00', '2030-06-15T16:30:00Z'],
])('keep-until %j lasts until %s', (value, end) => expect(parseKeepUntil(value)).toBe(Date.parse(end)));

it.each([
  '',
  'true',
  '7d',
  '1',
  '2020',
  '2020-02-30',
  '2020-6-1',
  '01/02/2020',
  '2020-06-15T18:30:00',
  '2020-06-15 ok',
])('keep-until %j cannot be read, and spares the namespace', (value) => {
  const kept = namespace('pr-1', DAY, { annotations: { [KEEP_UNTIL_ANNOTATION]: value } });
  expect(choose([kept], { match: 'pr-*', max: 1 }, NOW)).toMatchObject({
    chosen: [],
    spared: [{ reason: 'KeepUntilUnreadable' }],
  });
});

it('repeats no credential from a keep-until that cannot be read', () => {
  const kept = namespace('pr-1', DAY, {
    annotations: { [KEEP_UNTIL_ANNOTATION]: 'ask https://ci:hunter2@ci.example' },
  });
  expect(choose([kept], { match: 'pr-*', max: 1 }, NOW).spared[0].message).toMatch(/^(?!.*hunter2).*"ask /);
});

it.each(['*', '**', '*-1', '-*', '', '!a', 'pr-?', 'PR-*', 'pr-.*'])('the pattern %j matches nothing', (pattern) =>
  expect(matchesPattern(pattern, 'pr-1')).toBe(false),
);

it('chooses a namespace from the moment that it is old enough', () =>
  expect(chosen([namespace('pr-old', DAY), namespace('pr-young', DAY - 1000)], { olderThan: DAY })).toEqual([
    'pr-old',
  ]));

it("spares Kubernetes' namespaces and Tenure's", () => {
  const all = ['default', 'demo', 'deploy', 'kube-system'].map((name) => namespace(name));
  expect([chosen(all, { match: 'de*' }, 'deploy'), chosen(all, { match: 'k*' })]).toEqual([['demo'], []]);
});

it('counts against the limit only what it would begin to delete', () => {
  const all = [namespace('pr-1'), namespace('pr-2'), namespace('pr-3', DAY, { deletionTimestamp: 'set' })];
  expect([1, 2].map((max) => choose(all, { match: 'pr-*', max }, NOW).refusal)).toEqual([
    expect.stringContaining('2 namespaces'),
    undefined,
  ]);
});

it('chooses by name and age alone, so that no label or annotation can add a namespace', () => {
  const values = fc.oneof(fc.string(), fc.constantFrom('true', '2020-01-01', '2999-01-01', 'pr-1'));
  const marks = fc.dictionary(
    fc.constantFrom(KEEP_UNTIL_ANNOTATION, 'tenure.dev/ignore', 'kubernetes.io/metadata.name'),
    values,
  );
  const name = fc.stringMatching(/^(pr-|pr|xpr-)[a-c]{1,2}$/);
  let seen = 0;
  const property = fc.property(name, fc.nat(2 * DAY), marks, (each, age, annotations) => {
    if (chosen([namespace(each, age, { annotations, labels: annotations })], { olderThan: DAY }).length === 0) return;
    seen++;
    expect([each.startsWith('pr-'), age >= DAY]).toEqual([true, true]);
    expect([undefined, '2020-01-01']).toContain(annotations[KEEP_UNTIL_ANNOTATION]);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
  expect(seen).toBeGreaterThan(30);
});
