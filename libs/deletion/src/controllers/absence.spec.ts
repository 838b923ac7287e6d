import fc from 'fast-check';
import { Catalogue } from '../catalogue/catalogue';
import { judgeAbsence } from './absence';
import { candidatesOf } from './candidates';
import { Clues } from './clues';
import { reachOf } from './grants';

const WIDGETS = { apiVersion: 'shop.acme.io/v1', kind: 'Widget', plural: 'widgets', namespaced: true };
const account = (namespace, name, reach = 'status') => ({
  subject: { kind: 'ServiceAccount', namespace, name },
  reach,
  clusterWide: true,
});
const deployment = (namespace, name, account = name) => ({
  kind: 'Deployment',
  namespace,
  name,
  account,
  labels: {},
  state: 'Running',
});
const lease = (namespace, name, holder, lapsed) => ({ namespace, name, holder, lapsed, renewedAt: 0 });

/** The state that the pure part of the search comes to, with these parts added to a cluster that has only a GitOps tool. */
function stateWith(...parts) {
  const all = (key) => parts.flatMap((part) => part[key] ?? []);
  const facts = {
    ...{ type: WIDGETS, namespace: 'shop', finalizer: 'acme.io/cleanup', definition: { deleting: false } },
    ...Object.assign({}, ...parts),
    workloads: [deployment('gitops', 'application-controller'), ...all('workloads')],
    grants: [account('gitops', 'application-controller', 'broad'), ...all('grants')],
    leases: all('leases'),
    accounts: new Set(['gitops/application-controller', ...all('accounts')]),
    namespaces: new Map(all('namespaces')),
  };
  const clues = new Clues(facts);
  return candidatesOf(facts, clues)[0]?.workload.name ?? judgeAbsence(facts, clues).state;
}

const TRACES = {
  'a dangling binding': { grants: [account('acme-system', 'widget-operator')] },
  'a lapsed Lease': { leases: [lease('acme-system', 'ab12.acme.io', 'widget-operator-5d8f7c6b9-x2x7k_1', true)] },
  'a released Lease': { leases: [lease('acme-system', 'ab12.shop.acme.io', '', true)] },
  'a holder with a suffix': { leases: [lease('x', 'lock', 'widget-operator-5d8f7c6b9-x2x7k-external-lock', true)] },
  "a StatefulSet's Lease": { leases: [lease('x', 'ab12.acme.io', 'widget-0_1', true)] },
  'a binding for a generated name': { grants: [account('acme-system', 'controller-manager')] },
  'an OLM package': { definition: { release: { tool: 'OLM package', namespace: 'operators', name: 'acme' } } },
  "the object's own Helm release": {
    release: { namespace: 'acme-system', name: 'widget-operator', deleting: true, mayBeInstalled: false },
  },
  'a Helm release': {
    definition: { release: { tool: 'Helm release', namespace: 'acme-system', name: 'widget-operator' } },
  },
};
const SIGNS_OF_LIFE = {
  'a Lease that is renewed from outside': { leases: [lease('elsewhere', 'cd34.acme.io', 'laptop_1', false)] },
  'a user with rights on the kind': { grants: [{ subject: { kind: 'User', name: 'hosted' }, reach: 'status' }] },
  'an account with no workload': { grants: [account('remote', 'agent')], accounts: ['remote/agent'] },
  'a user with its name and a wildcard role': {
    grants: [{ subject: { kind: 'User', name: 'hosted:widget-operator' }, reach: 'broad' }],
  },
  'an account with its name, a wildcard role and no workload': {
    grants: [account('remote', 'acme-agent', 'broad')],
    accounts: ['remote/acme-agent'],
  },
  'a Lease of any name that its Pod renews from another cluster': {
    leases: [lease('kube-system', 'leader-lock', 'widget-operator-6b7c8d9f4-q2w4z_1', false)],
  },
  'its image under another name, which watches the namespace and lost its RoleBinding there': {
    workloads: [{ ...deployment('platform', 'app'), images: ['acme/operator'], watches: ['shop'] }],
  },
  'a write since the deletion': { wroteAt: '2026-01-01T00:00:00Z' },
  'a move to a wildcard role': {
    workloads: [deployment('new', 'widget-operator')],
    grants: [account('new', 'widget-operator', 'broad')],
  },
  'a move under another name, to a wildcard role': {
    workloads: [{ ...deployment('new', 'app'), images: ['acmecorp/operator'] }],
    grants: [account('new', 'app', 'broad')],
  },
  'a move under another name, with a Lease of its own': {
    workloads: [deployment('platform', 'runner')],
    grants: [account('platform', 'runner', 'broad')],
    leases: [lease('platform', 'widget-lock', 'runner-5d8f7c6b9-x2x7k_1', false)],
  },
  'an account beside its Lease that is not its own': {
    grants: [account('acme-system', 'remote')],
    accounts: ['acme-system/remote'],
  },
  'an account that may write, where idle workloads could not be listed': { unsearched: ['gitops'] },
  "a leader with the project's bare name, which lost its rights": {
    workloads: [deployment('new', 'acme')],
    leases: [lease('new', 'ab12.former-name.io', 'acme-5d8f7c6b9-x2x7k_1', false)],
  },
  'a move under a scaffolded name, to a wildcard role and a role for other kinds': {
    workloads: [deployment('new', 'controller-manager')],
    grants: [account('new', 'controller-manager', 'broad'), account('acme-system', 'controller-manager')],
    served: new Map([['new/controller-manager', ['other.io']]]),
  },
  'a move that lost its rights': { workloads: [deployment('new', 'widget-operator')] },
};

