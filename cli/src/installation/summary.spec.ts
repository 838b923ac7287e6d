import { summarize } from './summary';

const minute = (count) => new Date(count * 60_000).toISOString();
const summary = (parts) =>
  summarize({ records: [], entries: [], leaks: [], findings: [], now: 100 * 60_000, ...parts }, 10 * 60_000);
const stuck = { reason: 'NamespaceStuck', object: { kind: 'Namespace', name: 'pr-1' } };
const said = (event, at, began) => ({ ...stuck, event, time: minute(at), began: began && minute(began) });

it('counts each repair once by its last outcome, and each leak, under its Tenant', () => {
  const record = (id, outcome, tenant, at = 20) => ({ id, outcome, tenant, time: minute(at) });
  const records = [
    ...[record('a', 'intended'), record('a', 'failed', 'acme'), record('a', 'applied', 'acme')],
    ...[record('b', 'failed', 'acme'), record('c', 'applied'), record('d', 'applied', 'acme', 5)],
    ...[record('e', 'left', 'acme'), record('f', 'conflict', 'acme')],
  ];
  const leaks = [{ goneAt: minute(20) }, { goneAt: minute(20), closed: {} }, { goneAt: minute(5) }];
  expect(summary({ records, leaks: leaks.map((each) => ({ ...each, tenant: 'zeta' })) })).toEqual([
    { tenant: 'acme', repairs: { applied: 1, failed: 1 }, stuck: [], leaks: { total: 0, open: 0 } },
    { tenant: 'zeta', repairs: { applied: 0, failed: 0 }, stuck: [], leaks: { total: 2, open: 1 } },
    { tenant: null, repairs: { applied: 1, failed: 0 }, stuck: [], leaks: { total: 0, open: 0 } },
  ]);
});

it.each([
  ['from the start of the deletion', [said('opened', 20, 15), said('cleared', 30, 15)], [], ['cleared 15']],
  [
    'from the finding in old records',
    [said('opened', 20), said('changed', 25), said('cleared', 30)],
    [],
    ['cleared 10'],
  ],
  ['not before the period', [said('opened', 2, 1), said('cleared', 3, 1)], [], []],
  ['in full if it reaches into the period', [said('opened', 2, 1), said('cleared', 12, 1)], [], ['cleared 11']],
  ['until now while it is open', [said('opened', 2, 1)], [{ ...stuck, began: minute(1) }], ['stuck 99']],
  ['with no timeline', [], [{ ...stuck, since: minute(40) }], ['stuck 60']],
  ['not for ever if its end was lost', [said('opened', 20, 15)], [], ['unknown 5']],
  [
    'once if one deletion stuck twice',
    [said('opened', 20, 15), said('cleared', 21, 15), said('opened', 22, 15), said('cleared', 25, 15)],
    [],
    ['cleared 10'],
  ],
  [
    'twice if a name was used again',
    [said('opened', 20, 15), said('cleared', 21, 15), said('opened', 50, 45), said('cleared', 60, 45)],
    [],
    ['cleared 15', 'cleared 6'],
  ],
])('times a stuck namespace %s', (_, entries, findings, expected) =>
  expect(
    summary({ entries, findings }).flatMap((each) =>
      each.stuck.map(({ state, seconds }) => `${state} ${seconds / 60}`),
    ),
  ).toEqual(expected),
);
