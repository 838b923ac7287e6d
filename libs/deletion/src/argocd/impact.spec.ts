import { found, TenureError, unknown } from '@tenure/errors';
import { impactOf } from './impact';

const lookup = (value) => (value === '?' ? unknown(new TenureError('Denied', 'Forbidden', 'no right')) : found(value));

it.each([
  ['all', '?', true, 'info', /goes on syncing/, 0],
  ['none', '', true, undefined, /^Argo CD's next full sync/, 0],
  ['none', 'normal', true, 'warning', /goes on syncing/, 0],
  ['none', 'strict', true, undefined, /^Argo CD's next full sync/, 0],
  ['none', 'strict', false, undefined, /^Unless Argo CD is older than 3.5,/, 1],
  ['none', '?', true, undefined, /^Unless resource.respectRBAC is normal,/, 1],
  ['some', '', true, 'warning', /^Unless Argo CD's cluster-wide rights cover/, 1],
  ['?', '?', true, undefined, /^Unless Argo CD has cluster-wide rights, or resource/, 2],
])('judges rights %j, respectRBAC %j and a usable first entry %j', (rights, setting, first, severity, words, gaps) => {
  const impact = impactOf(lookup(rights), lookup(setting), first);
  expect([impact.severity, impact.consequence, impact.unknown.length]).toEqual([
    severity,
    expect.stringMatching(words),
    gaps,
  ]);
});