it.each(Object.entries(TRACES))('is Gone with %s', (_, trace) => expect(stateWith(trace)).toBe('Gone'));

it.each(Object.entries(SIGNS_OF_LIFE))('is not Gone with %s', (_, sign) => {
  for (const trace of Object.values(TRACES)) expect(stateWith(trace, sign)).not.toBe('Gone');
});

it('is Gone beside a scaffolded namesake only if that has a role for other kinds', () => {
  const namesake = (...groups) => ({
    workloads: [deployment('new', 'controller-manager')],
    served: new Map([['new/controller-manager', groups]]),
  });
  const trace = TRACES['a binding for a generated name'];
  expect([stateWith(trace, namesake('other.io')), stateWith(trace, namesake())]).toEqual(['Gone', 'Unknown']);
});

it("is Gone though the cluster's administrators may write every kind", () => {
  const grants = ['system:masters', 'kubeadm:cluster-admins'].map((name) => ({
    subject: { kind: 'Group', name },
    reach: 'broad',
  }));
  expect(stateWith(TRACES['a dangling binding'], { grants })).toBe('Gone');
});

it('is never Gone with a sign of life, whatever the traces', () => {
  const [traces, signs] = [
    fc.subarray(Object.values(TRACES)),
    fc.subarray(Object.values(SIGNS_OF_LIFE), { minLength: 1 }),
  ];
  fc.assert(
    fc.property(traces, signs, (some, others) => stateWith(...some, ...others) !== 'Gone'),
    { seed: 1, numRuns: 500 },
  );
});

