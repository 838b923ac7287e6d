import { unlisted } from '@tenure/controller';
import { TenureError } from '@tenure/errors';
import { renderEnding, renderReport } from './report';
import { renderTrees } from './tree';

const many = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const dangling = (at) => ({
  ...{ reason: 'DanglingReference', severity: 'warning', message: 'It points into dead.', remedy: `Patch ${at}.` },
  ...{ object: { kind: 'RoleBinding', namespace: `team-${at}`, name: 'ci' }, causes: [], namespaces: ['dead'] },
});

it('shows 20,000 findings about one dead namespace as one entry, and each with verbose', () => {
  const report = { findings: many(20_000, dangling), unchecked: [] };
  for (const lines of [renderReport(report), [...renderTrees(report.findings, 'dead'), ...renderEnding(report)]]) {
    expect(lines).toHaveLength(6);
    expect(lines.join('\n')).toMatch(/and 19989 more \(--verbose shows each\)[^]*1 open finding: 1 warning\.$/);
  }
  expect(renderReport(report, true).filter((line) => line.includes('Patch'))).toHaveLength(20_000);
});

it('keeps a few similar findings apart', () =>
  expect(renderReport({ findings: many(3, dangling), unchecked: [] }).at(-1)).toBe('3 open findings: 3 warnings.'));

it('sums up the kinds that may not be listed, and no other gap', () => {
  const refusal = new TenureError('Denied', 'Forbidden', 'no');
  const refused = many(45, (at) => unlisted({ apiVersion: 'v1', plural: `kind${at}` }, undefined, refusal));
  const report = { findings: [], unchecked: [...refused, { what: 'pods', why: 'timed out' }] };
  expect(renderReport(report).slice(1, 3)).toEqual([
    expect.stringMatching(/^ {2}45 lists.*--verbose/),
    '  pods: timed out',
  ]);
  expect(renderReport(report, true)).toHaveLength(49);
});
