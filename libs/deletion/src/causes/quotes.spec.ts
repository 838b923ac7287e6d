import { failingConditions, failingFields, recentWarnings } from './quotes';

it.each([
  ['Cordoned', 'False', 'NodeSchedulable', false],
  ['Unused', 'False', 'PodUsingPVC', false],
  ['Progressing', 'False', 'Idle', false],
  ['Issues', 'False', 'NoErrors', false],
  ['Degraded', 'False', 'AsExpected', false],
  ['Ready', 'True', 'Available', false],
  ['Ready', 'False', 'Deleting', true],
  ['NotReady', 'False', 'Fine', false],
  ['ACK.Recoverable', 'True', 'BucketNotEmpty', true],
  ['Drained', 'False', 'EvictionFailed', true],
  ['Teardown', 'True', 'CleanupError', true],
])('%s=%s with reason %s is quoted as a failure: %s', (type, status, reason, quoted) => {
  expect(failingConditions({ status: { conditions: [{ type, status, reason }] } })).toHaveLength(Number(quoted));
});

it.each([
  [{ detachError: { message: 'no machine', time: '2026-01-01T00:00:00Z' } }, 'status.detachError.message'],
  [{ failureMessage: 'no machine' }, 'status.failureMessage'],
  [{ errors: ['no machine'] }, 'status.errors'],
  [{ phase: 'DeleteFailed', message: 'no machine' }, 'status.message'],
  [
    { parents: [{ conditions: [{ type: 'Accepted', status: 'False', message: 'no machine' }] }] },
    'status.parents.conditions.message',
  ],
  [{ phase: 'Ready', message: 'no machine', lastErrorTime: 'no machine', error: 'none' }, undefined],
])('quotes the error field of %j', (status, field) => {
  expect(failingFields({ metadata: {}, status })).toEqual(field ? [`Field ${field} says: "no machine".`] : []);
});

it("redacts an Event's reason, where some controllers put the whole error", async () => {
  const event = {
    metadata: { creationTimestamp: '2026-01-01T00:00:00Z' },
    involvedObject: { uid: 'u' },
    reason: 'dial postgres://admin:hunter2x@db',
    message: 'failed',
  };
  const evidence = {
    context: { policy: { readsSensitive: true }, now: () => Date.parse(event.metadata.creationTimestamp) },
    scopeOf: (namespace) => namespace,
    collect: (_purpose, _type, _options, pick) => Promise.resolve({ objects: pick(event) }),
  };
  const warnings = await recentWarnings(evidence, { metadata: { uid: 'u' } });
  expect(JSON.stringify(warnings)).toContain('postgres://REDACTED@db');
});
