import { closed, entryId } from '@tenure/ledger';
import stringWidth from 'string-width';
import { withLeaks } from '../installation/timeline';
import { csvLines } from '../output/csv';
import { renderHtml } from '../output/html/render';
import { renderMarkdown } from '../output/markdown';
import { renderTable } from '../output/table';
import { renderText } from '../output/text';
import { leakFindings } from './leak-findings';
import { leaksPage } from './leaks-page';
import { leakAsJson, listingOf } from './listing';
import { checkTarget, select } from './selection';

const HEADING = { command: 'tenure leaks', cluster: 'https://cluster.test', generatedAt: '2026-01-08T00:00:00Z' };
const WENT = '2026-01-05T10:00:00.000Z';

const leak = (name, fields = {}) => ({
  ...{ version: 1, id: entryId(name, 'f'), goneAt: WENT, recordedAt: WENT, updatedAt: WENT },
  ...{ state: 'confirmed', why: 'Its controller was gone when the finalizer was removed.', things: [`bucket ${name}`] },
  object: { apiVersion: 's3.example.com/v1', kind: 'Bucket', namespace: 'pr-1', name },
  ...{ resource: 'buckets.s3.example.com', finalizer: 'f', namespace: 'pr-1', tenant: 'acme' },
  ...fields,
});
const dismissed = (entry, note) => closed(entry, 'dismissed', Date.parse('2026-01-06T00:00:00Z'), note);
const pageOf = (entries, filter = {}, layout = {}) =>
  leaksPage(listingOf(entries, { from: 0, ...filter }), HEADING, {
    ...{ verbose: false, folds: true, unchecked: [], flags: [] },
    ...layout,
  });

