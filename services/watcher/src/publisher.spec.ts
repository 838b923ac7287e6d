import { Quotas, ReleasedVolumes, Subjects, Volumes } from '@tenure/events';
import { Publisher } from './publisher';

const quota = (namespace, name, { uid = name, resourceVersion = '1', pods = '1' } = {}) => ({
  metadata: { namespace, name, uid, resourceVersion, creationTimestamp: '2026-01-01T00:00:00Z' },
  spec: { hard: { pods } },
});

/** A publisher over an index in memory. `published` gives the events since it was last called. */
function setUp() {
  const entries = new Map();
  const events = [];
  const index = {
    entry: (subject) => entries.get(subject),
    living: ({ token }) =>
      [...entries].flatMap(([subject, { deletedAt }]) => (!deletedAt && subject.includes(`.${token}.`) ? subject : [])),
    lastObject: async (_kind, subject) => entries.get(subject).object,
    publish: async (subject, { event: { type, kind, key, object } }, { digest }) => {
      entries.set(subject, { digest, object, uid: object?.uid, deletedAt: type === 'deleted' ? 1 : undefined });
      events.push(`${kind.subset ? 'subset: ' : ''}${type} ${key} ${object?.uid ?? 'without object'}`);
    },
  };
  const leadership = { holds: () => true };
  const telemetry = {
    tracing: { span: (_name, _options, action) => action({ spanContext: () => ({}) }) },
    metrics: { count() {} },
  };
  const publisher = new Publisher({ subjects: new Subjects('tenure') }, index, leadership, telemetry);
  const list = async (objects, namespace?) => {
    const sink = publisher.sink([Quotas], namespace);
    await sink.page(objects);
    await sink.listed();
  };
  return { publisher, leadership, entries, list, published: () => events.splice(0) };
}

it('publishes an object again only when its projection has changed', async () => {
  const { list, published } = setUp();
  await list([quota('a', 'x'), quota('a', 'y')]);
  expect(published()).toEqual(['updated a/x x', 'updated a/y y']);
  await list([quota('a', 'x', { resourceVersion: '2' }), quota('a', 'y', { pods: '2' })]);
  expect(published()).toEqual(['updated a/y y']);
});

it('publishes a deletion only after a whole list, and only within the listed namespace', async () => {
  const { publisher, list, published } = setUp();
  await list([quota('a', 'x'), quota('a', 'y'), quota('b', 'z')]);
  published();
  const sink = publisher.sink([Quotas], 'a');
  await sink.page([quota('a', 'x')]);
  expect(published()).toEqual([]);
  await sink.listed();
  expect(published()).toEqual(['deleted a/y y']);
});

it('publishes the deletion of an object before its successor of the same name', async () => {
  const { list, published } = setUp();
  await list([quota('a', 'x', { uid: 'old' })]);
  await list([quota('a', 'x', { uid: 'new' })]);
  expect(published()).toEqual(['updated a/x old', 'deleted a/x old', 'updated a/x new']);
});

it('does not say that an object is gone when its namespace is merely no longer watched', async () => {
  const { publisher, list, published } = setUp();
  await list([quota('a', 'x'), quota('b', 'y')]);
  published();
  await publisher.forgetOutside(Quotas, ['a']);
  expect(published()).toEqual(['deleted b/y without object']);
});

it("does not repeat another publisher's object in a tombstone", async () => {
  const { entries, list, published } = setUp();
  entries.set(new Subjects('tenure').object(Quotas, 'a/x'), { digest: '', uid: '', object: { uid: 'foreign' } });
  await list([]);
  expect(published()).toEqual(['deleted a/x without object']);
});

it('publishes nothing once the leadership has ended', async () => {
  const { leadership, list, published } = setUp();
  leadership.holds = () => false;
  await expect(list([quota('a', 'x')])).rejects.toMatchObject({ reason: 'Cancelled' });
  expect(published()).toEqual([]);
});

describe('a subset', () => {
  const volume = (name, phase) => ({
    metadata: { name, uid: name, resourceVersion: '1', creationTimestamp: '2026-01-01T00:00:00Z' },
    status: { phase },
  });
  function setUpSubset() {
    const { publisher, published } = setUp();
    const sink = publisher.sink([Volumes, ReleasedVolumes], undefined);
    return { sink, published: () => published().filter((line) => line.startsWith('subset')) };
  }

  it('hears of an object only from when it enters until it leaves or is deleted', async () => {
    const { sink, published } = setUpSubset();
    for (const phase of ['Pending', 'Bound', 'Released', 'Available', 'Bound', 'Released'])
      await sink.changed({ type: 'MODIFIED', object: volume('a', phase) });
    await sink.changed({ type: 'DELETED', object: volume('a', 'Released') });
    await sink.changed({ type: 'DELETED', object: volume('b', 'Bound') });
    expect(published()).toEqual([
      'subset: updated a a',
      'subset: deleted a without object',
      'subset: updated a a',
      'subset: deleted a a',
    ]);
  });

  it('loses an object that left it between two lists, and does not say that this is gone', async () => {
    const { sink, published } = setUpSubset();
    for (const phase of ['Released', 'Bound']) {
      await sink.page([volume('a', phase), volume('b', 'Released'), volume('c', 'Bound')]);
      await sink.listed();
    }
    expect(published()).toEqual(['subset: updated a a', 'subset: updated b b', 'subset: deleted a without object']);
  });
});
