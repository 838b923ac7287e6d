import { asParagraph } from '@tenure/findings';
import { annotationRemoval, removal } from './remedies';

const secret = { namespace: 'argocd', name: 'prod', resourceVersion: '7' };

it.each([
  ['too long', Array.from({ length: 2000 }, (_, index) => String(index).padStart(63, 'n'))],
  ['known only in part', ['default', 'x '.repeat(150).slice(0, 253)]],
  ['left without a namespace', ['*']],
])('gives no command for a list that is %s', (_, rest) => {
  expect(asParagraph(removal({ ...secret, namespaces: ['gone', ...rest] }, ['gone'], 'Mend them'))).not.toContain(
    'kubectl',
  );
});

it('gives no command for a list whose spelling is too long to test', () => {
  expect(
    asParagraph(removal({ ...secret, namespaces: ['gone', 'default'], storedList: '' }, ['gone'], 'Mend')),
  ).not.toContain('kubectl');
});

it("guards the removal of a long record by the time of Tenure's last edit", () => {
  const line = annotationRemoval({ ...secret, editedAt: 'then' }, { 'a/long': 'x'.repeat(5000), 'a/none': undefined });
  expect(line).toContain(
    '{"op":"test","path":"/metadata/annotations/tenure.dev~1edited-at","value":"then"},{"op":"remove","path":"/metadata/annotations/a~1long"}]',
  );
});
