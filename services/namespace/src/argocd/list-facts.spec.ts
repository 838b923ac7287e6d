import { planEdit } from './list-edit';
import { gatherFacts } from './list-facts';
import { recordOf } from './suspensions';

it('bypasses the cache for each name that would move and for one peer, and for no other', async () => {
  const timing = { stuckAfter: 0, minEditInterval: 0 };
  const secret = { name: 'prod', namespaces: ['peer', 'fine', 'reopened', 'closed'], prune: 'inaccessible' };
  secret.suspended = recordOf(secret, [{ name: 'shut', at: new Date().toISOString() }]);
  const remembered = { peer: 'open', fine: 'open', reopened: 'forbidden', closed: 'forbidden', shut: 'open' };
  const live = { peer: 'open', reopened: 'open', closed: 'forbidden', shut: 'forbidden' };
  const destination = {
    check: async ({ name, bypassCache }) => ({ state: (bypassCache ? live : remembered)[name], since: 0 }),
  };

  const facts = await gatherFacts(secret, destination, Date, timing);
  expect(planEdit(facts, timing)).toMatchObject({
    remove: ['closed'],
    restore: [],
    list: ['peer', 'fine', 'reopened'],
  });
  expect(facts.healthByName.get('fine').state).toBe('open');
});

it('measures a restored name against a peer that was confirmed', async () => {
  const secret = { name: 'prod', namespaces: ['said-to-be-terminating'], prune: 'missing' };
  secret.suspended = recordOf(secret, [{ name: 'back', at: new Date().toISOString() }]);
  const queries = [];
  const check = async (query) => {
    queries.push(query);
    return { state: query.bypassCache || query.name === 'back' ? 'open' : 'terminating' };
  };
  await gatherFacts(secret, { check }, Date, { stuckAfter: 0, minEditInterval: 0 });
  expect(queries.at(-1)).toEqual({ name: 'back', bypassCache: true, peer: 'said-to-be-terminating' });
});
