import { closed, entryId, latestOf, type LedgerEntry } from './entry';
import { mergePage, pageChanges, readPage } from './page';
import { gapsIn } from './shelf';

function entry(number: number): LedgerEntry {
  const at = new Date(number * 1000).toISOString();
  return {
    ...{ version: 1, id: entryId(`uid-${number}`, 'f'), goneAt: at, recordedAt: at, updatedAt: at },
    ...{ state: 'unconfirmed', why: 'Why.', things: [], resource: 'buckets.example.com', finalizer: 'f' },
    object: { kind: 'Bucket', name: `b${number}` },
  };
}

const EMPTY = readPage(undefined);
const LIMIT = { entries: 3, bytes: 100_000 };
const namesIn = ({ entries }) => [...entries.values()].map(({ object }) => object.name).sort();

it('keeps an entry closed, although the open copy has a later time', () => {
  const [shut, open] = [closed(entry(1), 'dismissed', 2000), { ...entry(1), updatedAt: new Date(9000).toISOString() }];
  expect([latestOf(shut, open), latestOf(open, shut)]).toEqual([shut, shut]);
});

it('makes room by dropping closed entries before open ones, and does not count those', () => {
  const { page, lost } = mergePage(EMPTY, [entry(1), entry(2), closed(entry(3), 'gone', 9000), entry(4)], LIMIT);
  expect([namesIn(page), lost, gapsIn([page])]).toEqual([['b1', 'b2', 'b4'], [], []]);
});

it('drops the oldest open entries of a full page, and counts each once', () => {
  const all = [1, 2, 3, 4, 5].map(entry);
  const first = mergePage(EMPTY, all, LIMIT);
  const again = mergePage(first.page, all, LIMIT);
  expect([namesIn(first.page), first.lost.length]).toEqual([['b3', 'b4', 'b5'], 2]);
  expect([again.lost, pageChanges(first.page, again.page)]).toEqual([[], {}]);
  expect(gapsIn([again.page])).toEqual([{ what: 'the oldest leaks', why: expect.stringContaining('2 so far') }]);
});

it('limits a page by its size too', () => {
  const large = [1, 2, 3].map((number) => ({ ...entry(number), why: 'é'.repeat(20_000) }));
  expect(namesIn(mergePage(EMPTY, large, LIMIT).page)).toEqual(['b2', 'b3']);
});

it('reads back what it writes, and leaves alone a key that it cannot read', () => {
  const before = readPage({ data: { edited: '{"version":' } });
  const { page } = mergePage(before, [1, 2, 3, 4].map(entry), LIMIT);
  const changes = pageChanges(before, page);
  expect(changes).not.toHaveProperty('edited');
  expect(readPage({ data: { edited: '{"version":', ...changes } })).toEqual({ ...page, unreadable: 1 });
});

it('drops what may be left before what is left, and counts each once', () => {
  const sure = (number: number): LedgerEntry => ({ ...entry(number), state: 'confirmed' });
  const first = mergePage(EMPTY, [sure(1), ...[5, 6, 7].map(entry)], LIMIT);
  expect(namesIn(first.page)).toEqual(['b1', 'b6', 'b7']);
  const all = [...[1, 2, 8, 9, 10].map(sure), ...[5, 6, 7].map(entry)];
  const second = mergePage(first.page, all, LIMIT);
  expect([namesIn(second.page), second.page.dropped.count]).toEqual([['b10', 'b8', 'b9'], 5]);
  expect(mergePage(second.page, all, LIMIT).lost).toEqual([]);
});

it('counts an old entry that was put back by hand, if it is dropped again', () => {
  const { page } = mergePage(EMPTY, [2, 3, 4, 5].map(entry), LIMIT);
  page.entries.set(entry(1).id, entry(1));
  expect(mergePage(page, [], LIMIT).lost).toEqual([entry(1)]);
});
