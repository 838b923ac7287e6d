import { TenureError } from '@tenure/errors';
import { callFault } from './call-faults';
import { labelsFor } from './gates';
import { tryGates } from './trials';

const gate = (name: string, stage = 'validating', rest = {}) => ({
  ...{ name, stage, object: { kind: 'Configuration', name } },
  ...{ writes: ['created'], selectors: [], conditional: false, ...rest },
});
const where = (...matchExpressions) => gate('a', 'validating', { selectors: [{ matchExpressions }] });
const NAME = 'kubernetes.io/metadata.name';

it.each([
  [[{ key: 'a', operator: 'Exists', values: [] }], { a: 'true' }],
  [[{ key: NAME, operator: 'NotIn', values: ['kube-system'] }], {}],
  [[{ key: NAME, operator: 'Exists', values: [] }], {}],
  [[{ key: NAME, operator: 'In', values: ['shop'] }], undefined],
  [
    [
      { key: 'a', operator: 'In', values: ['x', 'y'] },
      { key: 'a', operator: 'NotIn', values: ['x'] },
    ],
    { a: 'y' },
  ],
])('finds the labels for %j, and never takes a real name', (expressions, labels) => {
  expect(labelsFor(where(...expressions))).toEqual(labels);
});

async function statesAfter(message: string | undefined, gates) {
  const error = message && new TenureError('Denied', 'AdmissionRefused', message, { cause: { message } });
  const api = { tryNamespace: () => (error ? Promise.reject(error) : Promise.resolve()) };
  const answers = await tryGates(api, gates, async () => undefined);
  return gates.map((each) => answers.get(each)?.state);
}

it.each([
  [undefined, ['works', 'works', 'works']],
  ['admission webhook "first" denied the request: no', ['works', 'unknown', 'unknown']],
  ['admission webhook "last" denied the request: failed calling webhook "other": x509', ['works', 'unknown', 'works']],
  ['Internal error occurred: failed calling webhook "other": EOF', ['works', 'fails', 'unknown']],
  ['Internal error occurred: failed calling webhook "silenced": EOF', ['unknown', 'unknown', 'unknown']],
])('takes from the answer %j only what it proves', async (message, states) => {
  expect(await statesAfter(message, [gate('first', 'mutating'), gate('other'), gate('last')])).toEqual(states);
});

it('does not take a passed trial for an answer of a webhook that has matchConditions', async () => {
  expect(await statesAfter(undefined, [gate('a', 'validating', { conditional: true })])).toEqual(['unknown']);
});

it('makes at most ten trials', async () => {
  let trials = 0;
  const gates = Array.from({ length: 30 }, (_, at) => where({ key: `k${at}`, operator: 'Exists', values: [] }));
  const answers = await tryGates({ tryNamespace: async () => void trials++ }, gates, async () => undefined);
  expect([trials, answers.size]).toEqual([10, 10]);
});

it('has no advice on certificates for a server that is down', () => {
  expect(callFault('dial tcp 10.0.0.1:443: connect: connection refused')).toBeUndefined();
});
