import { removal } from './remedies';

const secret = { namespace: 'argocd', name: 'prod', resourceVersion: '7' };

it.each([
  ['too long', Array.from({ length: 2000 }, (_, index) => String(index).padStart(63, 'n'))],
  ['known only in part', ['default', 'x '.repeat(150).slice(0, 253)]],
  ['left without a namespace', ['*']],
])('gives no command for a list that is %s', (_, rest) => {
  expect(removal({ ...secret, namespaces: ['gone', ...rest] }, ['gone'], 'Mend them')).not.toContain('kubectl');
});
