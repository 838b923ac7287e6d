import { entryAfter } from './entries';

const due = { name: 'pr-1', uid: 'one', state: 'Due', at: '2030-01-01T00:00:00Z' };
const after = (teardown: object, wasBegun = false) =>
  entryAfter(
    due,
    { message: '', reasons: [], deleted: [], state: 'Active', plan: {}, settings: {}, ...teardown },
    wasBegun,
    0,
  );

it('records the names of objects, and nothing that another program said', () =>
  expect(
    after({
      outcome: 'Refused',
      message: 'Tenure cannot delete buckets pr-1/media: the webhook said hunter2.',
      reasons: [{ label: 'would hang', text: 'Bucket pr-1/media: Its log says hunter2.' }],
    }).why,
  ).toBe('Tenure cannot delete buckets pr-1/media. The deletion would hang on Bucket pr-1/media.'));

it.each([
  [{ outcome: 'Gone' }, false, 'Deleted'],
  [{ outcome: 'Gone', plan: undefined }, false, undefined],
  [{ outcome: 'Gone', plan: undefined }, true, 'Deleted'],
  [{ outcome: 'Planned' }, false, 'Due'],
  [{ outcome: 'Refused' }, false, 'Refused'],
  [{ outcome: 'Refused', deleted: [{}] }, false, 'Stuck'],
  [{ outcome: 'Unknown', state: 'Unknown' }, false, 'Stuck'],
  [{ outcome: 'Failed', state: 'Unknown', settings: { untried: true } }, false, 'Refused'],
])('records %j, begun earlier: %j, as %s', (teardown, wasBegun, state) =>
  expect(after(teardown, wasBegun)?.state).toBe(state),
);