it.each([
  ['no trace', {}],
  ['a chart of CRDs alone', { definition: { release: { namespace: 'default', name: 'widget-crds' } } }],
  [
    'a Helm release that is still installed',
    { definition: { release: { ...TRACES['a Helm release'].definition.release, mayBeInstalled: true } } },
  ],
  ['the deleted account of a pipeline', { grants: [account('ci', 'deployer', 'write')] }],
  ...['deployer', 'widget-deployer', 'widget-manager', 'acme', 'controller', 'widget-operator-installer'].map(
    (name) => [
      `the deleted account ${name} of a preview, which may write the status`,
      { grants: [account('pr-7', name)] },
    ],
  ),
  ["a sister controller's binding", { grants: [account('acme-system', 'acme-gadget-operator')] }],
  [
    "a sister controller's Lease in the kind's group",
    { leases: [lease('acme-system', 'ab12.shop.acme.io', 'acme-gadget-operator-5d8f7c6b9-x2x7k_1', true)] },
  ],
  ['a Lease that a laptop last held', { leases: [lease('acme-system', 'ab12.acme.io', 'kims-laptop-2_1', true)] }],
  ['a released Lease in a namespace that tells nothing', { leases: [lease('default', 'ab12.shop.acme.io', '', true)] }],
  ["a preview's chart that held the CRD", { definition: { release: { namespace: 'pr-7', name: 'shop' } } }],
  [
    'an OLM package that only required the CRD',
    { definition: { release: { tool: 'OLM package', namespace: 'operators', name: 'gadget-operator' } } },
  ],
  [
    'a Helm release with no record, in a namespace that is still there',
    { ...TRACES['a Helm release'], namespaces: [['acme-system', 'live']] },
  ],
  [
    "a third party's finalizer on the kind",
    { ...TRACES['a dangling binding'], finalizer: 'backup.example.com/snapshot' },
  ],
  [
    "another project's lapsed Lease in the same domain",
    { leases: [lease('x', 'ef56.acme.io', 'gadget-5d8f7-x2x7k_1', true)] },
  ],
])('is Unknown with %s', (_, part) => expect(stateWith(part)).toBe('Unknown'));

it("does not take a project's usual namespace for a trace without a sign of removal", () => {
  const type = { apiVersion: 'keda.sh/v1alpha1', kind: 'ScaledObject', plural: 'scaledobjects' };
  const keda = { type, finalizer: 'finalizer.keda.sh', entry: new Catalogue().entryFor(type, 'finalizer.keda.sh') };
  expect(stateWith(keda)).toBe('Unknown');
  expect(stateWith(keda, { namespaces: [['keda', 'terminating']] })).toBe('Gone');
  expect(stateWith(keda, { definition: { deleting: true }, manager: 'keda' })).toBe('Gone');
  expect(stateWith(keda, { definition: { deleting: true }, manager: 'main' })).toBe('Unknown');
});

it('prefers rights on the status to those of a dashboard, and takes no deployer for the controller', () => {
  const dashboard = { workloads: [deployment('acme-system', 'ui')], grants: [account('acme-system', 'ui', 'write')] };
  expect(
    stateWith(dashboard, TRACES['a dangling binding'], { workloads: [deployment('acme-system', 'widget-operator')] }),
  ).toBe('widget-operator');
  expect(stateWith(dashboard, TRACES['a dangling binding'])).toBe('Unknown');
  expect(stateWith({ manager: 'argocd-controller', workloads: [deployment('argocd', 'argocd-controller')] })).toBe(
    'Unknown',
  );
});

function catalogued(apiVersion, plural, finalizer) {
  const type = { apiVersion, kind: plural, plural };
  return { type, finalizer, entry: new Catalogue().entryFor(type, finalizer) };
}

it('knows a renamed controller by its Lease', () => {
  const keda = catalogued('keda.sh/v1alpha1', 'scaledobjects', 'finalizer.keda.sh');
  const renamed = { workloads: [deployment('new', 'scaler')], grants: [account('new', 'scaler')] };
  expect(stateWith(keda, renamed)).toBe('Unknown');
  const leases = [lease('new', 'operator.keda.sh', 'scaler-5d8f7c6b9-x2x7k_1', false)];
  expect(stateWith(keda, renamed, { leases })).toBe('scaler');
});

it('looks elsewhere for a controller that runs beside its objects only if it watches their namespace', () => {
  const topics = catalogued('kafka.strimzi.io/v1', 'kafkatopics', 'strimzi.io/topic-operator');
  const watching = (name) => ({
    workloads: [{ ...deployment('kafka', 'events-entity-operator'), watches: [name] }],
    namespaces: [['shop', 'terminating']],
  });
  expect(stateWith(topics, watching('other'))).toBe('Gone');
  expect(stateWith(topics, watching('shop'))).toBe('events-entity-operator');
});

