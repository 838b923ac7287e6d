// Controllers to which no CRD leads, or which look like others. None of them is in the catalogue.
import { crd, namespace, useSandbox } from '../support';
import { accountWith, deleting, lease, workload } from '../support/operators';
import { followRemedy } from '../support/remedies';
import { configMap, createNamespaces, object, report } from '../support/stuck';

const sandbox = useSandbox({ nats: false, controllers: false });
const HOUR = 3_600_000;
const READS = ['get', 'list', 'watch'];
let doctor;

const onConfigMaps = (verbs: string[]) => ({ apiGroups: [''], resources: ['configmaps'], verbs });
const onGroup = (group: string) => ({ apiGroups: [group], resources: ['*'], verbs: ['*'] });
const operator = (home: string, name: string, rules: object[], options = {}) => [
  namespace(home),
  ...accountWith(home, name, rules),
  workload(home, name, { account: name, ...options }),
];

/** Each holds a ConfigMap of this name, by the finalizer `NAME.test/guard`. */
const HOLDERS = {
  // Its role has lost its verbs that write.
  auger: ['Forbidden', operator('tools', 'auger-controller', [onConfigMaps(READS)])],
  // It has lost its whole rule, and still runs its own kinds.
  brace: ['Forbidden', operator('brace-system', 'controller-manager', [onGroup('api.brace.test')])],
  // Only its own kinds, or its Lease, tie it to the finalizer.
  clamp: ['Running', operator('platform', 'sync', [onConfigMaps(['*']), onGroup('clamp.test')])],
  dowel: [
    'ScaledToZero',
    [
      ...operator('infra', 'mirror', [onConfigMaps(['*'])], { replicas: 0 }),
      lease('infra', 'ab12.dowel.test', 'mirror-5d8f7c6b9-x2x7k_1', HOUR),
    ],
  ],
  // It may patch, and not update.
  edger: ['Running', operator('edge', 'edger-operator', [onConfigMaps([...READS, 'patch'])])],
  // A sister project reads ConfigMaps, and is not to be given more rights.
  gimlet: ['Unknown', operator('dns', 'gimlet-dns-operator', [onConfigMaps(READS), onGroup('dns.gimlet.test')])],
  // An application of the same project reads ConfigMaps too.
  file: ['Unknown', operator('site', 'file-storefront', [onConfigMaps(READS)])],
};

const SCAFFOLDED = ['alder', 'birch', 'cedar', 'elm', 'fir', 'hazel'];
const kindOf = (word: string) => word[0].toUpperCase() + word.slice(1);

/** Six operators in one domain, with the same names. Only its binding and its Lease are left of `alder`. */
async function stageScaffolded(word: string) {
  const [group, home] = [`${word}.forest.test`, `${word}-system`];
  const [itself, account, role, binding, running] = operator(home, 'controller-manager', [onGroup(group)]);
  const isRemoved = word === 'alder';
  await sandbox.apply(
    ...[crd(`${group}/v1`, kindOf(word)), itself, role, binding],
    ...(isRemoved ? [] : [account, running]),
    lease(
      home,
      `ab12.${group}`,
      `controller-manager-5d8f7c6b9-x2x7k_${word}`,
      isRemoved ? HOUR : 0,
      isRemoved ? 15 : 86_400,
    ),
  );
  const metadata = { namespace: 'shop', name: word, finalizers: [`${group}/cleanup`] };
  await deleting(sandbox, object(`${group}/v1`, kindOf(word), metadata));
}

/** Each object came with a Helm release, and its CRD has no mark. */
const RELEASED = {
  ibis: ['Gone', 'ibis-operator'],
  jay: ['Gone', 'birds', { 'helm.sh/chart': 'jay-operator-1.4.0' }],
  // The release of an application, which only uses the kind.
  kite: ['Unknown', 'storefront'],
  // The release is still installed, perhaps with its controller turned off.
  lark: ['Unknown', 'lark-operator'],
};

const fromHelm = (release: string, labels = {}) => ({
  labels: { 'app.kubernetes.io/managed-by': 'Helm', ...labels },
  annotations: { 'meta.helm.sh/release-name': release, 'meta.helm.sh/release-namespace': 'shop' },
});

async function stageReleased([word, [, release, labels]]) {
  const version = `api.${word}.test/v1`;
  await sandbox.apply(crd(version, kindOf(word)));
  const metadata = {
    namespace: 'shop',
    name: word,
    finalizers: [`${word}.test/cleanup`],
    ...fromHelm(release, labels),
  };
  await deleting(sandbox, object(version, kindOf(word), metadata));
}

