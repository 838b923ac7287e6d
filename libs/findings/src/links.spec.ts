import { finding } from './finding';
import { concerns, linkFindings } from './links';

const tenant = { kind: 'Tenant', name: 'oil' };
const about = (title: string, rest = {}) => finding('RepairFailed', tenant, { title, steps: [], ...rest });
const concerned = (each) => ['oil', 'ci', 'ci-1', 'ci-2', 'gone'].filter((name) => concerns(each, name));

it('takes a finding to be about the namespaces that it sets and those of its causes, whatever its message says', () => {
  const causes = [{ reason: 'QuotaSyncFailed', message: '', object: { kind: 'Namespace', name: 'ci' } }];
  expect(concerned(about('It lists: ci-1.', { namespaces: ['ci-2'], causes }))).toEqual(['ci', 'ci-2']);
});

it('links no finding below itself', () => {
  const [a, b] = ['a', 'b'].map((name) => ({ reason: 'Stuck', object: { kind: 'Namespace', name }, causes: [] }));
  const toOther = ({ object }, find) => find('Stuck', object.name === 'a' ? b.object : a.object);
  const [linked] = linkFindings([a, b], [toOther]);
  expect(linked.causes).toEqual([{ reason: 'Stuck', object: b.object }]);
});