const [MANAGED, ATTACHED] = ['finalizer.managedresource.crossplane.io', 'external-attacher/driver'];

it.each([
  [
    MANAGED,
    's3.aws.upbound.io/v1',
    'provider-aws-s3-6f1c2d',
    ['provider-aws-ec2-6f1c2d', 'upbound-provider-family-aws'],
  ],
  [MANAGED, 'user.keycloak.m.crossplane.io/v1', 'provider-keycloak-6f1c2d', ['provider-helm-6f1c2d']],
  [MANAGED, 'kubernetes.crossplane.io/v1', 'provider-kubernetes-6f1c2d', ['crossplane-contrib-provider-helm-6f1c2d']],
  [MANAGED, 'http.crossplane.io/v1', 'provider-http-6f1c2d', ['provider-kubernetes-6f1c2d']],
  [ATTACHED, 'csi.vsphere.vmware.com', 'vsphere-csi-controller', ['ebs-csi-controller']],
  [ATTACHED, 'ebs.csi.aws.com', 'ebs-csi-controller', ['aws-efs-csi-controller']],
  [
    'gateway-exists-finalizer.gateway.networking.k8s.io',
    'gateway.envoyproxy.io/gatewayclass-controller',
    'envoy-gateway',
    ['nginx-gateway'],
  ],
])('gives %s of %s to %s, and never to a sister', (finalizer, variety, own, sisters) => {
  const among = (names) =>
    stateWith(catalogued('v1', 'things', finalizer), {
      variety,
      workloads: names.map((name) => deployment('x', name)),
    });
  expect([among([...sisters, own]), among(sisters)]).toEqual([own, 'Unknown']);
});

it('does not say that a controller went with a namespace that it serves from another', () => {
  const type = { apiVersion: 'kafka.strimzi.io/v1beta2', kind: 'KafkaTopic', plural: 'kafkatopics' };
  const finalizer = 'strimzi.io/topic-operator';
  const topic = {
    type,
    finalizer,
    entry: new Catalogue().entryFor(type, finalizer),
    labelValues: ['main'],
    namespaces: [['shop', 'terminating']],
  };
  expect(stateWith(topic, { workloads: [deployment('kafka', 'other-entity-operator')] })).toBe('Gone');
  expect(stateWith(topic, { workloads: [deployment('kafka', 'main-entity-operator')] })).toBe('Unknown');
  const hosted = { subject: { kind: 'User', name: 'topic-operator' }, reach: 'status', clusterWide: true };
  expect(stateWith(topic, { grants: [hosted] })).toBe('Unknown');
});

it('trusts no trace but a Lease for a controller that a cloud may host', () => {
  const entry = { controller: { runs: 'anywhere', workloads: [], labels: [], leases: [] } };
  const states = ['a Helm release', 'a dangling binding', 'a lapsed Lease'].map((name) =>
    stateWith(TRACES[name], { entry }),
  );
  expect(states).toEqual(['Unknown', 'Unknown', 'Gone']);
});

it("does not take another project's operator for the controller, though it may write the kind's status", () => {
  const scheduler = {
    groups: ['shop.acme.io', 'queueing.example.com'],
    workloads: [deployment('batch', 'queueing-manager')],
    grants: [account('batch', 'queueing-manager')],
  };
  const own = { ...TRACES['a dangling binding'], workloads: [deployment('acme-system', 'widget-operator')] };
  expect([stateWith(scheduler, own), stateWith(scheduler)]).toEqual(['widget-operator', 'Unknown']);
});

it("understands a role's right on every kind's status", () => {
  const rules = [{ apiGroups: ['shop.acme.io'], resources: ['widgets', '*/status'], verbs: ['patch'] }];
  expect(reachOf({ metadata: {}, rules }, WIDGETS)).toBe('status');
});

it("takes a field manager for the controller though its name has a deployer's in it", () =>
  expect(stateWith({ manager: 'helm-operator', workloads: [deployment('x', 'helm-operator')] })).toBe('helm-operator'));
