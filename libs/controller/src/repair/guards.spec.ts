import { jest } from '@jest/globals';
import { digestOf, Volumes } from '@tenure/events';
import { Guards, memoryCounters } from './guards';

const repairOf = (uid, undoKey = 'acme') => ({
  id: 'volume labelled',
  done: 'any words',
  finding: { reason: 'VolumeUnlabelled' },
  change: { verb: 'patch', kind: Volumes, object: { name: 'data', uid } },
  undoKey,
});
const api = { get: async () => ({ metadata: { managedFields: [{ manager: 'gitops' }, { manager: 'tenure' }] } }) };
const guardsOf = (counters = memoryCounters()) => new Guards(counters, { count: 2, per: 60_000 }, api);

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

it('pauses a change that was made three times, until the first is ten minutes old, and no other change', async () => {
  const guards = guardsOf();
  for (let times = 0; times < 3; times++) {
    await guards.checkContest(repairOf('a'));
    await guards.countMade(repairOf('a'));
    jest.advanceTimersByTime(60_000);
  }
  await expect(guards.checkContest(repairOf('a'))).rejects.toMatchObject({
    finding: { reason: 'RepairContested', message: expect.stringContaining('"gitops"') },
    retryAfterMs: 7 * 60_000,
  });
  await guards.checkContest(repairOf('b'));
  await guards.checkContest(repairOf('a', 'globex'));
  jest.advanceTimersByTime(7 * 60_000);
  await guards.checkContest(repairOf('a'));
});

it('counts under the key of stored format 1', async () => {
  const counters = memoryCounters();
  await guardsOf(counters).countMade(repairOf('a'));
  expect(counters.get(digestOf(['volume labelled persistentvolume data', 'a', 'acme']))).toHaveLength(1);
});

describe('the budget of deletions', () => {
  const exhausted = { finding: { reason: 'RepairBudgetExhausted' } };
  const spend = async (guards, uid, deleted) =>
    (await guards.reserveDeletion(repairOf(uid))).close(deleted ? 'deleted' : 'nothing');

  it('counts only deletions that were made, each object once, for the length of its period', async () => {
    const guards = guardsOf();
    for (const [uid, deleted] of [
      ['lost', false],
      ['a', true],
      ['a', true],
      ['refused', false],
      ['b', true],
    ])
      await spend(guards, uid, deleted);
    await expect(spend(guards, 'c', true)).rejects.toMatchObject(exhausted);
    jest.advanceTimersByTime(60_000);
    await spend(guards, 'c', true);
  });

  it("holds a place while a deletion is under way, and keeps it when a rival's attempt at it is called off", async () => {
    const guards = guardsOf();
    const [winner, loser] = [await guards.reserveDeletion(repairOf('a')), await guards.reserveDeletion(repairOf('a'))];
    await guards.reserveDeletion(repairOf('b'));
    await expect(spend(guards, 'c', true)).rejects.toMatchObject(exhausted);
    await winner.close('deleted');
    await loser.close('nothing');
    await expect(spend(guards, 'c', true)).rejects.toMatchObject(exhausted);
  });
});
