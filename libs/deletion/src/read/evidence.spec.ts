import { SERVICE_POLICY } from '@tenure/controller';
import { PODS } from '@tenure/kube';
import { Evidence } from './evidence';

it.each([
  [{ incomplete: true, allowed: true }, { objects: [] }],
  [{ incomplete: true, allowed: false }, { error: { reason: 'Forbidden' } }],
  [{ incomplete: false, allowed: true }, { error: { reason: 'Forbidden' } }],
])('asks about one right only when a rules review is incomplete: %j', async ({ incomplete, allowed }, listed) => {
  const api = { rulesReview: async () => ({ resourceRules: [], incomplete }), accessReview: async () => ({ allowed }) };
  const lists = { once: (_key, _maxAgeMs, read) => read(), list: async () => [] };
  expect(await new Evidence({ api, lists, policy: SERVICE_POLICY }).tryList(PODS, { namespace: 'shop' })).toMatchObject(
    listed,
  );
});
