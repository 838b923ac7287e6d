import { failingConditions } from './quotes';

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
