import { mergeReports } from '@tenure/findings';
import { withoutRepeats } from './stuck-objects';

const cluster = (group) => ({ apiVersion: `${group}/v1`, kind: 'Cluster', namespace: 'db', name: 'main' });
const stuck = (object, ...below) => ({
  reason: 'DeletionStuck',
  object,
  causes: [object, ...below].map((each) => ({ object: each })),
});
const [postgres, machines] = [cluster('postgresql.cnpg.io'), cluster('cluster.x-k8s.io')];

it('keeps namesakes of two API groups apart', () => {
  const findings = withoutRepeats([stuck(postgres), stuck(machines)]);
  expect(mergeReports([{ findings, unchecked: [] }]).findings).toHaveLength(2);
});

it('keeps one of two objects that wait for each other', () =>
  expect(withoutRepeats([stuck(postgres, machines), stuck(machines, postgres)])).toHaveLength(1));
