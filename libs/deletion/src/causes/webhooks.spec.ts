import { resource } from '@tenure/kube';
import { intercepts } from './webhooks';

const item = {
  type: resource('apps/v1', 'Deployment', 'deployments', 'namespaced'),
  object: { metadata: { labels: { app: 'web' } } },
};
const rule = { operations: ['UPDATE'], apiGroups: ['apps'], resources: ['deployments'] };
const team = (operator: string, ...values: string[]) => ({
  namespaceSelector: { matchExpressions: [{ key: 'team', operator, values }] },
});

it.each([
  [true, {}, {}],
  [true, { operations: ['*'], apiGroups: ['*'], resources: ['*/*'] }, {}],
  [false, { operations: ['CREATE'] }, {}],
  [false, { apiGroups: [''] }, {}],
  [false, { resources: ['deployments/scale'] }, {}],
  [false, { scope: 'Cluster' }, {}],
  [true, {}, { objectSelector: { matchLabels: { app: 'web' } } }],
  [false, {}, { objectSelector: { matchLabels: { app: 'db' } } }],
  [true, {}, team('In', 'red')],
  [false, {}, team('NotIn', 'red')],
  [true, {}, team('NotIn', 'blue')],
  [true, {}, team('Exists')],
  [false, {}, team('DoesNotExist')],
])('says %s for a rule with %j and selectors %j', (expected, change, selectors) => {
  expect(intercepts({ rules: [{ ...rule, ...change }], ...selectors }, 'UPDATE', item, { team: 'red' })).toBe(expected);
});

it.each([
  [true, 'deployments/status'],
  [true, 'deployments/*'],
  [true, '*/status'],
  [true, '*/*'],
  [false, '*'],
  [false, 'deployments'],
  [false, 'deployments/scale'],
])('says %s of a status for a rule on %s', (expected, name) => {
  expect(intercepts({ rules: [{ ...rule, resources: [name] }] }, 'UPDATE', item, {}, 'status')).toBe(expected);
});