describe('the list', () => {
  it('shows one leak in full at 80 columns', () =>
    expect(renderText(pageOf([leak('media', { id: '3fa85f6457174562' })]), 80)).toEqual([
      '1 open leak: 1 is left.',
      '',
      'warning  Bucket pr-1/media is gone, but bucket media is left (2d)',
      '                                                            ExternalResourceLeft',
      '  why     Its controller was gone when the finalizer was removed.',
      '  whose   Tenant acme, namespace pr-1.',
      '  when    2026-01-05T10:00:00Z',
      '  look    Look for it in its cloud or on its server. Tenure has not looked',
      '          there.',
      '  leaves  If it is gone, or you want to keep it, close this entry.',
      '            tenure dismiss 3fa85f64',
    ]));

  it('gives each of 300 leaks one row, under its own Tenant and state', () => {
    const entries = Array.from({ length: 300 }, (_, at) =>
      leak(`b${at}`, { tenant: `t${at % 5}`, state: at % 3 === 0 ? 'confirmed' : 'unconfirmed' }),
    );
    const lines = renderText(pageOf(entries), 80);
    expect(lines[0]).toBe('300 open leaks: 100 are left, and 200 may be left.');
    expect([lines.length < 350, lines.filter((line) => stringWidth(line) > 80)]).toEqual([true, []]);
    for (const { id, things, tenant, state } of entries) {
      const at = lines.findIndex((line) => line.startsWith(`  ${id.slice(0, 8)}  ${things[0]} (Bucket pr-1/`));
      expect(lines.slice(0, at).findLast((line) => line.startsWith('warning'))).toContain(
        state === 'confirmed' ? `${tenant}: 20 things are left` : `${tenant}: 40 things may be left`,
      );
    }
    expect(renderTable(pageOf(entries))).toHaveLength(301);
  });

  it('never shortens the name of a thing away', () => {
    const arn = `database arn:aws:rds:eu-west-1:123456789012:db:${'orders-'.repeat(12)}`;
    expect(renderText(pageOf([leak('db', { things: [arn] })]), Infinity).join('\n')).toContain(arn);
  });

  it.each([
    [{ tenant: ['globex'] }, ['old']],
    [{ namespace: 'pr-1' }, ['new']],
    [{ from: Date.parse('2026-01-02') }, ['new']],
    [{ all: true }, ['new', 'old', 'done']],
  ])('filters by %j', (filter, expected) => {
    const old = leak('old', { tenant: 'globex', namespace: 'pr-2', goneAt: '2026-01-01T00:00:00Z' });
    const { entries } = listingOf([dismissed(leak('done')), old, leak('new')], { from: 0, ...filter });
    expect(entries.map(({ object }) => object.name)).toEqual(expected);
  });

  it('gives no all-clear for a filter that hides leaks, or for an incomplete ledger', () => {
    expect(pageOf([leak('a')], { tenant: ['acne'] }).verdict).toBe(
      'No open leaks match. The filter hides 1 open leak.',
    );
    expect(pageOf([], {}, { unchecked: [{ what: 'w', why: 'y' }] }).verdict).toBe('No open leaks in what was read.');
  });

  it('says how an entry was closed, and no longer offers to delete its thing', () => {
    const open = leak('a', { remedy: 'destroy a' });
    const text = renderText(pageOf([dismissed(open, 'kept for audit')], { all: true }), Infinity).join('\n');
    expect(text).toMatch(/was left[^]*dismissed it at 2026-01-06T00:00:00Z. Note: kept for audit/);
    expect(text + JSON.stringify(leakAsJson(dismissed(open)))).not.toContain('destroy a');
    expect(leakAsJson(open).steps.at(-1)).toMatchObject({ effect: 'destroys', command: 'destroy a' });
  });

  it.each([1, 20])('keeps the text of %d entries as text', (count) => {
    const text = '<img>\x1b[2J\n::error';
    const entries = Array.from({ length: count }, (_, at) =>
      dismissed(leak(`b${at}`, { things: [text], why: text, tenant: text }), text),
    );
    const page = pageOf(entries, { all: true });
    const [html, markdown] = [renderHtml(page), renderMarkdown(page)];
    for (const output of [html, markdown, renderText(page, 80).join('\n'), renderTable(page).join('\n')])
      expect([output.includes('\x1b'), /^\s*::/m.test(output)]).toEqual([false, false]);
    expect(html + markdown.replace(/`[^`]*`/g, '')).not.toContain('<img>');
  });
});

it.each([
  ['a, "b"', '"a, ""b"""'],
  ['=1+1', `"'=1+1"`],
  ['  @SUM(A1)', `"'  @SUM(A1)"`],
  ['-2', `"'-2"`],
  ['a;+1', `"a;'+1"`],
  ['a-b=c', '"a-b=c"'],
  ['\t=1\r\nb\x1b', '"\\x09=1\\x0d\\nb\\x1b"'],
])('writes %j as text in CSV', (text, expected) => expect(csvLines(['h'], [[text]])).toEqual(['h', expected]));

describe('dismiss', () => {
  const at = (id, apiVersion, kind, namespace, name, served = namespace) => ({
    id,
    object: { apiVersion, kind, namespace, name },
    namespace: served,
  });
  const open = [
    at('aaaaaaaa01', 'aws.test/v1', 'Bucket', 'pr-1', 'media'),
    at('aaaaaaaa02', 'aws.test/v2', 'Bucket', 'pr-1', 'media'),
    at('bbbbbbbb03', 'aws.test/v1', 'Bucket', 'pr-2', 'media'),
    at('cccccccc04', 'gcp.test/v1', 'Bucket', 'pr-2', 'media'),
    at('dddddddd05', 'aws.test/v1', 'Role', undefined, 'ci', 'pr-1'),
    at('eeeeeeee06', 'v1', 'Namespace', undefined, 'pr-3'),
  ];

  it.each([
    ['bucket/media', 'pr-1', [1, 2]],
    ['Bucket.gcp.test/media', 'pr-2', [4]],
    ['Role/ci', undefined, [5]],
    ['Role/ci', 'pr-2', []],
    ['Namespace/pr-3', undefined, [6]],
    ['bbbbbbbb', undefined, [3]],
    ['bbbbbbbb', 'pr-1', []],
    [undefined, 'pr-1', [1, 2, 5]],
    [undefined, 'pr-3', [6]],
  ])('selects %s in %s', (target, namespace, expected) =>
    expect(select(open, { target, namespace }).map(({ id }) => Number(id.at(-1)))).toEqual(expected),
  );

  it.each([
    ['Bucket/media', undefined, 'with -n: pr-1, pr-2'],
    ['Bucket/media', 'pr-2', 'Bucket.aws.test/media, Bucket.gcp.test/media'],
    ['aaaaaaaa', undefined, 'aaaaaaaa01, aaaaaaaa02'],
  ])('does not guess what %s in %s means', (target, namespace, message) =>
    expect(() => select(open, { target, namespace })).toThrow(message),
  );

  it.each(['', 'a', 'media', 'Bucket/'])('refuses %j', (target) =>
    expect(() => checkTarget(target)).toThrow('neither'),
  );
});

it('adds a leak to a timeline unless that tells of the same leak', () => {
  const entry = leak('media');
  const told = (event, time) => ({ event, time, reason: 'ExternalResourceLeft', object: entry.object });
  const events = (...timeline) => withLeaks(timeline, [entry]).map(({ event }) => event);
  expect(events(told('opened', '2026-01-05T10:00:02Z'))).toEqual(['opened']);
  expect(events(told('cleared', '2026-01-05T10:00:02Z'))).toEqual(['left', 'cleared']);
  expect(events(told('opened', '2026-01-04T10:00:00Z'))).toEqual(['opened', 'left']);
});

it('lowers the leaks of an earlier namespace to info, and obeys silence', () => {
  const severities = (createdAt, silence = []) =>
    leakFindings([leak('a')], { silence, severities: [] }, createdAt).map(({ severity }) => severity);
  expect([undefined, '2026-01-01T00:00:00Z', '2026-01-07T00:00:00Z'].flatMap((each) => severities(each))).toEqual([
    'warning',
    'warning',
    'info',
  ]);
  expect(severities(undefined, [{ reason: 'ExternalResourceLeft', namespace: 'pr-*' }])).toEqual([]);
});
