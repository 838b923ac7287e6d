import fc from 'fast-check';
import { idleWorkloadsIn } from './workloads';

const pod = { serviceAccountName: 'operator', containers: [{ image: 'example.com/acme/operator:1' }] };
const template = { spec: pod };
const ownedBy = (apiVersion, kind) => ({ ownerReferences: [{ apiVersion, kind, name: 'owner', controller: true }] });

const found = (kind, { metadata = {}, ...rest }) =>
  idleWorkloadsIn(kind, { metadata: { namespace: 'x', name: 'it', ...metadata }, ...rest }).map(
    ({ workload, startsPods }) => [workload.kind, workload.name, workload.account, startsPods].join(' '),
  );

it.each([
  ['CronJob', { spec: { jobTemplate: { spec: { template } } } }, ['CronJob it operator true']],
  ['JobSet', { spec: { replicatedJobs: [{ template: { spec: { template } } }] } }, ['JobSet it operator true']],
  ['Runner', { spec: { serviceAccount: 'outer', pod: { containers: [{}] } } }, ['Runner it outer true']],
  ['CronWorkflow', { spec: { workflowSpec: { serviceAccountName: 'ci' } } }, ['CronWorkflow it ci false']],
  [
    'Job',
    { spec: { template }, status: { conditions: [{ type: 'Complete', status: 'True' }] } },
    ['Job it operator false'],
  ],
  ['ReplicaSet', { spec: { template }, metadata: ownedBy('apps/v1', 'Deployment') }, []],
  [
    'ReplicationController',
    { spec: { template }, metadata: ownedBy('apps.openshift.io/v1', 'DeploymentConfig') },
    ['DeploymentConfig owner operator true'],
  ],
  ['Certificate', { spec: { secretName: 'tls' } }, []],
])('reads the workloads in a %s', (kind, object, expected) => expect(found(kind, object)).toEqual(expected));

it('accepts any value where a custom resource has the fields of a Pod', () => {
  const any = fc.jsonValue();
  const container = fc.record({
    image: any,
    env: fc.oneof(any, fc.array(fc.record({ name: fc.constant('NAMESPACE'), value: any }))),
  });
  const spec = fc.record({ serviceAccountName: any, containers: fc.oneof(any, fc.array(container)) });
  fc.assert(
    fc.property(spec, (each) => found('Odd', { spec: each }).length <= 1),
    { seed: 1, numRuns: 200 },
  );
});
