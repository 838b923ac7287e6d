import { requestOf } from './request';

const match = ['pr-*'];

it.each([
  [[], {}, 'name a namespace'],
  [[], { match: ['*'] }, 'literal prefix'],
  [[], { match: [''] }, 'literal prefix'],
  [[], { match: ['a*', 'b*'] }, 'only once'],
  [[], { selector: ['a=b'] }, 'only narrows'],
  [['pr-1'], { olderThan: '7d' }, 'only narrows'],
  [[], { match, selector: [''] }, '--selector is empty'],
  [[], { match, olderThan: '' }, 'duration above 0'],
  [[], { match, olderThan: '7' }, 'duration above 0'],
  [[], { match, tenant: ['acme'] }, 'capsule.clastix.io/tenant=NAME'],
  [['pr-2'], { match }, 'not both'],
  [['pr-*'], {}, "use --match 'pr-*'"],
  [['tenant/acme', 'pr-1'], {}, 'only name'],
  [['tenant/'], {}, "not a Tenant's name"],
  [['tenant/acme'], { keepNamespace: true }, 'cannot be used with a Tenant'],
  [[], { sweep: 'pr' }, '--yes or --dry-run'],
  [[], { sweep: 'pr', yes: true, allowBreakage: true }, '--allow-breakage cannot be used'],
  [[], { sweep: 'pr', yes: true, allowUnchecked: true }, '--allow-unchecked cannot be used'],
])('refuses %j with %j', (names, options, words) => expect(() => requestOf(names, options)).toThrow(words));

it('requires every selector that is given', () =>
  expect(requestOf([], { match, selector: ['a=b', 'c'], olderThan: '1d' })).toEqual({
    by: 'pattern',
    selection: { match: 'pr-*', selector: 'a=b,c', olderThan: 86_400_000, max: 20 },
  }));