async function stageRefusal() {
  const version = 'api.mason.test/v1';
  await sandbox.apply(
    crd(version, 'Wall'),
    ...operator('mason-system', 'mason-operator', [onGroup('api.mason.test'), onConfigMaps(READS)]),
  );
  const refused = (name: string, user: string, verb: string) => {
    const message = `configmaps "plan" is forbidden: User "${user}" cannot ${verb} resource "configmaps" in API group "" in the namespace "shop"`;
    const metadata = { namespace: 'shop', name, finalizers: ['mason.test/cleanup'] };
    return deleting(sandbox, object(version, 'Wall', metadata, { status: { error: message } }));
  };
  const own = 'system:serviceaccount:mason-system:mason-operator';
  const framework = { namespace: 'shop', name: 'framed', finalizers: ['sdk.framework.test/marker'] };
  await deleting(sandbox, object(version, 'Wall', framework));
  await Promise.all([
    refused('refused', own, 'delete'),
    refused('mended', own, 'get'),
    refused('forged', 'mallory', 'delete'),
  ]);
}

beforeAll(async () => {
  await createNamespaces(sandbox, 'shop');
  const record = {
    namespace: 'shop',
    name: 'lark',
    labels: { owner: 'helm', name: 'lark-operator', status: 'deployed' },
  };
  const guarded = { namespace: 'shop', name: 'newt', finalizers: ['newt.test/guard'], ...fromHelm('newt-operator') };
  await Promise.all([
    ...Object.entries(HOLDERS).map(async ([word, [, objects]]) => {
      await sandbox.apply(...objects);
      await deleting(sandbox, configMap('shop', word, `${word}.test/guard`));
    }),
    ...SCAFFOLDED.map(stageScaffolded),
    ...Object.entries(RELEASED).map(stageReleased),
    sandbox.apply(object('v1', 'Secret', record)),
    deleting(sandbox, object('v1', 'Secret', guarded)),
    stageRefusal(),
  ]);
  doctor = await report(sandbox, ['doctor']);
}, 240_000);

const causeOn = (name: string) =>
  doctor.findings.find(({ reason, object }) => reason === 'DeletionStuck' && object.name === name).causes[0];

it.each(Object.entries(HOLDERS))('finds the state of the controller that holds ConfigMap %s', (word, [state]) => {
  expect(causeOn(word).controller.state).toBe(state);
});

it('names the role that has lost a verb', async () => {
  expect(causeOn('auger').message).toContain(
    'ClusterRole tools-auger-controller gives it only get, list, watch on configmaps',
  );
  expect(causeOn('brace').message).toContain(
    'ClusterRole brace-system-controller-manager gives it no right on configmaps',
  );
  expect(causeOn('edger').message).toMatch(
    /if it needs to update configmaps. ClusterRole edge-edger-operator gives it only/,
  );
  await followRemedy(sandbox, 'FinalizerPending', causeOn('auger'));
});

it("believes an error about a right only if it is the controller's own, and the right is still missing", () => {
  expect(causeOn('refused').remedy).toContain(
    'the right to delete configmaps, in ClusterRole mason-system-mason-operator',
  );
  for (const name of ['mended', 'forged']) expect(causeOn(name).remedy).not.toContain('give it the right');
});

it("points to the log of the kind's own operator if the finalizer tells nothing", async () => {
  const { controller, steps } = causeOn('framed');
  expect(controller.state).toBe('Unknown');
  expect(steps[0].command).toMatch(/^kubectl logs deployment\/mason-operator /);
});

it('tells apart operators that were scaffolded with the same names', () => {
  expect(SCAFFOLDED.map((word) => causeOn(word).controller)).toEqual([
    { state: 'Gone' },
    ...SCAFFOLDED.slice(1).map((word) => ({
      state: 'Running',
      workload: { kind: 'Deployment', namespace: `${word}-system`, name: 'controller-manager' },
    })),
  ]);
});

it.each([...Object.entries(RELEASED), ['newt', ['Gone']]])(
  "goes by the object's own Helm release for %s",
  (word, [state]) => {
    expect(causeOn(word).controller.state).toBe(state);
  },
);

it('says which release has gone, though that does not show the controller to be gone', () => {
  expect(causeOn('kite').message).toContain('came with Helm release shop/storefront, which is no longer installed');
  expect(causeOn('lark').message).not.toContain('no longer installed');
});

// The logs themselves are tested with real Pods, whose kubelet always answers.
it('does not wait long for a log that does not arrive', async () => {
  const { metadata, spec } = workload('edge', 'edger-operator', { account: 'edger-operator' }).spec.template;
  const id = { ...metadata, namespace: 'edge', name: 'edger-operator-1' };
  await sandbox.apply(object('v1', 'Pod', id, { spec, status: { phase: 'Running' } }));
  const proxy = await sandbox.startProxy(({ path }) =>
    path.endsWith('/log') ? new Promise(() => undefined) : undefined,
  );
  const { findings } = await report(sandbox, ['explain', 'cm/edger', '-n', 'shop', '--kubeconfig', proxy.kubeconfig]);
  expect(findings[0].causes[0].message).toContain("The controller's log was not read: it did not arrive within 5 s.");
});
