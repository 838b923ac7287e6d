import fc from 'fast-check';
import { failureOf } from './findings';
import { endOf, noticeKey, noticeOf, noticeText, timeOf } from './notice';
import { parseRecord, recordIdOf } from './record';
import { sweepsSetting } from './settings';

const [MINUTE, HOUR] = [60_000, 3_600_000];
const NOW = Date.parse('2030-06-15T12:00:00Z');
const given = { name: 'pr', match: 'pr-*', olderThan: '90d' };
const [sweep] = sweepsSetting.parse([given]);
const ago = (ms: number) => timeOf(NOW - ms);

it('only reports, and gives a day of notice, unless told otherwise', () =>
  expect(sweep).toMatchObject({ mode: 'observe', notice: 24 * HOUR, max: 20 }));

it.each([
  [[{ ...given, match: '*' }]],
  [[{ ...given, olderThan: 0 }]],
  [[{ ...given, notice: '0' }]],
  [[{ ...given, selector: ' ' }]],
  [[given, given]],
])('rejects %j', (sweeps) => expect(sweepsSetting.safeParse(sweeps).success).toBe(false));

it('keeps the records of the two modes apart', () => {
  const place = { namespace: 'home', prefix: 'tenure' };
  expect(recordIdOf(sweep, place)).not.toEqual(recordIdOf({ ...sweep, mode: 'enforce' }, place));
});

it('counts a notice only for the same UID, and while its annotation is unchanged', () => {
  const notice = { uid: 'first', givenAt: ago(HOUR), notBefore: ago(0), text: 'soon' };
  const of = (uid: string, annotations: object) => noticeOf({ metadata: { uid, annotations } }, sweep, [notice]);
  expect(of('first', { [noticeKey(sweep)]: 'soon' })).toBe(notice);
  for (const other of [
    of('second', { [noticeKey(sweep)]: 'soon' }),
    of('first', { [noticeKey(sweep)]: 'sooner' }),
    of('first', { 'sweep.tenure.dev/other': 'soon' }),
    of('first', undefined),
  ])
    expect(other).toBeUndefined();
});

it('ends no notice before the time that it names, or before the present `notice` has passed', () => {
  const ms = fc.integer({ min: 1000, max: 100 * HOUR });
  const property = fc.property(ms, ms, (announced, present) => {
    const end = endOf(
      { givenAt: timeOf(NOW), notBefore: timeOf(NOW + announced) },
      { ...sweep, notice: present },
      { metadata: {} },
    );
    expect(end - NOW).toBeGreaterThanOrEqual(Math.max(announced, present));
  });
  fc.assert(property, { seed: 1 });
});

it.each([
  ['sweep.tenure.dev/other', noticeText('pr-1', ago(-HOUR)), NOW + HOUR],
  ['sweep.tenure.dev/other', noticeText('pr-1', ago(HOUR)), NOW],
  ['sweep.tenure.dev/other', 'Gone after 9999-12-31T24:00:00Z.', NOW],
  ['example.com/note', noticeText('pr-1', ago(-HOUR)), NOW],
])("lets only another sweep's later time delay the end: %s", (key, text, end) => {
  const namespace = { metadata: { annotations: { [key]: text } } };
  expect(endOf({ givenAt: ago(24 * HOUR), notBefore: ago(0) }, sweep, namespace)).toBe(end);
});

it.each([
  [{}, false],
  [{ match: 'pr-demo-*' }, false],
  [{ match: 'p*-*' }, false],
  [{ mode: 'observe' }, true],
  [{ selector: '!demo' }, true],
  [{ match: 'pr-demo-1*' }, true],
  [{ olderThan: '90d' }, true],
])('lets no sweep delete all that a more patient one matches: %j', (change, isValid) => {
  const wide = { ...given, olderThan: '7d', mode: 'enforce', ...change };
  expect(sweepsSetting.safeParse([wide, { ...given, name: 'demo', match: 'pr-demo-*' }]).success).toBe(isValid);
});

it.each([
  '',
  'null',
  '{"version":2,"notices":[],"namespaces":[]}',
  '{"version":1,"notices":[{"uid":"a"}],"namespaces":[]}',
])('takes %j for no record', (text) => expect(parseRecord(text)).toBeUndefined());

const ended = { startedAt: ago(24 * HOUR), endedAt: ago(24 * HOUR) };
it.each([
  ['has never been due', undefined, {}, undefined],
  ['ended well', ended, { lastScheduleTime: ended.startedAt }, undefined],
  ['is starting', ended, { lastScheduleTime: ago(MINUTE), active: [{}] }, undefined],
  ['is running', { startedAt: ago(20 * MINUTE) }, { lastScheduleTime: ago(20 * MINUTE), active: [{}] }, undefined],
  [
    'has a controller whose clock is fast',
    ended,
    { lastScheduleTime: ago(23 * HOUR), lastSuccessfulTime: ago(23 * HOUR) },
    undefined,
  ],
  ['cannot pull its image', undefined, { lastScheduleTime: ago(6 * MINUTE), active: [{}] }, 'did not start'],
  ['crashed at once', ended, { lastScheduleTime: ago(MINUTE) }, 'did not start'],
  ['was killed', { startedAt: ago(HOUR) }, {}, 'was stopped'],
  ['recorded a failure', { ...ended, failure: 'Too many.' }, {}, 'Too many.'],
])('judges a sweep that %s', (_, run, status, words) =>
  expect(failureOf(sweep, run, status, NOW)).toEqual(words && expect.stringContaining(words)),
);
