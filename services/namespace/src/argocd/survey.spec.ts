import { planEdit } from './list-edit';
import { survey } from './survey';
import { recordOf } from './suspensions';

it('asks afresh about each name that would move and about one peer, and about no other', async () => {
  const timing = { stuckAfter: 0, minEditInterval: 0 };
  const secret = { name: 'prod', namespaces: ['peer', 'fine', 'reopened', 'closed'], prune: 'inaccessible' };
  secret.suspended = recordOf(secret, [{ name: 'shut', at: new Date().toISOString() }]);
  const remembered = { peer: 'open', fine: 'open', reopened: 'forbidden', closed: 'forbidden', shut: 'open' };
  const live = { peer: 'open', reopened: 'open', closed: 'forbidden', shut: 'forbidden' };
  const destination = {
    standing: async ({ name, afresh }) => ({ state: (afresh ? live : remembered)[name], since: 0 }),
  };

  const situation = await survey(secret, destination, Date, timing);
  expect(planEdit(situation, timing)).toMatchObject({
    remove: ['closed'],
    restore: [],
    list: ['peer', 'fine', 'reopened'],
  });
  expect(situation.standings.get('fine').state).toBe('open');
});

it('measures a restored name against a peer that was confirmed', async () => {
  const secret = { name: 'prod', namespaces: ['said-to-be-terminating'], prune: 'missing' };
  secret.suspended = recordOf(secret, [{ name: 'back', at: new Date().toISOString() }]);
  const questions = [];
  const standing = async (question) => {
    questions.push(question);
    return { state: question.afresh || question.name === 'back' ? 'open' : 'terminating' };
  };
  await survey(secret, { standing }, Date, { stuckAfter: 0, minEditInterval: 0 });
  expect(questions.at(-1)).toEqual({ name: 'back', afresh: true, peer: 'said-to-be-terminating' });
});
