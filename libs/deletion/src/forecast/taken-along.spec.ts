import { describeRisk } from './judgement';
import { protectedAmong } from './taken-along';

const namespace = (name: string, annotations = {}) => ({ metadata: { name, uid: name, annotations } });
const all = [
  namespace('plain'),
  namespace('expired', { 'tenure.dev/keep-until': '2020-01-01' }),
  namespace('kept', { 'tenure.dev/keep-until': '2031-01-01' }),
  namespace('ignored', { 'tenure.dev/ignore': 'true' }),
  namespace('kube-system'),
  namespace('home'),
];
const app = { kind: 'Application', namespace: 'shop', name: 'app' };
const refusals = (...takesAlong: string[]) =>
  protectedAmong([{ object: app, message: '', steps: [], takesAlong }], all, Date.parse('2030-01-01'), 'home');

it('refuses for each protected namespace that a break would delete, and for no other', () => {
  const names = refusals(...all.map(({ metadata }) => metadata.name)).map(({ object }) => object.name);
  expect([names, refusals('plain')]).toEqual([['kept', 'ignored', 'kube-system', 'home'], []]);
});

it('says what would delete the namespace, and what protects it', () =>
  expect(refusals('kept').map(describeRisk)).toEqual([
    expect.stringMatching(/^Namespace kept: .*with Application shop\/app.*keep-until=2031-01-01/),
  ]));
